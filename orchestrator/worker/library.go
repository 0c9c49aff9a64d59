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

// read calls do with the library, once the view has reached the event seq.
func (v *libraryView) read(ctx context.Context, seq uint64, do func(*library.State) error) error {
	for {
		v.mu.RLock()
		if v.seq >= seq {
			defer v.mu.RUnlock()
			return do(v.state)
		}
		moved := v.moved
		v.mu.RUnlock()
		select {
		case <-moved:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// version finds a skill's bytes.
func (v *libraryView) version(ctx context.Context, seq uint64, use api.SkillUse) (version *library.Version, err error) {
	err = v.read(ctx, seq, func(lib *library.State) error {
		var found bool
		if version, found = lib.Version(use.Name, use.Digest); !found {
			return problem.New(problem.Damaged, "the log has no version %.12s of %s", use.Digest, use.Name).WithHint("run `kraal audit verify`")
		}
		return nil
	})
	return version, err
}
