package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/backup"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
	"github.com/kraal/kraal/orchestrator/internal/wholefile"
	"github.com/kraal/kraal/orchestrator/node"
)

func (a *app) backupCommand() *cobra.Command {
	return a.command("backup FILE", "Copy the whole history and its files into one file, while jobs go on",
		"kraal backup monday.kraal\nkraal backup monday.kraal --server nats://nats1:4222 --creds admin.creds",
		func(ctx context.Context, args []string) error {
			path := args[0]
			if err := a.checkBackup(path); err != nil {
				return err
			}
			file, err := wholefile.Create(path)
			if err != nil {
				return problem.New(problem.Invalid, "cannot write the backup: %v", err).WithHint("name a file in a folder that exists")
			}
			defer file.Close()
			client, err := a.connect()
			if err != nil {
				return err
			}
			progress, done := a.progress()
			summary, err := backup.Write(untilSignal(ctx), client, file, progress)
			if done(); err == nil {
				err = file.Commit()
			}
			if err != nil {
				return err
			}
			if len(summary.Secrets) > 0 {
				a.note("note: a backup holds no keys, and its %s can be restored only with the keys folder; keep a copy of that apart from it",
					count(len(summary.Secrets), "secret"))
			}
			return a.print(struct {
				Path string `json:"path"`
				backup.Summary
			}{path, summary}, func() { a.say("wrote %s, with %s", path, contents(summary)) })
		})
}

// checkBackup refuses to replace anything but an earlier backup, and to start an
// empty server on a mistyped folder and back that up.
func (a *app) checkBackup(path string) error {
	if old, err := openRegular(path); !errors.Is(err, fs.ErrNotExist) {
		if err == nil {
			defer old.Close()
			if _, err = backup.Seal(old); old.Size() == 0 || !problem.Is(err, problem.Invalid) {
				err = nil
			}
		}
		if err != nil {
			return problem.New(problem.Conflict, "%s exists, and is no earlier backup", path).WithHint("name a new file")
		}
	}
	dir, err := datadir.Find(a.data)
	if err != nil || a.server != "" {
		return err
	}
	if cluster, err := dir.Cluster(); err != nil || cluster.Server != "" {
		return err
	}
	return dir.CheckLog()
}

func contents(s backup.Summary) string {
	return fmt.Sprintf("%s and %s, sealed with the root %s", count(int(s.Seal.Events), "event"), count(s.Chunks, "chunk"), s.Seal.Root)
}

func (a *app) restoreCommand() *cobra.Command {
	var options node.RestoreOptions
	cmd := a.command("restore FILE", "Put a backup into an empty data folder or cluster, and verify it",
		"kraal restore monday.kraal --data /srv/kraal --keys saved-keys\nkraal restore monday.kraal --server nats://nats1:4222 --creds node.creds --keys saved-keys",
		func(ctx context.Context, args []string) error {
			file, err := openRegular(args[0])
			if err != nil {
				return problem.New(problem.Invalid, "cannot read the backup: %v", err).WithHint("`kraal backup FILE` makes one")
			}
			defer file.Close()
			dir, settings, err := a.settings()
			if err != nil {
				return err
			}
			config := node.Config{Data: string(dir), Server: a.server, Creds: a.creds, CA: a.ca, Settings: settings, Logger: a.logger()}
			progress, done := a.progress()
			options.Progress = progress
			restored, err := node.Restore(untilSignal(ctx), config, file.SectionReader, options)
			if done(); err != nil {
				return err
			}
			return a.printRestored(restored, options)
		})
	cmd.Flags().StringVar(&options.Keys, "keys", "", "a copy of the original's keys `folder`, which no backup holds")
	cmd.Flags().BoolVar(&options.WithoutSecrets, "without-secrets", false, "leave the secrets out, if their key is lost")
	return cmd
}

func (a *app) printRestored(r node.Restored, options node.RestoreOptions) error {
	if options.WithoutSecrets && len(r.Secrets) > 0 {
		a.note("note: these secrets were left out, and must be set again: %s", strings.Join(r.Secrets, ", "))
	}
	if !r.SameSealKey {
		a.note("note: new seals will have another key; earlier ones need --key with %s", r.Key)
	}
	err := a.print(r, func() {
		if a.say("restored %s", contents(r.Summary)); r.Verdict.OK {
			a.say("verified the history, and %s of content", count(r.Verdict.Content.Intact, "piece"))
		} else {
			a.note("the restore is complete, but the history had this fault when it was backed up:")
			a.fail(r.Verdict.Error)
		}
	})
	if err == nil && !r.Verdict.OK {
		return exitFailure
	}
	return err
}
