package datadir

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// Credentials admit a client in one role. They are an NKey, which signs the
// server's challenge and so is never sent.
type Credentials struct {
	Role   api.Role `json:"role"`
	Public string   `json:"public"`
	Seed   string   `json:"seed"`
}

// Credentials returns the file of a role's credentials.
func (d Dir) Credentials(role api.Role) string { return d.Key(string(role) + ".creds") }

// ReadCredentials reads a credentials file.
func ReadCredentials(path string) (c Credentials, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &c)
	}
	if err == nil {
		_, err = nkeys.FromSeed([]byte(c.Seed))
	}
	if err != nil {
		return c, problem.New(problem.Invalid, "cannot read the credentials %s: %v", path, err).
			WithHint("a server keeps its credentials in the keys folder of its data folder")
	}
	return c, nil
}

// EnsureCredentials returns a role's credentials, and makes them the first time.
func (d Dir) EnsureCredentials(role api.Role) (Credentials, error) {
	err := d.EnsureKey(string(role)+".creds", func() ([]byte, error) {
		key, err := nkeys.CreateUser()
		if err != nil {
			return nil, err
		}
		public, publicErr := key.PublicKey()
		seed, seedErr := key.Seed()
		data, err := json.Marshal(Credentials{role, public, string(seed)})
		return data, errors.Join(publicErr, seedErr, err)
	})
	if err != nil {
		return Credentials{}, err
	}
	return ReadCredentials(d.Credentials(role))
}

// EnsureKey stores what generate returns as a key, unless the key exists.
func (d Dir) EnsureKey(name string, generate func() ([]byte, error)) error {
	if _, err := os.Stat(d.Key(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	data, err := generate()
	if err != nil {
		return err
	}
	return renameio.WriteFile(d.Key(name), data, 0o600)
}

// Options make a NATS connection use these credentials, and their role's inbox.
func (c Credentials) Options() []nats.Option {
	return []nats.Option{nats.CustomInboxPrefix(c.Role.Inbox()), nats.Nkey(c.Public, func(nonce []byte) ([]byte, error) {
		key, err := nkeys.FromSeed([]byte(c.Seed))
		if err != nil {
			return nil, err
		}
		return key.Sign(nonce)
	})}
}
