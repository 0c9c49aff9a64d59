// Package stream keeps the log and the blob store on NATS JetStream.
//
// The log grows only by conditional append, one frame at a time, so of two
// rival writers exactly one succeeds. Blobs are never overwritten. Nothing read
// from either stream is handed on before it has been checked.
package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/internal/problem"
)

// The streams, and the subjects that they store.
const (
	LogStream   = "KRAAL_LOG"
	BlobStream  = "KRAAL_BLOBS"
	LogSubjects = logPrefix + "*"
	BlobSubject = "kraal.blob"

	logPrefix = "kraal.log."
)

// Create makes both streams where they do not exist.
func Create(ctx context.Context, js jetstream.JetStream) error {
	for _, config := range []jetstream.StreamConfig{
		// No direct get on the log: a replica could answer from stale data.
		{Name: LogStream, Subjects: []string{LogSubjects}, DenyDelete: true, DenyPurge: true},
		{Name: BlobStream, Subjects: []string{BlobSubject}, AllowDirect: true},
	} {
		config.Storage, config.Discard = jetstream.FileStorage, jetstream.DiscardNew
		if _, err := js.CreateStream(ctx, config); err != nil {
			return fmt.Errorf("create stream %s: %w", config.Name, err)
		}
	}
	return nil
}

const (
	requestTimeout = 5 * time.Second
	retryPause     = 50 * time.Millisecond
	// patience outlasts a Raft election or a restart of the server.
	patience = time.Minute
)

var errNotYet = errors.New("not yet visible")

// persist repeats a request for as long as its outcome is unknown.
func persist[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	for start := time.Now(); ; {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		v, err := request(attempt)
		cancel()
		if !unanswered(err) {
			return v, err
		}
		if time.Since(start) > patience {
			return v, problem.New(problem.Unavailable, "JetStream does not answer: %v", err).
				WithHint("check that the server is running and that its disk is not full")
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
		nats.ErrReconnectBufExceeded, jetstream.ErrNoStreamResponse,
	} {
		if errors.Is(err, target) {
			return true
		}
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
		return problem.New(problem.Full, "JetStream cannot store any more: %v", err).
			WithHint("free some disk space, or raise JetStream's storage limit")
	}
	return err
}
