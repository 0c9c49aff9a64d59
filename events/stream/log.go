package stream

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
)

// ErrDeposed means that another writer's frame stands where ours was to go.
var ErrDeposed = errors.New("another leader has written to the log")

// Log is the event log.
type Log struct {
	js     jetstream.JetStream
	handle *handle
	schema *events.Schema
}

// NewLog returns the log on js, whose events are those of schema.
func NewLog(js jetstream.JetStream, schema *events.Schema) *Log {
	return &Log{js: js, handle: &handle{js: js, name: LogStream}, schema: schema}
}

// Schema returns the schema of the log's events.
func (l *Log) Schema() *events.Schema { return l.schema }

// Blobs returns the blob store beside the log.
func (l *Log) Blobs() *Blobs { return NewBlobs(l.js) }

// Append stores f if the log ends just before it, and returns once JetStream
// has acknowledged it. Never call it again before it has returned: if a rival
// took this frame's place, the next frame would land on top of the rival's.
func (l *Log) Append(ctx context.Context, f *events.Frame) error {
	_, err := Persist(ctx, func(ctx context.Context) (*jetstream.PubAck, error) {
		ack, err := l.js.PublishMsg(ctx, encode(f), jetstream.WithExpectLastSequence(f.Number-1))
		if conflicts(err) {
			return nil, l.settle(ctx, f)
		}
		return ack, explainFull(err)
	})
	return err
}

// conflicts reports whether a conditional write found the stream otherwise than it expected.
func conflicts(err error) bool {
	code := apiCode(err)
	return code == jetstream.JSErrCodeStreamWrongLastSequence || code == jetstream.JSErrCodeStreamWrongLastSequenceConstant
}

// settle decides a conflict: the frame in f's place may be f itself, from an
// attempt whose acknowledgement was lost.
func (l *Log) settle(ctx context.Context, f *events.Frame) error {
	there, err := l.frame(ctx, f.Number)
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return errNotYet
	case err != nil:
		return err
	case there.Leader != f.Leader || !bytes.Equal(there.Body, f.Body):
		return ErrDeposed
	}
	return nil
}

// Holds reports whether head is a position in this log.
func (l *Log) Holds(ctx context.Context, head events.Head) (bool, error) {
	if head.Frame == 0 {
		return true, nil
	}
	f, err := l.frame(ctx, head.Frame)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return false, nil
	}
	return err == nil && f.Root == head.Root && f.Epoch == head.Epoch, err
}

// End returns the number of the last frame.
func (l *Log) End(ctx context.Context) (uint64, error) {
	state, err := l.handle.state(ctx)
	return state.LastSeq, err
}

func (l *Log) frame(ctx context.Context, number uint64) (*events.Frame, error) {
	msg, err := l.get(ctx, number)
	if err != nil {
		return nil, err
	}
	return decode(number, msg.Subject, msg.Header, msg.Data)
}

func (l *Log) get(ctx context.Context, number uint64, options ...jetstream.GetMsgOpt) (*jetstream.RawStreamMsg, error) {
	return l.handle.message(ctx, 0, number, options...)
}

const (
	formatHeader = "Kraal-Format"
	epochHeader  = "Kraal-Epoch"
	leaderHeader = "Kraal-Leader"
	firstHeader  = "Kraal-First"
	prevHeader   = "Kraal-Prev"
	rootHeader   = "Kraal-Root"
	marksHeader  = "Kraal-Marks"
)

func encode(f *events.Frame) *nats.Msg {
	return &nats.Msg{Subject: logPrefix + string(f.Family), Data: f.Body, Header: nats.Header{
		formatHeader: {strconv.Itoa(events.Format)},
		epochHeader:  {strconv.FormatUint(f.Epoch, 10)},
		leaderHeader: {f.Leader},
		firstHeader:  {strconv.FormatUint(f.First, 10)},
		prevHeader:   {strconv.FormatUint(f.Prev, 10)},
		rootHeader:   {f.Root},
		marksHeader:  {base64.StdEncoding.EncodeToString(f.Marks)},
	}}
}

func decode(number uint64, subject string, h nats.Header, body []byte) (*events.Frame, error) {
	var bad error
	numeric := func(name string) uint64 {
		n, err := strconv.ParseUint(h.Get(name), 10, 64)
		if err != nil && bad == nil {
			bad = fmt.Errorf("its %s header is %.40q", name, h.Get(name))
		}
		return n
	}
	if format := numeric(formatHeader); bad == nil && format != events.Format {
		return nil, problem.New(problem.Unavailable, "frame %d of the log has format %d, and this Kraal reads format %d", number, format, events.Format).
			WithHint("upgrade Kraal")
	}
	f := &events.Frame{
		Number: number, Family: events.Family(strings.TrimPrefix(subject, logPrefix)), Body: body,
		Epoch: numeric(epochHeader), First: numeric(firstHeader), Prev: numeric(prevHeader),
		Leader: h.Get(leaderHeader), Root: h.Get(rootHeader),
	}
	marks, err := base64.StdEncoding.DecodeString(h.Get(marksHeader))
	if f.Marks = marks; err != nil {
		bad = fmt.Errorf("its %s header is unreadable", marksHeader)
	}
	if bad != nil {
		return nil, events.Damage(number, 0, "%v", bad)
	}
	return f, nil
}
