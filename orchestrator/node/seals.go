package node

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
)

// SealSettings say where seals go without anyone asking.
type SealSettings struct {
	// Folder gets one seal on each day that the node runs. A relative path
	// starts at the data folder.
	Folder string `yaml:"folder"`
}

// notary reads the node's key for seals.
type notary struct{ node *Node }

func (n notary) SealKey() (key events.SealKey, err error) {
	data, err := os.ReadFile(n.node.dir.Key(datadir.SealKey))
	if err == nil {
		err = json.Unmarshal(data, &key)
	}
	if err != nil {
		return key, problem.New(problem.Damaged, "cannot read the key for seals: %v", err).WithHint("put back keys/%s from your copy of the keys folder", datadir.SealKey)
	}
	return key, nil
}

// Seal signs the head of the node's log. A copy of the log that is begun
// afterwards holds all that the seal covers.
func (n *Node) Seal() (events.Seal, error) {
	key, err := notary{n}.SealKey()
	if err != nil {
		return events.Seal{}, err
	}
	return key.Sign(n.projection.Head().Seal())
}

func (n *Node) startSeals(ctx context.Context, settings SealSettings) error {
	_, err := n.ensureKey(ctx, datadir.SealKey, func() ([]byte, error) {
		key, err := events.NewSealKey()
		if err != nil {
			return nil, err
		}
		return json.Marshal(key)
	})
	if err != nil || settings.Folder == "" {
		return err
	}
	folder := settings.Folder
	if rest, inHome := strings.CutPrefix(folder, "~/"); inHome {
		home, err := os.UserHomeDir()
		if err != nil {
			return problem.New(problem.Invalid, "cannot find the folder for seals: %v", err).WithHint("give its whole path in kraal.yaml")
		}
		folder = filepath.Join(home, rest)
	} else if !filepath.IsAbs(folder) {
		folder = filepath.Join(string(n.dir), folder)
	}
	// A share that is away for a while should not stop jobs.
	try := func() {
		if err := n.sealToday(folder); err != nil {
			n.config.Logger.Error("cannot write the day's seal", "error", err)
		}
	}
	if n.leading() {
		try() // before the start returns, since few servers run for long
	}
	n.whileLeading(func(ctx context.Context) error {
		for {
			try()
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(10 * time.Minute):
			}
		}
	})
	return nil
}

// sealToday writes a seal into folder, unless the day has one. None is replaced.
func (n *Node) sealToday(folder string) error {
	key, err := notary{n}.SealKey()
	if err != nil {
		return err
	}
	path := filepath.Join(folder, key.Name()+"-"+time.Now().UTC().Format(time.DateOnly)+".seal")
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	seal, err := n.Seal()
	if err == nil {
		err = os.MkdirAll(folder, 0o755)
	}
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, []byte(seal.Note), 0o644)
}
