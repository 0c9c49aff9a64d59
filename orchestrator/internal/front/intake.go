package front

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/service"
)

const (
	// IntakeStream holds published job requests until each has become a job.
	IntakeStream = "KRAAL_INTAKE"
	// BacklogPrefix, and an agent's name, is where the node stores them.
	BacklogPrefix = "kraal.backlog."

	maxBacklog = 1 << 30 // bytes
)

// Intake turns published requests into jobs, in order.
type Intake struct {
	consumer jetstream.Consumer
	service  *service.Service
	logger   *slog.Logger
}

// OpenIntake makes the stream, where it does not exist, and stores what agents
// publish for as long as the connection lasts.
func OpenIntake(ctx context.Context, js jetstream.JetStream, s *service.Service, logger *slog.Logger) (*Intake, error) {
	stream, err := js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: IntakeStream, Subjects: []string{BacklogPrefix + "*"}, Retention: jetstream.WorkQueuePolicy,
		MaxBytes: maxBacklog, MaxMsgsPerSubject: 100_000, Discard: jetstream.DiscardNew, DiscardNewPerSubject: true,
	})
	if err != nil {
		return nil, fmt.Errorf("create stream %s: %w", IntakeStream, err)
	}
	// A new consumer starts at once with what the last one left unacknowledged.
	const name = "intake"
	_ = stream.DeleteConsumer(ctx, name) // if that fails for any reason but its absence, so does the next call
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: name, MemoryStorage: true})
	if err != nil {
		return nil, err
	}
	return &Intake{consumer, s, logger}, storePublished(js.Conn(), logger)
}

// storePublished passes on the body of each request, and nothing else. JetStream
// would acknowledge to any subject that an agent names, and obey its headers:
// one agent's Nats-Msg-Id would make another's request a duplicate.
func storePublished(conn *nats.Conn, logger *slog.Logger) error {
	sub, err := conn.Subscribe(api.IntakePrefix+"*", func(msg *nats.Msg) {
		agent := strings.TrimPrefix(msg.Subject, api.IntakePrefix)
		if err := conn.Publish(BacklogPrefix+agent, msg.Data); err != nil {
			logger.Error("a published job request is lost", "agent", agent, "error", err)
		}
	})
	if err != nil {
		return err
	}
	return errors.Join(sub.SetPendingLimits(nats.DefaultSubPendingMsgsLimit, maxBacklog), conn.Flush())
}

// Run works until ctx ends.
func (in *Intake) Run(ctx context.Context) error {
	messages, err := in.consumer.Messages(jetstream.PullMaxMessages(32))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for ctx.Err() == nil {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if err == nil {
			err = in.take(ctx, msg)
		}
		if err != nil {
			in.pause(ctx, err)
		}
	}
	return nil
}

func (in *Intake) take(ctx context.Context, msg jetstream.Msg) error {
	stored, err := msg.Metadata()
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		err := in.service.Intake(ctx, strings.TrimPrefix(msg.Subject(), BacklogPrefix), jobID(stored), msg.Data())
		if err == nil {
			return msg.Ack()
		}
		in.pause(ctx, err)
	}
	return nil
}

func (in *Intake) pause(ctx context.Context, why error) {
	if ctx.Err() == nil {
		in.logger.Warn("published job requests must wait", "because", why)
	}
	select {
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
}

// jobID returns a UUIDv7 that follows from when and where a message was stored,
// so that each delivery of it means the same job.
func jobID(stored *jetstream.MsgMetadata) string {
	at := stored.Timestamp
	sum := sha256.Sum256(fmt.Append(nil, at.UnixNano(), stored.Sequence.Stream))
	id := uuid.UUID(sum[:16])
	fraction := uint64(at.Nanosecond()%1e6) >> 8 // of the millisecond, in 12 bits
	binary.BigEndian.PutUint64(id[:], uint64(at.UnixMilli())<<16|0x7000|fraction)
	id[8] = id[8]&0x3f | 0x80
	return id.String()
}
