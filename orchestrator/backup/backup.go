// Package backup copies a live Kraal into one file, and reads such a file.
// node.Restore puts it back.
//
// A backup holds the log up to a seal, every chunk of the blob store, and the
// secrets as they are stored, encrypted. It holds no key. Neither writing nor
// reading one keeps more than a few messages in memory.
package backup

import (
	"context"
	"crypto/rand"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
)

// Summary says what a backup holds.
type Summary struct {
	Seal    events.Seal `json:"seal"` // of its whole log
	Key     string      `json:"key"`  // the public one that checks the seal
	Chunks  int         `json:"chunks"`
	Secrets []string    `json:"secrets"` // their names
}

// Write copies the client's Kraal to out while it goes on working. It needs an
// admin. After an error, what was written is no backup, and Read refuses it.
func Write(ctx context.Context, client *orchestrator.Client, out io.Writer, progress audit.Progress) (Summary, error) {
	id := api.BackupID{ID: rand.Text()}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_, _ = orchestrator.Call(ctx, client, api.EndBackup, id) // or the pause lapses
	}()
	start, err := orchestrator.Call(ctx, client, api.BeginBackup, id)
	if err != nil {
		return Summary{}, err
	}
	copying, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(keepPaused(copying, client, id)) }()

	summary := Summary{Seal: start.Seal, Key: start.Key, Secrets: []string{}}
	w := newWriter(out)
	last, err := summary.copy(copying, client.Log(), start, w, progress)
	if cause := context.Cause(copying); cause != nil {
		err = cause
	} else if err == nil {
		_, err = orchestrator.Call(ctx, client, api.RenewBackup, id)
	}
	if err != nil {
		return Summary{}, err
	}
	return summary, w.end(last)
}

func keepPaused(ctx context.Context, client *orchestrator.Client, id api.BackupID) (err error) {
	for ticks := time.Tick(api.BackupLease / 6); err == nil; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
			_, err = orchestrator.Call(ctx, client, api.RenewBackup, id)
		}
	}
	return err
}

// copy takes the log first: whatever its events name was stored before them, and
// so is in the blob store by the time that is read.
func (s *Summary) copy(ctx context.Context, log *stream.Log, start api.BackupStart, w *writer, progress audit.Progress) (lastChunk uint64, err error) {
	if err := w.add(record{Start: &opening{start.Seal.Note, start.Key, start.Frames}}, nil); err != nil {
		return 0, err
	}
	for _, bucket := range slices.Sorted(maps.Keys(start.Buckets)) {
		for _, key := range slices.Sorted(maps.Keys(start.Buckets[bucket])) {
			if err := w.add(record{Entry: &entry{bucket, key}}, start.Buckets[bucket][key]); err != nil {
				return 0, err
			} else if bucket == api.SecretsBucket {
				s.Secrets = append(s.Secrets, key)
			}
		}
	}
	var head events.Head
	err = log.Scan(ctx, head, start.Frames, func(f *events.Frame, next events.Head) error {
		head = next
		progress.Report("copying the log", f.Number, start.Frames)
		return w.add(record{Frame: headerOf(f)}, f.Body)
	})
	if err != nil {
		return 0, err
	} else if head.Root != start.Seal.Root {
		return 0, problem.New(problem.Damaged, "the log is not the one that the server wrote").WithHint("`kraal audit verify` finds the damage")
	}
	return log.Blobs().Walk(ctx, func(c stream.Copy, last uint64) error {
		s.Chunks++
		progress.Report("copying files", c.At, last)
		return w.add(record{Chunk: &c}, c.Data)
	})
}
