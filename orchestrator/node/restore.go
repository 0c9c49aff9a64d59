package node

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
	"github.com/kraal/kraal/orchestrator/backup"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
	"github.com/kraal/kraal/orchestrator/internal/secrets"
)

// RestoreOptions say what becomes of the keys, which no backup holds.
type RestoreOptions struct {
	// Keys is a copy of the original's keys folder. The default is the data folder's own.
	Keys string
	// WithoutSecrets leaves the secrets out. Otherwise a backup that has any is
	// refused, unless the keys can decrypt them.
	WithoutSecrets bool
	Progress       audit.Progress
}

// Restored is what came of a restore.
type Restored struct {
	backup.Summary
	// Verdict is on the history as it was read back. A fault in it is one that the
	// original had already, and does not undo the restore.
	Verdict audit.Verdict `json:"verdict"`
	// SameSealKey means that new seals can be checked with the original's public key.
	SameSealKey bool `json:"same_seal_key"`
}

// Restore puts a backup into the data folder or the cluster of config, which must
// be empty, and verifies it there. It checks the whole file before it writes, and
// undoes what it has written if it fails. No node starts on a restore that was cut short.
func Restore(ctx context.Context, config Config, file *io.SectionReader, options RestoreOptions) (restored Restored, err error) {
	dir, err := datadir.Find(config.Data)
	if err != nil {
		return restored, err
	}
	keys, err := readKeys(dir, options.Keys)
	if err != nil {
		return restored, err
	}
	read := func(task string, target backup.Target) (backup.Summary, error) {
		return backup.Read(ctx, &metered{io.NewSectionReader(file, 0, file.Size()), task, options.Progress}, target)
	}
	trial := &rehearsal{}
	trial.secrets, _ = secrets.New(nil, keys[secrets.KeyName]) // nil without a usable key
	if restored.Summary, err = read("checking the backup", trial); err != nil {
		return restored, err
	}
	var sealKey events.SealKey
	restored.SameSealKey = json.Unmarshal(keys[datadir.SealKey], &sealKey) == nil && sealKey.Public == restored.Key
	if options.Keys != "" && !restored.SameSealKey {
		return restored, problem.New(problem.Invalid, "%s does not hold the keys of the Kraal that was backed up", options.Keys).
			WithHint("give --keys a copy of its keys folder, with %s and %s", datadir.SealKey, secrets.KeyName)
	} else if len(trial.locked) > 0 && !options.WithoutSecrets {
		return restored, problem.New(problem.Invalid, "the backup's secrets need the key that encrypted them: %.300s", strings.Join(trial.locked, ", ")).
			WithHint("give --keys a copy of the original's keys folder, or use --without-secrets and set them again")
	}

	err = withStore(ctx, config, func(n *Node) (err error) {
		r, err := stream.BeginRestore(ctx, n.js, api.SecretsBucket, api.CursorsBucket)
		if err != nil {
			return err
		}
		defer func() {
			if err != nil {
				ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
				defer cancel()
				_ = r.Abandon(ctx) // or the log stays marked as incomplete
			}
		}()
		if _, err := read("restoring", filling{r, options.WithoutSecrets}); err != nil {
			return err
		} else if err := r.Flush(ctx); err != nil {
			return err
		}
		log := stream.NewLog(n.js, api.NewSchema())
		if restored.Verdict, err = audit.VerifyLog(ctx, log, audit.Against(restored.Seal), audit.WithContent(), audit.WithProgress(options.Progress)); err != nil {
			return err
		}
		// An index left from before could be ahead of the backup.
		if err := errors.Join(os.RemoveAll(dir.Index()), n.adoptKeys(ctx, keys)); err != nil {
			return err
		}
		return r.Finish(ctx)
	})
	return restored, err
}

// readKeys returns the keys that a history depends on, from a folder or else from
// the data folder, whose own keys it never lets others replace.
func readKeys(dir datadir.Dir, folder string) (map[string][]byte, error) {
	keys := map[string][]byte{}
	for _, name := range []string{datadir.SealKey, secrets.KeyName} {
		key, err := os.ReadFile(filepath.Join(cmp.Or(folder, dir.Key("")), name))
		if folder == "" && errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, problem.New(problem.Invalid, "cannot read the keys: %v", err).WithHint("give --keys a copy of the original's keys folder")
		}
		if own, err := os.ReadFile(dir.Key(name)); err == nil && !bytes.Equal(own, key) {
			return nil, problem.New(problem.Conflict, "%s has another %s already", dir, name).WithHint("restore into a new data folder with --data")
		}
		keys[name] = key
	}
	return keys, nil
}

// adoptKeys puts keys into the data folder, and so makes them a cluster's, whichever
// of its nodes starts first.
func (n *Node) adoptKeys(ctx context.Context, keys map[string][]byte) error {
	for name, key := range keys {
		if err := n.dir.EnsureKey(name, func() ([]byte, error) { return key, nil }); err != nil {
			return err
		} else if _, err := n.ensureKey(ctx, name, nil); err != nil {
			return err
		}
	}
	return nil
}

// rehearsal is a target that stores nothing, and notes the secrets that it cannot decrypt.
type rehearsal struct {
	secrets *secrets.Store
	locked  []string
}

func (r *rehearsal) Entry(_ context.Context, bucket, key string, value []byte) error {
	if bucket != api.SecretsBucket {
		return nil
	} else if r.secrets != nil {
		if _, err := r.secrets.Decrypt(key, value); err == nil {
			return nil
		}
	}
	r.locked = append(r.locked, key)
	return nil
}

func (*rehearsal) Frame(context.Context, *events.Frame) error { return nil }
func (*rehearsal) Chunk(context.Context, stream.Copy) error   { return nil }
func (*rehearsal) Skip(context.Context, uint64) error         { return nil }

// filling is the real target.
type filling struct {
	*stream.Restore
	withoutSecrets bool
}

func (f filling) Entry(ctx context.Context, bucket, key string, value []byte) error {
	if f.withoutSecrets && bucket == api.SecretsBucket {
		return nil
	}
	return f.Restore.Entry(ctx, bucket, key, value)
}

// metered reports how much of a file has been read.
type metered struct {
	file     *io.SectionReader
	task     string
	progress audit.Progress
}

func (m *metered) Read(p []byte) (int, error) {
	done, _ := m.file.Seek(0, io.SeekCurrent) // a section's cannot fail
	m.progress.Report(m.task, uint64(done), uint64(max(1, m.file.Size())))
	return m.file.Read(p)
}
