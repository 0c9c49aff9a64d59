package stream

import "context"

// Extent is how much of the log JetStream holds. With fewer Frames than the number
// of the Last, it has dropped some that failed its checksums.
type Extent struct{ Last, Frames, Bytes uint64 }

// Extent returns the log's.
func (l *Log) Extent(ctx context.Context) (Extent, error) {
	state, err := l.handle.state(ctx)
	return Extent{state.LastSeq, state.Msgs, state.Bytes}, err
}

// Epoch returns the epoch of the log's last frame.
func (l *Log) Epoch(ctx context.Context) (uint64, error) {
	end, err := l.End(ctx)
	if err != nil {
		return 0, err
	}
	f, err := l.frame(ctx, end)
	if err != nil {
		return 0, err
	}
	return f.Epoch, nil
}
