// Package secrets keeps secrets in a JetStream bucket, encrypted with a key that
// is kept outside JetStream. Only a secret's latest value is stored.
package secrets

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
)

const (
	// KeyName is the key's file among a data folder's keys.
	KeyName = "secrets.key"
	// KeySize is the length of the key, for AES-256.
	KeySize = 32
	// MaxValue is the longest secret, in bytes.
	MaxValue = 64 << 10
)

// Store holds the secrets. Its bucket is made when the first is set.
type Store struct {
	bucket *stream.Bucket
	aead   cipher.AEAD
}

// New returns the store on js.
func New(js jetstream.JetStream, key []byte) (*Store, error) {
	aead, err := NewCipher(key)
	if err != nil {
		return nil, err
	}
	return &Store{stream.NewBucket(js, api.SecretsBucket), aead}, nil
}

// NewCipher returns AES-GCM that makes its own nonces, for all that Kraal encrypts.
func NewCipher(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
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
	return s.bucket.Put(ctx, name, s.aead.Seal(nil, nil, []byte(value), []byte(name)))
}

// Get returns a secret's value.
func (s *Store) Get(ctx context.Context, name string) (string, error) {
	stored, err := s.find(ctx, name)
	if err != nil {
		return "", err
	}
	return s.Decrypt(name, stored)
}

// Decrypt returns the value of a secret, given as it is stored.
func (s *Store) Decrypt(name string, stored []byte) (string, error) {
	value, err := s.aead.Open(nil, nil, stored, []byte(name))
	if err != nil {
		return "", problem.New(problem.Damaged, "the secret %s was stored with another key", name).
			WithHint("put back the keys folder, or run `kraal secret set %s`", name)
	}
	return string(value), nil
}

// Remove deletes a secret.
func (s *Store) Remove(ctx context.Context, name string) error {
	if _, err := s.find(ctx, name); err != nil {
		return err
	}
	return s.bucket.Remove(ctx, name)
}

func (s *Store) find(ctx context.Context, name string) ([]byte, error) {
	if err := library.ValidateSecret(name); err != nil {
		return nil, err
	}
	stored, _, err := s.bucket.Get(ctx, name)
	if err == nil && stored == nil {
		err = problem.New(problem.NotFound, "the secret %s is not set", name).WithHint("set it with `kraal secret set %s`", name)
	}
	return stored, err
}

// Names lists the secrets, sorted.
func (s *Store) Names(ctx context.Context) ([]string, error) { return s.bucket.Keys(ctx) }
