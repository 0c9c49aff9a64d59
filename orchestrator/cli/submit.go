package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/orchestrator/api"
)

func (a *app) submitCommand() *cobra.Command {
	var (
		flags jobFlags
		batch string
	)
	cmd := a.command("submit"+jobArgs, "Submit a job and print it, without waiting",
		"kraal job submit -f job.yaml --agent analyst\nkraal job submit --batch jobs.jsonl",
		func(ctx context.Context, args []string) error {
			if batch != "" {
				if request, err := flags.request(a, args, 0); err != nil || fmt.Sprint(request) != fmt.Sprint(api.Request{Agent: a.agent}) {
					return usagef("with --batch, each job is described by its own line")
				}
				return a.submitBatch(ctx, batch)
			}
			job, err := flags.submit(ctx, a, args)
			if err != nil {
				return err
			}
			return a.print(job, func() { a.printNew(job) })
		})
	flags.bind(a, cmd)
	cmd.Flags().StringVar(&batch, "batch", "", "a `file` with one job in JSON on each line; - for stdin")
	return cmd
}

// printNew leaves stdout to the id alone, for scripts.
func (a *app) printNew(job api.Job) {
	a.say("%s", job.ID)
	a.note("%s; follow it with `kraal job logs --follow %s`", outcome(job), api.ShortID(job.ID))
}

const maxBatchFile = 256 << 20

// readBatch returns a file's jobs, and where each stands in it.
func (a *app) readBatch(path string) (requests []api.Request, places []string, err error) {
	name, data, err := readInput(path, maxBatchFile)
	if len(data) > maxBatchFile {
		return nil, nil, problem.New(problem.TooLarge, "%s is larger than %d MiB", name, maxBatchFile>>20).WithHint("split it")
	} else if err == nil {
		data, err = userfile.Text(data)
	}
	if err != nil {
		return nil, nil, err
	}
	number, dir := 0, inputsFolder(path)
	for line := range bytes.Lines(data) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		place := fmt.Sprintf("%s:%d", name, number)
		request, err := parseJob("the job", line, dir)
		if err != nil && json.Unmarshal(line, new(map[string]any)) != nil {
			err = problem.New(problem.Invalid, "the line is not one JSON object").WithHint("give each job a line of its own; `jq -c '.[]'` does that to a list")
		}
		request.Agent = cmp.Or(a.agent, request.Agent)
		if err := cmp.Or(err, request.Validate()); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", place, err)
		}
		requests, places = append(requests, request), append(places, place)
	}
	return requests, places, nil
}

func (a *app) submitBatch(ctx context.Context, path string) error {
	requests, places, err := a.readBatch(path)
	if err != nil {
		return err
	}
	client, err := a.connectForWork(ctx)
	if err != nil {
		return err
	}
	results, err := client.SubmitBatch(ctx, requests)
	if err != nil {
		return fmt.Errorf("after %s: %w", count(len(results), "job"), err)
	}
	var status error
	for i, result := range results {
		if result.Error != nil {
			a.note("kraal: %s: %s", places[i], explain(result.Error))
			status = exitFailure
		} else if !a.json {
			a.say("%s", result.ID)
		}
	}
	return cmp.Or(a.print(results, func() {}), status)
}
