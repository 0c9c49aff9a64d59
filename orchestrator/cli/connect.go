package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/sandbox"
)

// connect returns the invocation's client, starting a server if there is none.
func (a *app) connect() (_ *orchestrator.Client, err error) {
	if a.client != nil {
		return a.client, nil
	}
	options, err := a.options()
	if err != nil {
		return nil, err
	}
	var connected atomic.Bool
	defer connected.Store(true)
	options.Start = func() error { return a.startServer(connected.Load()) }
	if err := a.replacePassive(); err != nil {
		return nil, err
	}
	a.client, err = orchestrator.Connect(options)
	return a.client, err
}

// options returns the server and the credentials that the invocation names.
func (a *app) options() (options orchestrator.Options, err error) {
	options = orchestrator.Options{Data: a.data, Server: a.server, Creds: a.creds, Role: a.role}
	if a.creds == "" {
		options.Token = os.Getenv(tokenVariable)
	}
	options.TLS, err = datadir.Authority(a.ca)
	return options, err
}

// audits reports whether the command must leave the data folder's log as it finds it.
func (a *app) audits() bool { return strings.HasPrefix(a.path, "kraal audit ") }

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

const tokenVariable = "KRAAL_TOKEN"

// tokenAgent returns the agent whose token was given, or "". Connecting reports a bad one.
func (a *app) tokenAgent() string {
	creds, _ := datadir.TokenCredentials(os.Getenv(tokenVariable))
	if a.creds != "" {
		creds, _ = datadir.ReadCredentials(a.creds)
	}
	if creds.Role != api.Agent {
		return ""
	}
	return creds.Name
}

// settings returns the data folder, and its settings under this invocation's flags.
func (a *app) settings() (datadir.Dir, node.Settings, error) {
	dir, err := datadir.Find(a.data)
	if err != nil {
		return "", node.Settings{}, err
	}
	settings, err := node.ReadSettings(string(dir))
	settings.Sandbox = cmp.Or(a.sandbox, settings.Sandbox)
	return dir, settings, err
}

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
	server, err := awaitServer(dir, func(server *datadir.Server, held bool) bool { return server != nil || !held })
	if err != nil {
		return err
	}
	return do(server)
}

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

// startServer starts a detached copy of this program as the automatic server.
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
	})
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

// environment digests all that a server takes from where it is started.
func environment(settings node.Settings) string {
	hash := sha256.New()
	for _, variable := range slices.Sorted(slices.Values(os.Environ())) {
		name, _, _ := strings.Cut(variable, "=")
		if slices.Contains([]string{"PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_VERSION", "NVM_BIN"}, name) || settings.Models.Reads(name) {
			_, _ = fmt.Fprintln(hash, variable)
		}
	}
	if self, err := os.Executable(); err == nil {
		if info, err := os.Stat(self); err == nil {
			_, _ = fmt.Fprintln(hash, node.Version(), info.Size())
		}
	}
	settings.Listen, settings.HTTP, settings.ConsoleURL, settings.Slots = "", "", "", 0 // no job can tell
	_, _ = fmt.Fprintln(hash, settings)
	return hex.EncodeToString(hash.Sum(nil))
}

// connectForWork is connect for a command that starts jobs. They are to run
// with the user's present interpreters and settings, so it replaces an idle
// automatic server that has others, or says why it cannot.
func (a *app) connectForWork(ctx context.Context) (*orchestrator.Client, error) {
	if a.server != "" {
		if a.sandbox != "" {
			return nil, usagef("--sandbox cannot change a server elsewhere")
		}
		return a.connect()
	}
	dir, settings, err := a.settings()
	if err != nil {
		return nil, err
	}
	server, _, err := dir.Server()
	if err != nil || server == nil || server.Passive || server.Clustered || server.Environment == environment(settings) {
		return a.connect()
	}
	why := "was started by `kraal serve`"
	if server.Automatic {
		if gone, err := a.stopServer(ctx, dir, server, api.StopRequest{IfIdle: true}); problem.Is(err, problem.Forbidden) {
			why = "can be replaced only by an admin"
		} else if err != nil {
			return nil, err
		} else if gone {
			return a.connect()
		} else {
			why = "is busy with other jobs"
		}
	}
	unconfinedByChance := server.Automatic && server.Sandbox == string(sandbox.None)
	if server.Sandbox != settings.Sandbox && (a.sandbox != "" || unconfinedByChance) {
		return nil, problem.New(problem.Conflict, "the server %s, and its sandbox is %q", why, cmp.Or(server.Sandbox, "auto")).
			WithHint("try again after `kraal shutdown`")
	}
	a.note("note: the server %s, so jobs get its PATH, settings and version, which differ from yours; `kraal shutdown` ends it", why)
	return a.connect()
}
