package stream

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Bucket is a small key-value store beside the log, for what must not be in it.
// It is made at the first write. Unlike an ordinary bucket's, its reads go to
// the stream's leader, and its requests outlast an election.
type Bucket struct {
	js    jetstream.JetStream
	name  string
	life  time.Duration // of a value; zero is for good
	bound atomic.Pointer[jetstream.KeyValue]
}

// NewBucket returns the named bucket on js.
func NewBucket(js jetstream.JetStream, name string) *Bucket { return &Bucket{js: js, name: name} }

// NewExpiringBucket returns a bucket that drops each value some time after it was written.
func NewExpiringBucket(js jetstream.JetStream, name string, life time.Duration) *Bucket {
	return &Bucket{js: js, name: name, life: life}
}

// Bucket returns a bucket beside the log.
func (l *Log) Bucket(name string) *Bucket { return NewBucket(l.js, name) }

// Get returns a key's value and its revision, or nil and 0 if it has none.
func (b *Bucket) Get(ctx context.Context, key string) (value []byte, revision uint64, err error) {
	err = b.read(ctx, func(ctx context.Context, kv jetstream.KeyValue) error {
		entry, err := kv.Get(ctx, key)
		if err == nil {
			value, revision = entry.Value(), entry.Revision()
		}
		return err
	})
	return value, revision, err
}

// Keys returns the keys that have a value, sorted.
func (b *Bucket) Keys(ctx context.Context) (keys []string, err error) {
	err = b.read(ctx, func(ctx context.Context, kv jetstream.KeyValue) (err error) {
		if keys, err = kv.Keys(ctx); ctx.Err() != nil { // the list may be cut short
			return ctx.Err()
		}
		return err
	})
	slices.Sort(keys)
	return keys, err
}

// All returns the value of every key.
func (b *Bucket) All(ctx context.Context) (map[string][]byte, error) {
	keys, err := b.Keys(ctx)
	all := map[string][]byte{}
	for i := 0; i < len(keys) && err == nil; i++ {
		var value []byte
		if value, _, err = b.Get(ctx, keys[i]); value != nil {
			all[keys[i]] = value
		}
	}
	return all, err
}

// Put sets a key's value, and drops the one before.
func (b *Bucket) Put(ctx context.Context, key string, value []byte) error {
	return b.write(ctx, func(ctx context.Context, kv jetstream.KeyValue) error {
		_, err := kv.Put(ctx, key, value)
		return err
	})
}

// Swap is Put for a key that is still at the given revision. It returns the new
// one, or 0 if the key has changed, if only by a Swap whose reply was lost.
func (b *Bucket) Swap(ctx context.Context, key string, value []byte, revision uint64) (next uint64, err error) {
	err = b.write(ctx, func(ctx context.Context, kv jetstream.KeyValue) (err error) {
		if next, err = kv.Update(ctx, key, value, revision); conflicts(err) {
			return nil
		}
		return err
	})
	return next, err
}

// Remove drops a key's value.
func (b *Bucket) Remove(ctx context.Context, key string) error {
	return b.write(ctx, func(ctx context.Context, kv jetstream.KeyValue) error { return kv.Purge(ctx, key) })
}

func (b *Bucket) write(ctx context.Context, do func(context.Context, jetstream.KeyValue) error) error {
	if b.bound.Load() == nil {
		// This is a bucket's stream as nats.go makes it, but without direct get.
		err := ensure(ctx, b.js, jetstream.StreamConfig{
			Name: "KV_" + b.name, Subjects: []string{"$KV." + b.name + ".>"}, MaxMsgsPerSubject: 1, AllowRollup: true, DenyDelete: true, MaxAge: b.life,
		})
		if err != nil {
			return err
		}
	}
	return explainFull(b.use(ctx, true, do))
}

// read takes a bucket or a key that is not there for an empty answer.
func (b *Bucket) read(ctx context.Context, do func(context.Context, jetstream.KeyValue) error) error {
	err := b.use(ctx, false, do)
	if errors.Is(err, jetstream.ErrBucketNotFound) || errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrNoKeysFound) {
		return nil
	}
	return err
}

// use waits for a bucket that is known to exist, since not every server learns of it at once.
func (b *Bucket) use(ctx context.Context, exists bool, do func(context.Context, jetstream.KeyValue) error) error {
	_, err := Persist(ctx, func(ctx context.Context) (any, error) {
		if b.bound.Load() == nil {
			kv, err := b.js.KeyValue(ctx, b.name)
			if exists && errors.Is(err, jetstream.ErrBucketNotFound) {
				return nil, errNotYet
			} else if err != nil {
				return nil, err
			}
			b.bound.Store(&kv)
		}
		return nil, do(ctx, *b.bound.Load())
	})
	return err
}
