package datadir

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/orchestrator/api"
)

// Credentials admit a client in one role. Those of a data folder are an NKey,
// which signs the server's challenge and so is never sent. Others are a token.
type Credentials struct {
	Role   api.Role `json:"role"`
	Public string   `json:"public"`
	Seed   string   `json:"seed"`
	Token  string   `json:"-"`
	Name   string   `json:"-"` // the token's
}

// TokenCredentials returns the credentials that a token is.
func TokenCredentials(token string) (Credentials, error) {
	token = strings.TrimSpace(token)
	holder, ok := api.ParseToken(token)
	if !ok {
		return Credentials{}, problem.New(problem.Invalid, "the token is not of the form kraal.ROLE.NAME.SECRET").WithHint("use what `kraal token create` printed")
	}
	return Credentials{Role: holder.Role, Name: holder.Name, Token: token}, nil
}

// Credentials returns the file of a role's credentials.
func (d Dir) Credentials(role api.Role) string { return d.Key(string(role) + ".creds") }

// ReadCredentials reads a credentials file.
func ReadCredentials(path string) (c Credentials, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, err = userfile.Text(data)
	}
	if err == nil && !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		return TokenCredentials(string(data))
	} else if err == nil {
		err = json.Unmarshal(data, &c)
	}
	if err == nil {
		_, err = nkeys.FromSeed([]byte(c.Seed))
	}
	if err != nil {
		return c, problem.New(problem.Invalid, "cannot read the credentials %s: %v", path, err).
			WithHint("give a file that holds only a token, or one from the keys folder of the server's data folder")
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
		data, err := json.Marshal(Credentials{Role: role, Public: public, Seed: string(seed)})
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

// Options make a NATS connection use these credentials, and their inbox.
func (c Credentials) Options() []nats.Option {
	if c.Token != "" {
		return []nats.Option{nats.CustomInboxPrefix(api.Caller{Role: c.Role, Name: c.Name}.Inbox()), nats.Token(c.Token)}
	}
	return []nats.Option{nats.CustomInboxPrefix(c.Role.Inbox()), nats.Nkey(c.Public, func(nonce []byte) ([]byte, error) {
		key, err := nkeys.FromSeed([]byte(c.Seed))
		if err != nil {
			return nil, err
		}
		return key.Sign(nonce)
	})}
}
