package node

import (
	"crypto/rand"
	_ "embed"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"text/template"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nkeys"

	"github.com/kraal/kraal/events/embedded"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
)

//go:embed provision.tmpl
var natsTemplates string

// natsFolder is the part of a provisioned folder that is for NATS. Its other folders are accounts.
const natsFolder = "nats"

// Provision makes, in a folder, the keys of one Kraal on external NATS, and the
// configuration with which NATS admits them. Routes are the HOST:PORT at which
// the cluster's servers reach one another. Keys and accounts that are there
// already are kept. It returns the files, whether new or not.
//
// Each role's key has a folder of its own, to be handed to those who need it.
func Provision(dir, account string, routes []string) (files []string, err error) {
	if !regexp.MustCompile(`^[a-z][a-z0-9_-]{0,63}$`).MatchString(account) || account == natsFolder {
		return nil, problem.New(problem.Invalid, "%.80q cannot name an account", account).WithHint("use lower-case letters, digits and hyphens, but not nats")
	}
	for _, route := range routes {
		if _, _, err := net.SplitHostPort(route); err != nil || strings.ContainsAny(route, "\"\\/@ \n") {
			return nil, problem.New(problem.Invalid, "%.80q is not a route", route).WithHint("write HOST:PORT, as in nats-1:6222")
		}
	}
	if err := os.MkdirAll(filepath.Join(dir, account), 0o700); err != nil {
		return nil, err
	}
	// NATS has one callout, so only one account can have its nodes admit tokens.
	first, err := datadir.EnsureFile(filepath.Join(dir, "first-account"), func() ([]byte, error) { return []byte(account), nil })
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	config := natsConfig{Reports: stream.ServerReports, Kick: fmt.Sprintf(kickSubject, "*"), Routes: routes}
	for _, entry := range entries {
		name := entry.Name()
		if _, err := os.Stat(filepath.Join(dir, name, string(api.Worker))); err != nil && name != account {
			continue // it is no account's folder
		}
		made, err := provisionAccount(dir, name, name == string(first))
		if err != nil {
			return nil, err
		}
		config.Accounts = append(config.Accounts, made)
	}
	if files, err = config.write(filepath.Join(dir, natsFolder)); err != nil {
		return nil, err
	}
	for _, role := range keyRoles() {
		files = append(files, keyFile(dir, account, role))
	}
	return files, nil
}

func keyRoles() []api.Role { return append(api.Roles(), api.Node) }

func keyFile(dir, account string, role api.Role) string {
	return filepath.Join(dir, account, string(role), string(role)+".creds")
}

type natsAccount struct {
	Name   string
	Users  []embedded.User
	Issuer string // if its nodes admit the holders of tokens
}

func provisionAccount(dir, name string, first bool) (account natsAccount, err error) {
	account.Name = name
	for _, role := range keyRoles() {
		model := datadir.Credentials{Role: role, Relayed: role == api.Admin}
		if role == api.Node && first {
			if model.Issuer, err = newIssuer(name); err != nil {
				return account, err
			}
		}
		path := keyFile(dir, name, role)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return account, err
		}
		key, err := datadir.EnsureCredentials(path, model)
		if err != nil {
			return account, err
		}
		account.Users = append(account.Users, keyHolder(key))
		if key.Issuer != nil {
			issuer, err := nkeys.FromSeed([]byte(key.Issuer.Seed))
			if err == nil {
				account.Issuer, err = issuer.PublicKey()
			}
			if err != nil {
				return account, err
			}
		}
	}
	return account, nil
}

func newIssuer(account string) (*datadir.Issuer, error) {
	key, err := nkeys.CreateAccount()
	if err != nil {
		return nil, err
	}
	seed, err := key.Seed()
	return &datadir.Issuer{Account: account, Seed: string(seed)}, err
}

// natsConfig fills provision.tmpl.
type natsConfig struct {
	Accounts      []natsAccount
	Reports, Kick string
	Routes        []string
	Password      string // of the routes
}

func (c natsConfig) write(dir string) (files []string, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	names := []string{"accounts.conf"}
	if len(c.Routes) > 0 {
		password, err := datadir.EnsureFile(filepath.Join(dir, "routes.key"), func() ([]byte, error) { return []byte(rand.Text()), nil })
		if err != nil {
			return nil, err
		}
		names, c.Password = append(names, "routes.conf"), string(password)
	}
	templates := template.Must(template.New("").Parse(natsTemplates))
	for _, name := range names {
		var text strings.Builder
		if err := templates.ExecuteTemplate(&text, name, c); err != nil {
			return nil, err
		}
		files = append(files, filepath.Join(dir, name))
		if err := renameio.WriteFile(filepath.Join(dir, name), []byte(text.String()), 0o600); err != nil {
			return nil, err
		}
	}
	return files, nil
}
