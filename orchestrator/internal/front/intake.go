package front

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/service"
)

// IntakeStream holds published job requests until each has become a job.
const IntakeStream = "KRAAL_INTAKE"

// Intake turns published requests into jobs, in order.
type Intake struct {
	consumer jetstream.Consumer
	service  *service.Service
	logger   *slog.Logger
}

// OpenIntake makes the stream, where it does not exist.
func OpenIntake(ctx context.Context, js jetstream.JetStream, s *service.Service, logger *slog.Logger) (*Intake, error) {
	stream, err := js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: IntakeStream, Subjects: []string{api.IntakePrefix + "*"}, Retention: jetstream.WorkQueuePolicy,
		MaxBytes: 1 << 30, MaxMsgsPerSubject: 100_000, Discard: jetstream.DiscardNew, DiscardNewPerSubject: true,
		// Agents publish here themselves. An acknowledgement would go to any
		// subject that one names, and message ids are shared by all of them.
		NoAck: true, Duplicates: 100 * time.Millisecond,
	})
	if err != nil {
		return nil, fmt.Errorf("create stream %s: %w", IntakeStream, err)
	}
	// A new consumer starts at once with what the last one left unacknowledged.
	const name = "intake"
	_ = stream.DeleteConsumer(ctx, name) // if that fails for any reason but its absence, so does the next call
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: name, MemoryStorage: true})
	return &Intake{consumer, s, logger}, err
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
		err := in.service.Intake(ctx, strings.TrimPrefix(msg.Subject(), api.IntakePrefix), jobID(stored), msg.Data())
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
