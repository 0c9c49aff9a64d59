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
	"slices"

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

// Open returns JetStream on a new connection, and notes whether that is to a
// cluster, which a connection cannot tell while it is reconnecting.
func Open(conn *nats.Conn) (jetstream.JetStream, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	return opened{js, Replicas(js)}, nil
}

type opened struct {
	jetstream.JetStream
	replicas int
}

// Replicas returns how many copies of a stream js is to keep.
func Replicas(js jetstream.JetStream) int {
	if js, ok := js.(opened); ok {
		return js.replicas
	}
	if js.Conn().ConnectedClusterName() != "" {
		return 3
	}
	return 1
}

func wanted(js jetstream.JetStream) []jetstream.StreamConfig {
	return []jetstream.StreamConfig{
		{Name: LogStream, Subjects: []string{LogSubjects}, DenyDelete: true, DenyPurge: true},
		// Any replica answers a direct get, even one that has not got the message yet.
		{Name: BlobStream, Subjects: []string{BlobSubject}, AllowDirect: Replicas(js) == 1},
	}
}

// Create makes both streams where they do not exist, and checks them.
func Create(ctx context.Context, js jetstream.JetStream) error {
	for _, want := range wanted(js) {
		if err := ensure(ctx, js, want); err != nil {
			return err
		}
	}
	return nil
}

// Check refuses a stream whose settings could lose what it is given. Operators
// may change what does no harm, such as its placement or its greatest size.
func Check(ctx context.Context, js jetstream.JetStream) error {
	for _, want := range wanted(js) {
		if err := check(ctx, js, want); err != nil {
			return err
		}
	}
	return nil
}

func ensure(ctx context.Context, js jetstream.JetStream, want jetstream.StreamConfig) error {
	err := check(ctx, js, want)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	want.Storage, want.Discard, want.Replicas = jetstream.FileStorage, jetstream.DiscardNew, Replicas(js)
	if _, err := Persist(ctx, func(ctx context.Context) (jetstream.Stream, error) { return js.CreateStream(ctx, want) }); err != nil {
		return fmt.Errorf("create stream %s: %w", want.Name, explainFull(err))
	}
	return nil
}

func check(ctx context.Context, js jetstream.JetStream, want jetstream.StreamConfig) error {
	info, err := describe(ctx, js, want.Name)
	if err != nil {
		return err
	}
	want.Replicas = Replicas(js)
	if harm := harmful(info.Config, want); harm != "" {
		return problem.New(problem.Invalid, "the stream %s could lose data: %s", want.Name, harm).
			WithHint("change it back with `nats stream edit`, then run `kraal audit verify`")
	}
	return nil
}

// harmful names the first setting under which a stream would not keep Kraal's promises.
func harmful(c, want jetstream.StreamConfig) string {
	limited := c.MaxMsgs > 0 || c.MaxBytes > 0
	for _, setting := range []struct {
		set  bool
		harm string
	}{
		{c.Storage != jetstream.FileStorage, "it is kept in memory"},
		{c.Replicas < want.Replicas, fmt.Sprintf("it has %d of %d replicas", c.Replicas, want.Replicas)},
		{c.PersistMode != jetstream.DefaultPersistMode, "persist_mode acknowledges before it writes"},
		{c.NoAck, "no_ack hides what was not stored"},
		{c.Retention != jetstream.LimitsPolicy, "its retention drops what has been read"},
		{c.MaxAge > 0 && want.MaxAge == 0, "max_age drops old messages"},
		{c.AllowMsgTTL, "allow_msg_ttl lets messages expire"},
		{limited && c.Discard != jetstream.DiscardNew, "its discard policy drops old messages at its limit"},
		{c.MaxMsgsPerSubject > 0 && want.MaxMsgsPerSubject == 0, "max_msgs_per_subject drops old messages"},
		{c.AllowRollup && !want.AllowRollup, "allow_rollup_hdrs lets one message purge the rest"},
		{c.AllowMsgSchedules, "allow_msg_schedules lets the server write to it"},
		{c.Mirror != nil || len(c.Sources) > 0, "it copies from other streams"},
		{c.SubjectTransform != nil || !slices.Equal(c.Subjects, want.Subjects), "it stores other subjects than Kraal's"},
		{c.AllowDirect && c.Replicas > 1, "allow_direct lets a stale replica answer"},
	} {
		if setting.set {
			return setting.harm
		}
	}
	return ""
}
