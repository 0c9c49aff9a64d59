package cli

import (
	"cmp"
	"os"
	"sync/atomic"

	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
	"github.com/kraal/kraal/orchestrator/node"
)

// connect returns the invocation's client, starting a server if there is none.
func (a *app) connect() (_ *orchestrator.Client, err error) {
	if a.client != nil {
		return a.client, nil
	}
	options, err := a.options()
	if err != nil {
		return nil, err
	}
	var connected atomic.Bool
	defer connected.Store(true)
	options.Start = func() error { return a.startServer(connected.Load()) }
	if err := a.replacePassive(); err != nil {
		return nil, err
	}
	a.client, err = orchestrator.Connect(options)
	return a.client, err
}

// options returns the server and the credentials that the invocation names.
func (a *app) options() (options orchestrator.Options, err error) {
	options = orchestrator.Options{Data: a.data, Server: a.server, Creds: a.creds, Role: a.role}
	if a.creds == "" {
		options.Token = os.Getenv(tokenVariable)
	}
	options.TLS, err = datadir.Authority(a.ca)
	return options, err
}

const tokenVariable = "KRAAL_TOKEN"

// tokenAgent returns the agent whose token was given, or "". Connecting reports a bad one.
func (a *app) tokenAgent() string {
	creds, _ := datadir.TokenCredentials(os.Getenv(tokenVariable))
	if a.creds != "" {
		creds, _ = datadir.ReadCredentials(a.creds)
	}
	if creds.Role != api.Agent {
		return ""
	}
	return creds.Name
}

// settings returns the data folder, and its settings under this invocation's flags.
func (a *app) settings() (datadir.Dir, node.Settings, error) {
	dir, err := datadir.Find(a.data)
	if err != nil {
		return "", node.Settings{}, err
	}
	settings, err := node.ReadSettings(string(dir))
	settings.Sandbox = cmp.Or(a.sandbox, settings.Sandbox)
	return dir, settings, err
}

// viewer is the agent whose library a command shows.
func (a *app) viewer() string { return cmp.Or(a.agent, a.tokenAgent(), api.DefaultAgent) }
