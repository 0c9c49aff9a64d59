package node

import (
	"bytes"
	"context"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"

	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
	"github.com/kraal/kraal/orchestrator/internal/secrets"
)

// ensureKey returns a key from the data folder, and makes it the first time.
//
// A cluster's nodes must all have the same, and share no disk. So the first to
// start leaves its key in a bucket, encrypted under the nodes' NATS seed, which
// NATS is never sent. The key's digest goes before it.
func (n *Node) ensureKey(ctx context.Context, name string, generate func() ([]byte, error)) ([]byte, error) {
	if n.clustered() {
		if err := n.shareKey(ctx, name, generate); err != nil {
			return nil, err
		}
	}
	return datadir.EnsureFile(n.dir.Key(name), generate)
}

func (n *Node) shareKey(ctx context.Context, name string, generate func() ([]byte, error)) error {
	wrap, err := wrapping(n.creds.Seed)
	if err != nil {
		return err
	}
	own, err := os.ReadFile(n.dir.Key(name))
	isNew := errors.Is(err, fs.ErrNotExist)
	if isNew {
		own, err = generate()
	}
	if err != nil {
		return err
	}
	digest := sha256.Sum256(own)
	offer := wrap.Seal(digest[:], nil, own, []byte(name))

	bucket := stream.NewBucket(n.js, "KRAAL_KEYS")
	var shared []byte
	for shared == nil { // a rival's offer can refuse ours before it can be read
		if _, err := bucket.Swap(ctx, name, offer, 0); err != nil {
			return err
		} else if shared, _, err = bucket.Get(ctx, name); err != nil {
			return err
		}
	}
	key, unwrapErr := wrap.Open(nil, nil, shared[min(len(shared), sha256.Size):], []byte(name))
	switch {
	case isNew && unwrapErr == nil:
		return n.dir.EnsureKey(name, func() ([]byte, error) { return key, nil })
	case isNew:
		return problem.New(problem.Forbidden, "the cluster's %s was stored under other credentials", name).
			WithHint("first start a node that has run before with these credentials, or copy its keys folder here")
	case !bytes.HasPrefix(shared, digest[:]):
		return problem.New(problem.Conflict, "%s is not this cluster's key", n.dir.Key(name)).WithHint("name a new folder with --data")
	case unwrapErr != nil: // the credentials have been replaced
		return bucket.Put(ctx, name, offer)
	}
	return nil
}

func wrapping(seed string) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, []byte(seed), nil, "kraal cluster keys", secrets.KeySize)
	if err != nil {
		return nil, err
	}
	return secrets.NewCipher(key)
}
