package cli

import (
	"context"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
	"github.com/kraal/kraal/orchestrator/internal/offline"
)

// completions says what the shell offers for each flag, and for each argument
// by its name in the use line. The key that names most of a command's path wins.
func (a *app) completions() map[string]cobra.CompletionFunc {
	files := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	folders := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	skills, plugins, packages, agents := a.offer(skillNames), a.offer(pluginNames), a.offer(packageNames), a.offer(agentNames)
	anyJob, waiting := a.offer(jobIDs("")), a.offer(jobIDs(api.WaitingOnUser))
	unfinished := a.offer(jobIDs(api.Queued, api.Running, api.Waiting, api.WaitingOnUser))
	finished := a.offer(jobIDs(api.Succeeded, api.Failed, api.Stopped))
	return map[string]cobra.CompletionFunc{
		"FILE": files, "PATH": files, "BUNDLE": files, "ARG": files, "--creds": files, "--ca": files, "--file": files, "--input": files,
		"--batch": files, "--prompt-file": files, "--against": files, "audit --key": files, "audit export --out": files,
		"DIR": folders, "--data": folders, "--out": folders, "--keys": folders, "--project": folders,

		"--type":  a.offer(eventTypes),
		"--model": a.offer(modelNames),

		"job ID": anyJob, "--job": anyJob, "--after": anyJob, "--before": anyJob,
		"job stop ID": unfinished, "job send ID": unfinished, "job raise ID": unfinished, "job approve ID": waiting, "job reject ID": waiting,
		"job respawn ID": finished, "gc --job": finished, "job retry ID": a.offer(jobIDs(api.Failed, api.Stopped)),

		"SKILL": skills, "skill NAME": skills, "skill view FILE": a.offer(skillFiles), "--script": a.offer(skillFiles),
		"--skill": func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if isPath(typed) {
				return folders(cmd, args, typed)
			}
			return skills(cmd, args, typed)
		},
		"TASK": func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if cmd.Flags().Changed("script") { // so this is its first argument
				return files(cmd, args, typed)
			}
			return cobra.NoFileCompletions(cmd, args, typed)
		},
		"NAME@DIGEST": a.offer(versionNames), "SKILL[@DIGEST": a.offer(versionNames), "skill versions NAME": packages,
		"plugin NAME": plugins, "--template": a.offer(templateNames), "library NAME": packages,
		"agent NAME": agents, "--agent": agents, "token create NAME": agents,
		"lesson ID": a.offer(lessonIDs), "schedule NAME": a.offer(scheduleNames), "token ID": a.offer(tokenIDs),
		"secret NAME": a.offer(secretNames), "--secret": a.offer(secretNames),
		"extension ID": a.offer(extensionIDs), "extension KEY": a.offer(extensionKeys),
	}
}

// complete gives a command, and all below it, their entries of a table of completions.
func complete(cmd *cobra.Command, table map[string]cobra.CompletionFunc) {
	lookUp := func(word string) cobra.CompletionFunc {
		for path := strings.Fields(cmd.CommandPath())[1:]; ; path = path[:len(path)-1] {
			if found := table[strings.TrimSpace(strings.Join(path, " ")+" "+word)]; found != nil {
				return found
			} else if len(path) == 0 {
				return cobra.NoFileCompletions
			}
		}
	}
	register := func(flag *pflag.Flag) {
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, lookUp("--"+flag.Name)) // refused for a wordFlag, which has its own
	}
	cmd.Flags().VisitAll(register)
	cmd.PersistentFlags().VisitAll(register)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		names := strings.Fields(strings.Replace(cmd.Use, "-- ", "", 1))[1:]
		if len(args) >= len(names) && !strings.Contains(cmd.Use, "...") {
			return cobra.NoFileCompletions(cmd, args, typed)
		}
		return lookUp(strings.Trim(names[min(len(args), len(names)-1)], "[]."))(cmd, args, typed)
	}
	for _, below := range cmd.Commands() {
		complete(below, table)
	}
}

// choice is a word that the shell may offer.
type choice struct{ word, about string }

// query is one press of Tab.
type query struct {
	*app
	ctx   context.Context
	cmd   *cobra.Command
	args  []string
	typed string
}

// tabPatience is how long a press of Tab waits for a server.
const tabPatience = time.Second

// plainWord matches what means nothing to a shell. Others chose these names.
const plainWord = `^[\pL\pN_][\pL\pN_.:@/+-]*$`

// offer completes a word from a list, or with nothing if the list is slow to come.
func (a *app) offer(list func(query) []choice) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (words []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), tabPatience)
		defer cancel()
		listed := make(chan []choice, 1)
		go func() { listed <- list(query{a, ctx, cmd, args, typed}) }() // connecting does not heed ctx
		directive := cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
		select {
		case <-ctx.Done():
		case choices := <-listed:
			plain := regexp.MustCompile(plainWord) // here, so that no other command pays for it
			for _, c := range choices {
				if strings.HasPrefix(c.word, typed) && plain.MatchString(c.word) {
					about := brief(strings.Join(strings.FieldsFunc(c.about, unicode.IsControl), " "))
					words = append(words, strings.TrimSpace(cobra.CompletionWithDesc(c.word, about)))
				}
			}
		}
		return words, directive
	}
}

// ask carries out an operation on the server, or on the data folder's index if
// there is none. It starts no server, and a failure gives the zero response.
func ask[Req, Resp any](q query, op api.Op[Req, Resp], request Req) (response Resp) {
	dir, err := datadir.Find(q.data)
	if err != nil {
		return response
	}
	invoke := offline.Index(dir.Index()).Invoke
	cluster, _ := dir.Cluster()
	if _, held, _ := dir.Server(); held || q.server != "" || cluster.Server != "" {
		options, err := q.options()
		if err != nil {
			return response
		}
		client, err := orchestrator.Connect(options)
		if err != nil {
			return response
		}
		defer client.Close()
		invoke = client.Invoke
	}
	response, _ = op.Via(q.ctx, invoke, request)
	return response
}
