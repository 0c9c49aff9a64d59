package leader

import (
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"
	"time"

	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
)

// ErrStandby is the answer of a node that does not lead, or no longer does.
var ErrStandby = problem.New(problem.Unavailable, "the leader has changed").WithHint("send the request again")

const (
	// tenure is how long each renewal of the seat lasts.
	tenure = 2 * time.Second
	// look is how often a standby looks at the seat. It also waits that much
	// longer than a tenure, for clocks that run at different rates.
	look    = tenure / 16
	seatKey = "seat"
)

// Seat says which of a cluster's nodes is to lead.
//
// Writes need no seat, since of two rivals only one can append. But a leader
// answers reads from memory, and must know that nobody has written since. So its
// holder renews the seat by conditional write, and counts a tenure from before
// each; a standby takes the seat only after it has seen no renewal for longer.
// Both measure on their own monotonic clocks, which need not agree.
type Seat struct {
	bucket   *stream.Bucket
	move     func()
	holder   string // unique to this Seat
	revision uint64
	until    atomic.Pointer[time.Time]
}

// NewSeat returns the seat that is kept in a bucket. It calls move, to try another
// NATS server, whenever the seat has for long been neither renewed nor won: a server
// that is cut off from its cluster keeps its clients, and answers from what it has.
func NewSeat(bucket *stream.Bucket, move func()) *Seat {
	return &Seat{bucket: bucket, move: move, holder: rand.Text()}
}

// Held reports whether no other node can have taken the seat yet.
func (s *Seat) Held() bool {
	until := s.until.Load()
	return until != nil && time.Now().Before(*until)
}

// Take returns once it holds the seat.
func (s *Seat) Take(ctx context.Context) error {
	stuck := time.NewTicker(tenure)
	defer stuck.Stop()
	ctx, done := context.WithCancel(ctx)
	defer done()
	go s.moveAt(ctx, stuck.C)
	for since := time.Now(); ; {
		// During an election nobody answers, and all work waits for the first look after it.
		looking, cancel := context.WithTimeout(ctx, tenure/4)
		holder, revision, err := s.bucket.Get(looking, seatKey)
		if cancel(); errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			continue
		} else if err != nil {
			return err
		}
		if revision > s.revision {
			stuck.Reset(tenure * 3 / 2) // time to wait a tenure out, and to win
		}
		if revision != s.revision {
			s.revision, since = revision, time.Now()
		}
		if len(holder) == 0 || string(holder) == s.holder || time.Since(since) > tenure+look {
			if won, err := s.renew(ctx); won || err != nil {
				return err
			}
		}
		if err := sleep(ctx, look); err != nil {
			return err
		}
	}
}

func (s *Seat) moveAt(ctx context.Context, ticks <-chan time.Time) {
	for {
		select {
		case <-ticks:
			s.move()
		case <-ctx.Done():
			return
		}
	}
}

// Keep renews the seat until ctx ends, or it has lapsed.
func (s *Seat) Keep(ctx context.Context) {
	for kept := true; kept; {
		held, cancel := context.WithDeadline(ctx, *s.until.Load())
		if kept = sleep(held, time.Until(*s.until.Load())-tenure*7/8) == nil; kept {
			kept, _ = s.renew(held) // whatever went wrong, the seat is no longer sure
		}
		cancel()
	}
	s.until.Store(nil)
}

// Leave lets a standby take the seat at once.
func (s *Seat) Leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, tenure/2)
	defer cancel()
	if holder, revision, _ := s.bucket.Get(ctx, seatKey); string(holder) == s.holder {
		_, _ = s.bucket.Swap(ctx, seatKey, nil, revision) // or it lapses
	}
}

func (s *Seat) renew(ctx context.Context) (won bool, err error) {
	until := time.Now().Add(tenure)
	revision, err := s.bucket.Swap(ctx, seatKey, []byte(s.holder), s.revision)
	if revision == 0 {
		return false, err
	}
	s.revision = revision
	s.until.Store(&until)
	return s.Held(), nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return context.Cause(ctx)
}
