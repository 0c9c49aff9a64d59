// Package secrets keeps secrets in a JetStream bucket, encrypted with a key that
// is kept outside JetStream. Only a secret's latest value is stored.
package secrets

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
)

const (
	bucket = "KRAAL_SECRETS"
	// KeySize is the length of the key, for AES-256.
	KeySize = 32
	// MaxValue is the longest secret, in bytes.
	MaxValue = 64 << 10
)

// Store holds the secrets. Its bucket is made when the first is set.
type Store struct {
	js   jetstream.JetStream
	aead cipher.AEAD
}

// New returns the store on js.
func New(js jetstream.JetStream, key []byte) (*Store, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &Store{js, aead}, err
}

// Set stores a secret. The name is sealed in with the value, so that one
// secret's bytes cannot be passed off as another's.
func (s *Store) Set(ctx context.Context, name, value string) error {
	if err := library.ValidateSecret(name); err != nil {
		return err
	}
	if value == "" || len(value) > MaxValue || strings.ContainsRune(value, 0) {
		return problem.New(problem.Invalid, "the value of %s is empty, longer than %d KiB or holds a NUL byte", name, MaxValue>>10).
			WithHint("a secret becomes an environment variable; encode binary data first")
	}
	kv, err := s.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: bucket})
	if err == nil {
		_, err = kv.Put(ctx, name, s.aead.Seal(nil, nil, []byte(value), []byte(name)))
	}
	return err
}

// Get returns a secret's value.
func (s *Store) Get(ctx context.Context, name string) (string, error) {
	_, entry, err := s.find(ctx, name)
	if err != nil {
		return "", err
	}
	value, err := s.aead.Open(nil, nil, entry.Value(), []byte(name))
	if err != nil {
		return "", problem.New(problem.Damaged, "the secret %s was stored with another key", name).
			WithHint("restore the keys folder, or run `kraal secret set %s`", name)
	}
	return string(value), nil
}

// Remove deletes a secret.
func (s *Store) Remove(ctx context.Context, name string) error {
	kv, _, err := s.find(ctx, name)
	if err != nil {
		return err
	}
	return kv.Purge(ctx, name)
}

func (s *Store) find(ctx context.Context, name string) (kv jetstream.KeyValue, entry jetstream.KeyValueEntry, err error) {
	if err = library.ValidateSecret(name); err == nil {
		kv, err = s.js.KeyValue(ctx, bucket)
	}
	if err == nil {
		entry, err = kv.Get(ctx, name)
	}
	if errors.Is(err, jetstream.ErrBucketNotFound) || errors.Is(err, jetstream.ErrKeyNotFound) {
		err = problem.New(problem.NotFound, "the secret %s is not set", name).WithHint("set it with `kraal secret set %s`", name)
	}
	return kv, entry, err
}

// Names lists the secrets, sorted.
func (s *Store) Names(ctx context.Context) (names []string, err error) {
	kv, err := s.js.KeyValue(ctx, bucket)
	if err == nil {
		names, err = kv.Keys(ctx)
	}
	if errors.Is(err, jetstream.ErrBucketNotFound) || errors.Is(err, jetstream.ErrNoKeysFound) {
		return nil, nil
	}
	slices.Sort(names)
	return names, err
}
