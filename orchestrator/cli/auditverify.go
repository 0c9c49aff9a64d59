package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/audit"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
)

func (a *app) verifyCommand() *cobra.Command {
	var (
		key, out string
		against  []string
		content  bool
	)
	cmd := a.command("verify [BUNDLE]", "Replay the log and check it and the server's state, or check a bundle",
		"kraal audit verify --content\nkraal audit verify --against seals/ --key kraal.pub\nkraal audit verify job.tar --key kraal.pub --out job",
		func(ctx context.Context, args []string) error {
			var (
				verdict audit.Verdict
				err     error
			)
			switch {
			case len(args) > 0 && len(against) > 0:
				return usagef("--against is for the log; a bundle has its own seal")
			case len(args) > 0:
				verdict, err = a.verifyBundle(ctx, args[0], key, out)
			case out != "":
				return usagef("--out needs a BUNDLE")
			case key != "" && len(against) == 0:
				return usagef("--key needs a BUNDLE or --against")
			default:
				verdict, err = a.verifyLog(ctx, against, key, content)
			}
			if err != nil { // such as a server that will not start on a damaged log
				if verdict, err = verdict.Conclude(err); err != nil {
					return err
				}
			}
			if err := a.print(verdict, func() { a.printVerdict(verdict) }); err != nil || verdict.OK {
				return err
			}
			return exitFailure
		})
	cmd.Flags().StringArrayVar(&against, "against", nil, "a seal's `file`, a folder of them, or a backup, that the log must agree with")
	cmd.Flags().StringVar(&key, "key", "", "a `file` with the public key that checks seals (default the server's)")
	cmd.Flags().BoolVar(&content, "content", false, "also read every stored file and output, and check its digest")
	cmd.Flags().StringVar(&out, "out", "", "unpack a sound bundle's inputs, workspace and skills into this `folder`")
	return cmd
}

func (a *app) verifyLog(ctx context.Context, against []string, keyFile string, content bool) (audit.Verdict, error) {
	seals, err := a.readSeals(ctx, against, keyFile)
	if err != nil {
		return audit.Verdict{}, err
	}
	client, err := a.connect()
	if err != nil {
		return audit.Verdict{}, err
	}
	tuneCollector(replayHeadroom)
	progress, done := a.progress()
	defer done()
	options := []audit.Option{audit.Against(seals...), audit.WithProgress(progress)}
	if content {
		options = append(options, audit.WithContent())
	}
	return audit.Verify(ctx, client, options...)
}

func (a *app) verifyBundle(ctx context.Context, path, keyFile, out string) (audit.Verdict, error) {
	if entries, _ := os.ReadDir(out); len(entries) > 0 {
		return audit.Verdict{}, problem.New(problem.Conflict, "the folder %s is not empty", out).WithHint("give --out a new one")
	}
	if keyFile == "" && a.server == "" {
		dir, err := datadir.Find(a.data)
		if err == nil {
			_, err = os.Stat(dir.Key(""))
		}
		if err != nil {
			return audit.Verdict{}, usagef("a bundle needs --key, the file that `kraal audit key` printed on its server")
		}
	}
	file, err := openRegular(path)
	if err != nil {
		return audit.Verdict{}, problem.New(problem.Invalid, "cannot read the bundle: %v", err).WithHint("`kraal audit export` makes one")
	}
	defer file.Close()
	key, err := a.readPublicKey(ctx, keyFile)
	if err != nil {
		return audit.Verdict{}, err
	}
	verdict, bundle, err := audit.VerifyBundle(ctx, file.SectionReader, key)
	if verdict.OK && out != "" {
		err = bundle.Unpack(ctx, out)
	}
	return verdict, err
}

func (a *app) printVerdict(v audit.Verdict) {
	if !v.OK {
		a.fail(v.Error)
		return
	}
	a.say("ok: %s, root %s", count(int(v.Events), "event"), v.Root)
	a.field("job", v.Job)
	if v.Seals > 0 {
		a.field("seals", fmt.Sprint(v.Seals, " agreed with"))
	}
	if c := v.Content; c != nil {
		a.field("content", fmt.Sprintf("%d intact, %d erased", c.Intact, c.Erased))
	}
}
