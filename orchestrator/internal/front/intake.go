package front

import (
	"context"
	"crypto/rand"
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

	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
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
	backlog jetstream.Stream
	service *service.Service
	logger  *slog.Logger
}

// OpenIntake makes the stream, where it does not exist, and stores what agents
// publish for as long as the connection lasts. Any node may, whoever leads.
func OpenIntake(ctx context.Context, js jetstream.JetStream, s *service.Service, logger *slog.Logger) (*Intake, error) {
	backlog, err := stream.Persist(ctx, func(ctx context.Context) (jetstream.Stream, error) {
		return js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
			Name: IntakeStream, Subjects: []string{BacklogPrefix + "*"}, Retention: jetstream.WorkQueuePolicy, Replicas: stream.Replicas(js),
			MaxBytes: maxBacklog, MaxMsgsPerSubject: 100_000, Discard: jetstream.DiscardNew, DiscardNewPerSubject: true,
		})
	})
	if err != nil {
		return nil, fmt.Errorf("create stream %s: %w", IntakeStream, err)
	}
	return &Intake{backlog, s, logger}, storePublished(js, logger)
}

// storePublished passes on the body of each request, and nothing else. JetStream
// would acknowledge to any subject that an agent names, and obey its headers:
// one agent's Nats-Msg-Id would make another's request a duplicate.
func storePublished(js jetstream.JetStream, logger *slog.Logger) error {
	sub, err := js.Conn().QueueSubscribe(api.IntakePrefix+"*", "intake", func(msg *nats.Msg) {
		agent, once := strings.TrimPrefix(msg.Subject, api.IntakePrefix), jetstream.WithMsgID(rand.Text())
		_, err := stream.Persist(context.Background(), func(ctx context.Context) (*jetstream.PubAck, error) {
			return js.Publish(ctx, BacklogPrefix+agent, msg.Data, once)
		})
		if err != nil {
			logger.Error("a published job request is lost", "agent", agent, "error", err)
		}
	})
	if err != nil {
		return err
	}
	return errors.Join(sub.SetPendingLimits(nats.DefaultSubPendingMsgsLimit, maxBacklog), js.Conn().Flush())
}

// Run works until ctx ends. Only the leader may.
func (in *Intake) Run(ctx context.Context) error {
	consumer, err := stream.Persist(ctx, func(ctx context.Context) (jetstream.Consumer, error) {
		// A new consumer starts at once with what the last one left unacknowledged.
		const name = "intake"
		if err := in.backlog.DeleteConsumer(ctx, name); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return nil, err
		}
		return in.backlog.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: name, MemoryStorage: true})
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(32), jetstream.PullExpiry(4*time.Second))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if err == nil {
			err = in.take(ctx, msg)
		}
		if err != nil {
			in.pause(ctx, err)
			return problem.New(problem.Unavailable, "the intake needs a new consumer: %v", err)
		}
	}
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
