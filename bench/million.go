package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/prometheus/procfs"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/worker"
)

// compareSizes measures, through the binary, nodes that hold no finished jobs, a
// thousand and a million.
func compareSizes(ctx context.Context, args []string) (err error) {
	flags := flag.NewFlagSet("million", flag.ContinueOnError)
	keep := flags.String("keep", "", "build the histories in this `folder`, or use those that it has")
	binary := flags.String("kraal", "", "measure this `binary`, and build none")
	if err := flags.Parse(args); err != nil {
		return err
	}
	var p plan
	if p.Root, err = os.MkdirTemp("", "kraal-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(p.Root)) }()
	if err := p.prepareWith(ctx, *binary); err != nil {
		return err
	} else if *keep == "" {
		*keep = p.Root
	}

	var columns [][]measured
	for _, jobs := range []int{0, 1000, 1_000_000} {
		t := &trial{plan: p, dir: filepath.Join(*keep, fmt.Sprint(jobs))}
		column, err := measureSize(ctx, t, jobs)
		if err := errors.Join(err, t.stopAll()); err != nil {
			return fmt.Errorf("%d jobs: %w", jobs, err)
		}
		columns = append(columns, column)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "FINISHED JOBS\tNONE\tA THOUSAND\tA MILLION")
	for i, large := range columns[2] {
		empty := "-"
		if i < len(columns[0]) {
			empty = figure(columns[0][i].value)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", large.name, empty, figure(columns[1][i].value), figure(large.value))
	}
	return table.Flush()
}

type measured struct {
	name  string
	value float64
}

func measureSize(ctx context.Context, t *trial, jobs int) (column []measured, err error) {
	data, built := filepath.Join(t.dir, "kraal"), filepath.Join(t.dir, "built")
	if _, err := os.Stat(built); err != nil {
		if err := errors.Join(buildMixedHistory(ctx, t, jobs), t.stopAll()); err != nil {
			return nil, err
		} else if err := os.WriteFile(built, nil, 0o644); err != nil {
			return nil, err
		}
	}
	var server *exec.Cmd
	for _, ending := range []struct {
		name   string
		signal syscall.Signal
	}{{"restart, ms", syscall.SIGTERM}, {"restart after kill -9, ms", syscall.SIGKILL}} {
		var times []float64
		for i := range 4 {
			if server != nil {
				_ = server.Process.Signal(ending.signal)
				_ = server.Wait()
			}
			start := time.Now()
			if server, err = startServing(ctx, t, data); err != nil {
				return nil, err
			} else if i > 0 {
				times = append(times, time.Since(start).Seconds()*1000)
			}
		}
		column = append(column, measured{ending.name, median(times)})
	}
	t.onStop(func() error { return errors.Join(server.Process.Signal(os.Interrupt), server.Wait()) })

	atStart, err := anonymousMemory(server.Process.Pid)
	if err != nil {
		return nil, err
	}
	column = append(column, measured{"memory just after the start, mapped files aside, MB", atStart})
	var commands []measured
	if jobs > 0 {
		if commands, err = timeCommands(ctx, t, data); err != nil {
			return nil, err
		}
	}
	if err := sleep(ctx, 25*time.Second); err != nil {
		return nil, err
	}
	memory, err := anonymousMemory(server.Process.Pid)
	return append(append(column, measured{"memory at rest, mapped files aside, MB", memory}), commands...), err
}

// startServing returns once the server says that it is ready.
func startServing(ctx context.Context, t *trial, data string) (*exec.Cmd, error) {
	server := exec.CommandContext(ctx, t.binary(), "serve", "--json", "--data", data)
	stdout, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	var ready struct{ Error *api.Error }
	if err == nil {
		err = json.NewDecoder(stdout).Decode(&ready)
	}
	if ready.Error != nil {
		err = ready.Error
	}
	return server, err
}

func anonymousMemory(pid int) (megabytes float64, err error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	return float64(status.RssAnon) / 1e6, err
}

// buildMixedHistory runs jobs that make filters hard: the oldest few are the only
// ones of their agent and skill, and of the two other agents only one has failures.
func buildMixedHistory(ctx context.Context, t *trial, jobs int) error {
	k, err := startKraal(ctx, t, workload{real: true})
	if err != nil || jobs == 0 {
		return err
	}
	handle(ctx, t, k, "fail-if", func(_ context.Context, _ *worker.Job, fails bool) (any, error) {
		if fails {
			return nil, worker.Final(errors.New("as asked"))
		}
		return nil, nil
	})

	requests := make([]api.Request, batchSize)
	for from := 0; from < jobs; from += batchSize {
		for i := range requests {
			job := from + i
			requests[i] = api.Request{Agent: []string{"steady", "shaky"}[job%2], Kind: "fail-if", Args: job%10 == 9}
			if job < 5 {
				requests[i] = k.request(job)
				requests[i].Agent = "early"
			}
		}
		if err := k.submitAll(ctx, requests); err != nil {
			return err
		}
	}
	return k.drain(ctx, jobs)
}

// timeCommands gives the median time of each reading command, from its start to its exit.
func timeCommands(ctx context.Context, t *trial, data string) (column []measured, err error) {
	kraal := func(args ...string) ([]byte, error) {
		out, err := exec.CommandContext(ctx, t.binary(), append(args, "--json", "--data", data)...).Output()
		if err != nil {
			err = fmt.Errorf("kraal %v: %w: %s", args, err, out)
		}
		return out, err
	}
	var oldest []api.Job
	out, err := kraal("job", "list", "--agent", "early")
	if err == nil {
		err = json.Unmarshal(out, &oldest)
	}
	if err != nil || len(oldest) == 0 {
		return nil, errors.Join(err, errors.New("the oldest jobs are not listed"))
	}
	var skill struct{ Digest string }
	if out, err = kraal("skill", "view", "stamp"); err == nil {
		err = json.Unmarshal(out, &skill)
	}
	if err != nil {
		return nil, err
	}
	id := oldest[0].ID
	for _, command := range []struct {
		name string
		args []string
	}{
		{"list", []string{"job", "list"}},
		{"list, a common status", []string{"job", "list", "--status", "succeeded"}},
		{"list, a status that none has", []string{"job", "list", "--status", "stopped"}},
		{"list, a common agent", []string{"job", "list", "--agent", "shaky"}},
		{"list, a rare agent", []string{"job", "list", "--agent", "early"}},
		{"list, an agent and others' status", []string{"job", "list", "--agent", "steady", "--status", "failed"}},
		{"list, a rare skill", []string{"job", "list", "--skill", "stamp"}},
		{"list, a skill's version", []string{"job", "list", "--skill", "stamp@" + skill.Digest}},
		{"list, a skill and others' status", []string{"job", "list", "--skill", "stamp", "--status", "failed"}},
		{"show", []string{"job", "show", id}},
		{"show, by a short id", []string{"job", "show", api.ShortID(id)}},
		{"audit log of one job", []string{"audit", "log", "--job", api.ShortID(id)}},
	} {
		took, err := t.latency(ctx, 1, 11, func(int) error { _, err := kraal(command.args...); return err })
		if err != nil {
			return nil, err
		}
		column = append(column, measured{command.name + ", ms", took})
	}
	return column, nil
}
