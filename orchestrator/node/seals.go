package node

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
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

func (n *Node) startSeals(ctx context.Context) error {
	_, err := n.ensureKey(ctx, datadir.SealKey, func() ([]byte, error) {
		key, err := events.NewSealKey()
		if err != nil {
			return nil, err
		}
		return json.Marshal(key)
	})
	if err != nil || n.config.Settings.Seals.Folder == "" {
		return err
	}
	folder, err := n.locate(n.config.Settings.Seals.Folder)
	if err != nil {
		return err
	}
	// A share that is away for a while should not stop jobs.
	try := func(context.Context) {
		if err := n.sealToday(folder); err != nil {
			n.config.Logger.Error("cannot write the day's seal", "error", err)
		}
	}
	if n.leading() {
		try(ctx) // before the start returns, since few servers run for long
	}
	n.whileLeading(repeat(10*time.Minute, try))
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
