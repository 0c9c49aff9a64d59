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

// Credentials admit a client in one role. Kraal's keys are NKeys, which sign the
// server's challenge and so are never sent. The others are a token; NATS's own
// credentials, whose role is up to their permissions; and none at all.
type Credentials struct {
	Role   api.Role `json:"role"`
	Public string   `json:"public"`
	Seed   string   `json:"seed"`
	// Relayed marks an admin's key that reaches JetStream only through a node.
	Relayed bool `json:"relayed,omitempty"`
	// Issuer, in a cluster's key for nodes, signs for the holders of tokens.
	Issuer *Issuer `json:"issuer,omitempty"`

	Token string `json:"-"`
	Name  string `json:"-"` // the token's
	JWT   string `json:"-"`
}

// Issuer is the key with which nodes admit clients to an account of external NATS.
type Issuer struct {
	Account string `json:"account"`
	Seed    string `json:"seed"`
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
	switch {
	case err != nil:
	case bytes.Contains(data, []byte("BEGIN NATS USER JWT")):
		c, err = natsCredentials(data)
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")):
		err = json.Unmarshal(data, &c)
	default:
		return TokenCredentials(string(data))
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

func natsCredentials(data []byte) (Credentials, error) {
	key, err := nkeys.ParseDecoratedUserNKey(data)
	if err != nil {
		return Credentials{}, err
	}
	seed, seedErr := key.Seed()
	jwt, err := nkeys.ParseDecoratedJWT(data)
	return Credentials{JWT: jwt, Seed: string(seed)}, errors.Join(seedErr, err)
}

// EnsureCredentials returns the key in a file. The first time, it makes one like the model.
func EnsureCredentials(path string, model Credentials) (Credentials, error) {
	_, err := EnsureFile(path, func() ([]byte, error) {
		key, err := nkeys.CreateUser()
		if err != nil {
			return nil, err
		}
		public, publicErr := key.PublicKey()
		seed, seedErr := key.Seed()
		model.Public, model.Seed = public, string(seed)
		data, err := json.Marshal(model)
		return data, errors.Join(publicErr, seedErr, err)
	})
	if err != nil {
		return Credentials{}, err
	}
	return ReadCredentials(path)
}

// EnsureKey is EnsureFile for one of the folder's keys.
func (d Dir) EnsureKey(name string, generate func() ([]byte, error)) error {
	_, err := EnsureFile(d.Key(name), generate)
	return err
}

// EnsureFile returns a secret file's content, which generate gives the first time.
func EnsureFile(path string, generate func() ([]byte, error)) ([]byte, error) {
	data, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return data, err
	}
	if data, err = generate(); err != nil {
		return nil, err
	}
	return data, renameio.WriteFile(path, data, 0o600)
}

// Options make a NATS connection use these credentials, and their inbox.
func (c Credentials) Options() []nats.Option {
	if c.Token != "" {
		return []nats.Option{nats.CustomInboxPrefix(api.Caller{Role: c.Role, Name: c.Name}.Inbox()), nats.Token(c.Token)}
	}
	options := []nats.Option{nats.CustomInboxPrefix(c.Role.Inbox())}
	if c.JWT != "" {
		return append(options, nats.UserJWTAndSeed(c.JWT, c.Seed))
	} else if c.Seed == "" {
		return options
	}
	return append(options, nats.Nkey(c.Public, func(nonce []byte) ([]byte, error) {
		key, err := nkeys.FromSeed([]byte(c.Seed))
		if err != nil {
			return nil, err
		}
		return key.Sign(nonce)
	}))
}
