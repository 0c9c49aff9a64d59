package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/backup"
)

func (a *app) sealCommand() *cobra.Command {
	return a.command("seal", "Print the log's head, signed, to keep elsewhere", "kraal audit seal > today.seal", func(ctx context.Context, _ []string) error {
		return show(ctx, a, api.Seal, api.None{}, func(seal events.Seal) { a.say("%s", strings.TrimSuffix(seal.Note, "\n")) })
	})
}

func (a *app) sealKeyCommand() *cobra.Command {
	return a.command("key", "Print the public key that checks seals and bundles", "kraal audit key > kraal.pub", func(ctx context.Context, _ []string) error {
		return show(ctx, a, api.ShowSealKey, api.None{}, func(public api.PublicKey) { a.say("%s", public.Key) })
	})
}

// readPublicKey returns the key in a file, or for "" the server's.
func (a *app) readPublicKey(ctx context.Context, path string) (string, error) {
	if path != "" {
		return readSigning(path)
	}
	public, err := call(ctx, a, api.ShowSealKey, api.None{})
	return public.Key, err
}

// readSeals opens the seals in files, and in folders' *.seal files.
func (a *app) readSeals(ctx context.Context, paths []string, keyFile string) (seals []events.Seal, err error) {
	if len(paths) == 0 {
		return nil, nil
	}
	key, err := a.readPublicKey(ctx, keyFile)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		var files []string
		entries, err := os.ReadDir(path)
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == ".seal" {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
		if err != nil {
			files = []string{path}
		} else if len(files) == 0 {
			return nil, problem.New(problem.Invalid, "the folder %s has no .seal file", path).WithHint("name a seal's file")
		}
		for _, file := range files {
			signed, err := readSeal(file)
			if err != nil {
				return nil, err
			}
			seal, err := events.OpenSeal(signed+"\n", key)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
			seals = append(seals, seal)
		}
	}
	return seals, nil
}

// readSeal reads a seal that is on its own, or in a backup.
func readSeal(path string) (string, error) {
	if file, err := openRegular(path); err == nil {
		defer file.Close()
		if signed, err := backup.Seal(file); !problem.Is(err, problem.Invalid) {
			return strings.TrimSpace(signed), err
		}
	}
	return readSigning(path)
}

// readSigning reads a seal or a key, as printed with or without --json, and as
// mail and editors pass it on.
func readSigning(path string) (string, error) {
	const limit = 64 << 10
	file, err := os.Open(path)
	var data []byte
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, limit))
	}
	if err == nil {
		data, err = userfile.Text(data)
	}
	if err != nil {
		return "", problem.New(problem.Invalid, "cannot read a seal or key: %v", err).WithHint("`kraal audit seal` and `kraal audit key` print them")
	}
	var printed struct{ Note, Key string }
	_ = json.Unmarshal(data, &printed) // which stays empty for plain text
	return strings.TrimSpace(strings.ReplaceAll(cmp.Or(printed.Note, printed.Key, string(data)), "\r\n", "\n")), nil
}
