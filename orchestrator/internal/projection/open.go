package projection

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/index"
)

// Open starts from the index at path, or from nothing if that is missing or
// damaged, and replays the rest of the log. It refuses a sound index that was
// made from events which the log no longer holds: to go on would hide their loss.
func Open(ctx context.Context, log *stream.Log, path string, logger *slog.Logger) (*Projection, error) {
	if err := log.CheckRestored(ctx); err != nil {
		return nil, err
	}
	const rebuilding = "rebuilding the index from the log"
	rebuild := func(empty *index.Index, head events.Head, why error) error {
		logger.Warn(rebuilding, "because", why)
		p, err := start(log, logger, empty, core.Snapshot{}, events.Head{})
		if err == nil {
			_, err = log.Replay(context.WithoutCancel(ctx), events.Head{}, head.Frame, p.Commit)
		}
		if err != nil {
			return err
		}
		return p.Save()
	}
	x, snapshot, head, err := index.Open(path, rebuild)
	if err != nil {
		logger.Warn(rebuilding, "because", err)
		if removeErr := os.RemoveAll(path); removeErr != nil {
			return nil, errors.Join(err, removeErr)
		}
		if x, snapshot, head, err = index.Open(path, rebuild); err != nil {
			return nil, err
		}
	}
	p, err := start(log, logger, x, snapshot, head)
	if err == nil {
		err = p.checkLog(ctx, path)
	}
	if err == nil {
		err = p.CatchUp(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, x.Close())
	}
	return p, nil
}

func start(log *stream.Log, logger *slog.Logger, x *index.Index, snapshot core.Snapshot, head events.Head) (*Projection, error) {
	state, err := core.NewState(snapshot, x)
	if err != nil {
		return nil, err
	}
	state.Passive()
	return &Projection{
		log: log, index: x, logger: logger, state: state, head: head,
		unsaved: unsaved{frame: head.Frame, library: state.LibrarySeq},
		watches: map[topic]*watch{}, wake: make(chan struct{}, 1),
	}, nil
}

// quickScan is the most of a log that is checked whole at each start. The old frames
// of a longer one are left to audits, backups and sweeps.
const quickScan = 2 << 20

// checkLog looks at the frames for which the index stands in.
func (p *Projection) checkLog(ctx context.Context, path string) error {
	extent, err := p.log.Extent(ctx)
	if err != nil {
		return err
	}
	if holds, err := p.log.Holds(ctx, p.head); err != nil {
		return err
	} else if !holds {
		return problem.New(problem.Damaged, "the log has been cut or replaced: it ends at frame %d, and no longer has frame %d, which ended with event %d",
			extent.Last, p.head.Frame, p.head.Events).
			WithHint("put the latest backup into a new data folder with `kraal restore`, or delete %s to go on with the log as it is", path)
	}
	scan := func() error {
		return p.log.Scan(ctx, events.Head{}, p.head.Frame, func(*events.Frame, events.Head) error { return nil })
	}
	if extent.Bytes <= quickScan || extent.Frames < extent.Last {
		return scan()
	}
	// Every worker reads the library's frames.
	err = p.log.ReplayFamily(ctx, api.LibraryFamily, p.head.Latest[api.LibraryFamily], func(*events.Frame) error { return nil })
	if problem.Is(err, problem.Damaged) { // only the whole log shows at which event
		return cmp.Or(scan(), err)
	}
	return err
}
