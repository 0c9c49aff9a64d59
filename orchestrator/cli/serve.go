package cli

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/sandbox"
)

func (a *app) sandboxFlag(cmd *cobra.Command) {
	wordFlag(cmd, &a.sandbox, "sandbox", "how scripts are confined", autoSandbox, string(sandbox.Namespace), string(sandbox.Landlock), string(sandbox.None))
}

// logger writes structured lines to stderr: JSON with --json, or else key=value.
func (a *app) logger() *slog.Logger {
	if a.json {
		return slog.New(slog.NewJSONHandler(a.stderr, nil))
	}
	return slog.New(slog.NewTextHandler(a.stderr, nil))
}

// untilSignal ends at the first signal to stop. A second one kills the process.
func untilSignal(ctx context.Context) context.Context {
	ctx, restore := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restore)
	return ctx
}

func (a *app) serveCommand() *cobra.Command {
	var (
		flags              node.Settings
		automatic, passive bool
	)
	cmd := a.command("serve", "Run the server and a worker, until it is told to stop", "kraal serve --slots 16\nkraal serve --server nats://a,nats://b,nats://c --creds node.creds",
		func(ctx context.Context, _ []string) error {
			dir, settings, err := a.settings()
			if err != nil {
				return err
			}
			config := node.Config{Data: string(dir), Settings: settings, Automatic: automatic, Passive: passive, Environment: environment(settings), Logger: a.logger()}
			config.Server, config.Creds, config.CA = a.server, a.creds, a.ca
			config.Extensions, config.Settings.HTTP = a.extensions, cmp.Or(flags.HTTP, settings.HTTP)
			config.Settings.Listen, config.Settings.Slots = cmp.Or(flags.Listen, settings.Listen), cmp.Or(flags.Slots, settings.Slots)
			return a.serve(untilSignal(ctx), dir, config)
		})
	cmd.Flags().IntVar(&flags.Slots, "slots", 0, "how many jobs run at once (default 8, or 2 for each CPU)")
	cmd.Flags().StringVar(&flags.Listen, "listen", "", "the `HOST:PORT` for NATS clients (default a free port on loopback)")
	cmd.Flags().StringVar(&flags.HTTP, "http", "", "the `HOST:PORT` for HTTP and MCP clients (default none)")
	cmd.Flags().BoolVar(&automatic, "automatic", false, "")
	cmd.Flags().Lookup("automatic").Hidden = true
	cmd.Flags().BoolVar(&passive, "passive", false, "")
	cmd.Flags().Lookup("passive").Hidden = true
	a.sandboxFlag(cmd)
	return cmd
}

func (a *app) serve(ctx context.Context, dir datadir.Dir, config node.Config) (err error) {
	tuneRuntime()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // whoever started us may be gone
	var n *node.Node
	if config.Automatic { // our starter holds the others back
		n, err = node.Start(ctx, config)
	} else {
		err = whileNoOtherStarts(dir, func(running *datadir.Server) (err error) {
			if running != nil && running.Automatic {
				_, err = a.stopServer(ctx, dir, running, api.StopRequest{})
			}
			if err == nil {
				n, err = node.Start(ctx, config)
			}
			return err
		})
	}
	if err != nil {
		return err
	}
	_ = a.print(map[string]any{"url": n.URL(), "http": n.HTTP(), "data": dir}, func() {
		a.note("serving %s on %s", dir, strings.TrimSpace(n.URL()+" "+n.HTTP()))
	})
	context.AfterFunc(ctx, func() { _ = n.Close() }) // Wait has the same error
	if err := n.Wait(); err != nil {
		config.Logger.Error("the server has failed", "error", err)
		return exitFailure
	}
	return nil
}

func (a *app) shutdownCommand() *cobra.Command {
	return a.command("shutdown", "Stop the data folder's server, and return when it is gone", "kraal shutdown",
		func(ctx context.Context, _ []string) error {
			if a.server != "" {
				return show(ctx, a, api.StopServer, api.StopRequest{}, func(bool) { a.note("the server is stopping") })
			}
			dir, err := datadir.Find(a.data)
			if err != nil {
				return err
			}
			server, err := awaitServer(dir, readyOrAbsent)
			if server != nil {
				if err = dir.NoteShutdown(); err == nil {
					_, err = a.stopServer(ctx, dir, server, api.StopRequest{})
				}
				if err != nil {
					_ = dir.ForgetShutdown() // the refusal is what matters
				}
			}
			if err != nil {
				return err
			}
			return a.print(map[string]bool{"stopped": server != nil}, func() {
				if server == nil {
					a.note("no server is running on %s", dir)
				}
			})
		})
}

func (a *app) versionCommand() *cobra.Command {
	return a.command("version", "Print the version", "kraal version", func(context.Context, []string) error {
		return a.print(map[string]string{"version": node.Version()}, func() { a.say("kraal %s", node.Version()) })
	})
}
