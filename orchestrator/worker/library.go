package worker

import (
	"context"
	"sync"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
)

// libraryView is a worker's own projection of the library's events.
type libraryView struct {
	mu    sync.RWMutex
	state *library.State
	seq   uint64
	moved chan struct{} // closed at the next frame
}

func newLibraryView() *libraryView {
	return &libraryView{state: library.NewState(), moved: make(chan struct{})}
}

func (v *libraryView) follow(ctx context.Context, log *stream.Log) error {
	return log.FollowFamily(ctx, api.LibraryFamily, func(f *events.Frame) error {
		v.mu.Lock()
		defer v.mu.Unlock()
		for _, e := range f.Events {
			if err := v.state.Apply(e); err != nil {
				return err
			}
			v.seq = e.Seq
		}
		close(v.moved)
		v.moved = make(chan struct{})
		return nil
	})
}

// version finds a skill's bytes, once the view has reached the event seq.
func (v *libraryView) version(ctx context.Context, seq uint64, use api.SkillUse) (*library.Version, error) {
	for {
		v.mu.RLock()
		version, found := v.state.Version(use.Name, use.Digest)
		reached, moved := v.seq >= seq, v.moved
		v.mu.RUnlock()
		switch {
		case reached && found:
			return version, nil
		case reached:
			return nil, problem.New(problem.Damaged, "the log has no version %.12s of %s", use.Digest, use.Name).WithHint("run `kraal audit verify`")
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
