// This is the kraal command with one more extension: a channel that appends a
// line to a file whenever a job ends or asks something.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/cli"
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/extension/bundled"
)

func main() { cli.Main(append(bundled.Extensions(), journal{})...) }

type journal struct{ path string }

func (journal) ID() string { return "journal" }

func (journal) Describe() extension.Info {
	return extension.Info{Description: "Appends each notice to a file", Settings: []extension.Setting{{
		Key: "path", Description: "the file, by its absolute path", Required: true,
		Validate: func(path string) error {
			if !filepath.IsAbs(path) {
				return errors.New("it is relative")
			}
			return nil
		},
	}}}
}

func (journal) Start(_ context.Context, env extension.Env) (extension.Parts, error) {
	return extension.Parts{Adapters: []any{journal{env.Settings["path"]}}}, nil
}

// Deliver makes a journal an extension.Channel.
func (j journal) Deliver(_ context.Context, notice api.Notice) error {
	file, err := os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "%s %s %q\n", notice.Job.ID, notice.Status, notice.Job.Title)
	return errors.Join(err, file.Close())
}
