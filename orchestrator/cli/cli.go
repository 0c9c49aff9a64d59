// Package cli is the kraal command. It turns arguments into operations and
// their replies into text or JSON, and holds no rules of its own.
//
// With --json, stdout carries exactly one JSON value, or JSON Lines for a
// stream. Progress and diagnostics always go to stderr.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/node"
)

// exit is an exit status. As an error, it says that all has been printed.
type exit int

const (
	exitFailure exit = 1
	exitUsage   exit = 2
	exitWaiting exit = 3 // the job waits for an answer
)

func (e exit) Error() string { return fmt.Sprint("exit status ", int(e)) }

// usageError is wrong usage that only a command's own code can see.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs the command line and exits. Its servers offer these extensions.
func Main(extensions ...extension.Extension) {
	node.Init()
	os.Exit(int(run(os.Args[1:], extensions...)))
}

// app is one invocation.
type app struct {
	printer
	extensions          []extension.Extension
	data, server, creds string
	ca                  string
	role                api.Role // to call as, if the credentials do not say
	agent, reason       string
	sandbox             string

	began  bool   // the arguments were accepted
	path   string // the command's, such as "kraal job list"
	client *orchestrator.Client
}

func run(args []string, extensions ...extension.Extension) exit {
	a := &app{printer: newPrinter(), extensions: extensions}
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if a.client != nil {
		a.client.Close()
	}
	if status, printed := errors.AsType[exit](err); printed || err == nil {
		return status
	}
	if _, misused := errors.AsType[usageError](err); a.began && !misused {
		a.fail(problem.From(err))
		return exitFailure
	}
	a.json = a.json || slices.Contains(args, "--json") // parsing may have stopped short of it
	a.fail(problem.New("usage", "%s", oneLine(err.Error())).WithHint("%s", cmp.Or(problem.From(err).Hint, "see `"+cmd.CommandPath()+" --help`")))
	return exitUsage
}

func (a *app) rootCommand() *cobra.Command {
	root := group("kraal", "Run background jobs for AI agents, with every change on record")
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	section("Jobs", a.runCommand(), a.jobCommand(), a.scheduleCommand())
	section("The library", a.libraryCommand(), a.skillCommand(), a.pluginCommand(), a.lessonCommand(), a.agentCommand(), a.secretCommand())
	section("Access", a.consoleCommand(), a.mcpCommand(), a.tokenCommand(), a.extensionCommand())
	section("History", a.auditCommand(), a.gcCommand(), a.backupCommand(), a.restoreCommand())
	section("Servers", a.serveCommand(), a.workerCommand(), a.clusterCommand(), a.shutdownCommand(), a.doctorCommand(), a.versionCommand())
	root.Version, root.SilenceErrors, root.SilenceUsage = node.Version(), true, true
	flags := root.PersistentFlags()
	flags.StringVar(&a.data, "data", "", "the data `folder` (default $KRAAL_DATA, or kraal in the XDG data folder)")
	flags.StringVar(&a.server, "server", "", "the `URL` of a server on another machine, or a cluster's, with commas between them")
	flags.StringVar(&a.creds, "creds", "", "a `file` with a token or a key (default $KRAAL_TOKEN, or the data folder's key)")
	flags.StringVar(&a.ca, "ca", "", "a PEM `file` of the authority that signed the server's certificate (default the system's)")
	flags.BoolVar(&a.json, "json", false, "print JSON")
	flags.StringVar(&a.agent, "agent", "", "the agent's `name`")
	flags.StringVar(&a.reason, "reason", "", "why the change is made, for the record")
	complete(root, a.completions())
	addHelp(root)
	return root
}

// group is a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: groupExample(commands)}
	cmd.AddCommand(commands...)
	return onlyHolds(cmd)
}

// onlyHolds makes a command print its help, or refuse a word that names none of its own.
func onlyHolds(cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.SuggestionsMinimumDistance = cobra.ArbitraryArgs, 2
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if asJSON, _ := cmd.Flags().GetBool("json"); len(args) == 0 && asJSON {
			return usagef("%s needs a command", cmd.CommandPath())
		} else if len(args) == 0 {
			return cmd.Help()
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return usagef("%s has no command %q; did you mean %s?", cmd.CommandPath(), args[0], near[0])
		}
		return usagef("%s has no command %q", cmd.CommandPath(), args[0])
	}
	return cmd
}

// command makes a command. Its use line says what arguments it takes: NAME is
// required, [NAME] optional, and one that ends in ... may repeat.
func (a *app) command(use, short, examples string, do func(ctx context.Context, args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Example: example(examples),
		Args: func(cmd *cobra.Command, args []string) error {
			names := strings.Fields(use)[1:]
			if len(args) < len(names) && !strings.ContainsAny(names[len(args)], "[]") {
				return fmt.Errorf("%s needs %s", cmd.CommandPath(), strings.TrimSuffix(names[len(args)], "..."))
			} else if len(args) > len(names) && !strings.Contains(use, "...") {
				return fmt.Errorf("%s has no use for %q; quote text that holds spaces", cmd.CommandPath(), args[len(names)])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			a.began, a.path = true, cmd.CommandPath()
			return do(orchestrator.WithReason(cmd.Context(), a.reason), args)
		},
	}
}

// optional returns argument i, or "" if it was left out.
func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

// call carries out an operation.
func call[Req, Resp any](ctx context.Context, a *app, op api.Op[Req, Resp], request Req) (response Resp, err error) {
	client, err := a.connect()
	if err != nil {
		return response, err
	}
	return orchestrator.Call(ctx, client, op, request)
}

// show carries out an operation and prints its reply, as JSON or through text.
func show[Req, Resp any](ctx context.Context, a *app, op api.Op[Req, Resp], request Req, text func(Resp)) error {
	response, err := call(ctx, a, op, request)
	if err != nil {
		return err
	}
	return a.print(response, func() { text(response) })
}
