package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
)

// startServer starts the automatic server, unless another command just has.
// A client that has lost its server does not undo `kraal shutdown` by doing so.
func (a *app) startServer(again bool) error {
	dir, err := datadir.Find(a.data)
	if err != nil {
		return err
	}
	if cluster, err := dir.Cluster(); cluster.Server != "" || err != nil {
		return err // only `kraal serve` starts a cluster's node
	}
	if a.audits() {
		if err := dir.CheckLog(); err != nil {
			return err
		}
	}
	return whileNoOtherStarts(dir, func(running *datadir.Server) error {
		if running != nil && (a.audits() || !running.Passive) {
			return nil
		} else if again && dir.WasShutDown() {
			return problem.New(problem.Unavailable, "the server was shut down").WithHint("its jobs go on when the next command starts one")
		} else if running != nil {
			if _, err := a.stopServer(context.Background(), dir, running, api.StopRequest{}); err != nil {
				return err
			}
		}
		return a.spawnServer(dir)
	})
}

// spawnServer runs a detached copy of this program, and returns once that serves.
func (a *app) spawnServer(dir datadir.Dir) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(dir.Log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	server := exec.Command(self, "serve", "--automatic", fmt.Sprint("--passive=", a.audits()), "--json", "--data", string(dir), "--sandbox", a.sandbox) //nolint:noctx // it outlives us
	server.Args[0], server.Dir, server.Stderr, server.SysProcAttr = "kraal", "/", log, &syscall.SysProcAttr{Setsid: true}
	stdout, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return err
	}
	var first struct{ Error *api.Error }
	err = json.NewDecoder(stdout).Decode(&first)
	go func() { _ = server.Wait() }() // only so that it leaves no zombie
	if err != nil {
		return problem.New(problem.Unavailable, "the server ended as it started").WithHint("see %s", dir.Log())
	} else if first.Error != nil {
		return first.Error
	}
	return nil
}

// replacePassive starts a whole server in place of a passive one, if the command needs it.
func (a *app) replacePassive() error {
	if a.server != "" || a.audits() {
		return nil
	}
	dir, err := datadir.Find(a.data)
	if err != nil {
		return err
	}
	if server, held, err := dir.Server(); err != nil || !held || server != nil && !server.Passive {
		return err
	}
	return a.startServer(false)
}

// audits reports whether the command must leave the data folder's log as it finds it.
func (a *app) audits() bool { return strings.HasPrefix(a.path, "kraal audit ") }

// whileNoOtherStarts calls do with the folder's server, or with nil if there is
// none, while no other command can start one.
func whileNoOtherStarts(dir datadir.Dir, do func(*datadir.Server) error) error {
	if err := dir.Create(); err != nil {
		return err
	}
	lock := flock.New(dir.StartLock())
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	server, err := awaitServer(dir, readyOrAbsent)
	if err != nil {
		return err
	}
	return do(server)
}

func readyOrAbsent(server *datadir.Server, held bool) bool { return server != nil || !held }

// awaitServer watches a data folder until its server is as done wants it.
func awaitServer(dir datadir.Dir, done func(server *datadir.Server, held bool) bool) (*datadir.Server, error) {
	const patience = 10 * time.Minute // it may be draining jobs, or rebuilding its index
	for start := time.Now(); time.Since(start) < patience; time.Sleep(5 * time.Millisecond) {
		if server, held, err := dir.Server(); err != nil || done(server, held) {
			return server, err
		}
	}
	return nil, problem.New(problem.Unavailable, "the server on %s is still starting or stopping", dir).WithHint("see its log")
}

// stopServer asks a server to stop, and reports whether it is gone.
func (a *app) stopServer(ctx context.Context, dir datadir.Dir, server *datadir.Server, request api.StopRequest) (bool, error) {
	stopping, err := a.askToStop(ctx, dir, server, request)
	if err == nil && !stopping {
		return false, nil
	}
	isOld := func(now *datadir.Server) bool { return now != nil && now.PID == server.PID }
	if now, _, lookErr := dir.Server(); err != nil && isOld(now) { // and not just leaving of itself
		return false, errors.Join(err, lookErr)
	}
	_, err = awaitServer(dir, func(now *datadir.Server, held bool) bool { return !held || now != nil && !isOld(now) })
	return err == nil, err
}

func (a *app) askToStop(ctx context.Context, dir datadir.Dir, server *datadir.Server, request api.StopRequest) (stopping bool, err error) {
	if server.Clustered { // only the leader would hear a request
		return true, syscall.Kill(server.PID, syscall.SIGTERM)
	}
	options := orchestrator.Options{Data: string(dir), Server: server.URL, Creds: a.creds}
	if server.Passive {
		options.Creds = "" // whoever may start a server on the folder may replace this one
	}
	client, err := orchestrator.Connect(options)
	if err != nil {
		return false, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return orchestrator.Call(ctx, client, api.StopServer, request)
}
