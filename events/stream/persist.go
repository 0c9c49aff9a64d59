package stream

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/internal/problem"
)

const (
	// firstWait is how long a small request is given at first. A server that has
	// died gives no sign, so this is what a failure costs.
	firstWait = time.Second
	// slowLink is the rate, in bytes a second, that large requests allow for.
	slowLink   = 128 << 10
	retryPause = 50 * time.Millisecond
	// patience outlasts a Raft election or a restart of the server.
	patience = time.Minute
	// requestTimeout is how long JetStream keeps the consumer of a reader who pauses.
	requestTimeout = 5 * time.Second
)

var errNotYet = errors.New("not yet visible")

// Persist repeats a request for as long as its outcome is unknown.
func Persist[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	return persistFor(ctx, 0, request)
}

// persistFor is Persist for a request that carries or fetches about size bytes.
func persistFor[T any](ctx context.Context, size int, request func(context.Context) (T, error)) (T, error) {
	for start := time.Now(); ; {
		wait := firstWait + time.Duration(size)*time.Second/slowLink + time.Since(start)/32
		attempt, cancel := context.WithTimeout(ctx, wait)
		v, err := request(attempt)
		cancel()
		if !unanswered(err) {
			return v, err
		}
		if time.Since(start) > patience {
			return v, problem.New(problem.Unavailable, "JetStream does not answer: %v", err).
				WithHint("check that NATS is running, with two of a cluster's three servers, and that its disk is not full")
		}
		select {
		case <-ctx.Done():
			return v, context.Cause(ctx)
		case <-time.After(retryPause):
		}
	}
}

func unanswered(err error) bool {
	for _, target := range []error{
		errNotYet, context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders,
		nats.ErrReconnectBufExceeded, nats.ErrDisconnected, jetstream.ErrNoStreamResponse,
	} {
		if errors.Is(err, target) {
			return true
		}
	}
	const noPeers, unavailable, notLeader, offline, duplicateInFlight, overrun = 10005, 10008, 10009, 10118, 10158, 10167
	const serverOff, accountOff = 10076, 10039 // as for a moment while JetStream starts
	switch apiCode(err) {
	case noPeers, unavailable, notLeader, offline, duplicateInFlight, overrun, serverOff, accountOff:
		return true
	}
	return false
}

// apiCode returns JetStream's code for err, or 0.
func apiCode(err error) jetstream.ErrorCode {
	if apiErr, ok := errors.AsType[*jetstream.APIError](err); ok {
		return apiErr.ErrorCode
	}
	return 0
}

// explainFull turns JetStream's refusals for lack of room into a problem.
func explainFull(err error) error {
	const accountLimit, serverLimit, streamLimit = 10002, 10023, 10077
	switch apiCode(err) {
	case accountLimit, serverLimit, streamLimit:
		refusal, _ := errors.AsType[*jetstream.APIError](err)
		return problem.New(problem.Full, "JetStream cannot store any more: %s", refusal.Description).
			WithHint("free some disk space, or raise JetStream's storage limit")
	}
	return err
}
