package worker

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
)

// ErrRevoked is the cause of a job's context when the job was stopped, or given
// to another worker. Nothing that its runner does after that is recorded.
var ErrRevoked = errors.New("the job is no longer this worker's")

func (w *Worker) claims() []api.ClaimID {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.jobs))
}

func (w *Worker) cancel(cause error, claims ...api.ClaimID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, claim := range claims {
		if job := w.jobs[claim]; job != nil {
			job.cancel(cause)
		}
	}
}

// renewLeases also learns of lost claims whose notice never arrived.
func (w *Worker) renewLeases(ctx context.Context) {
	const perLease, perRequest = 5, 5000
	for ticks := time.Tick(api.Lease / perLease); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		for claims := range slices.Chunk(w.claims(), perRequest) {
			lost, err := orchestrator.Call(ctx, w.client, api.RenewLeases, claims)
			if unlessDone(ctx, err) != nil {
				w.config.Logger.Warn("cannot renew leases", "error", err)
			}
			w.cancel(ErrRevoked, lost...)
		}
	}
}

// listen takes the server's messages to this worker.
func (w *Worker) listen() (stop func(), err error) {
	conn := w.client.Conn()
	revoked, err := conn.Subscribe(api.RevokedSubject(w.config.Name), func(msg *nats.Msg) {
		var claim api.ClaimID
		if json.Unmarshal(msg.Data, &claim) == nil {
			w.cancel(ErrRevoked, claim)
		}
	})
	if err != nil {
		return nil, err
	}
	output, err := conn.Subscribe(api.OutputSubject(w.config.Name), func(msg *nats.Msg) { go w.serveOutput(msg) })
	// Unsubscribing fails only on a closed connection, which has done it already.
	return func() { _, _ = revoked.Unsubscribe(), output.Unsubscribe() }, err
}

// passing reports whether err is the server's trouble, which may go away.
func passing(err error) bool {
	return problem.Is(err, problem.Unavailable) || problem.Is(err, problem.Full)
}

// outlast pauses after a passing error, and returns any other.
func (w *Worker) outlast(ctx context.Context, err error) error {
	if !passing(err) {
		return err
	}
	w.config.Logger.Warn("the server cannot take work", "error", err)
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(time.Second):
		return nil
	}
}
