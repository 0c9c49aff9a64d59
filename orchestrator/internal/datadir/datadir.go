// Package datadir is the layout of a data folder, and how a client finds the
// server that owns one.
//
// Only jetstream/ and keys/ hold anything that cannot be made again.
package datadir

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/kraal/kraal/internal/problem"
)

// Dir is the absolute path of a data folder.
type Dir string

// Find returns the data folder at path, or else at $KRAAL_DATA, or else kraal in
// the user's XDG data folder. It need not exist.
func Find(path string) (Dir, error) {
	if path = cmp.Or(path, os.Getenv("KRAAL_DATA")); path == "" {
		base := os.Getenv("XDG_DATA_HOME")
		if !filepath.IsAbs(base) { // the XDG specification says to ignore a relative one
			home, err := os.UserHomeDir()
			if err != nil {
				return "", problem.New(problem.Invalid, "there is no default data folder: %v", err).WithHint("name one with --data")
			}
			base = filepath.Join(home, ".local", "share")
		}
		path = filepath.Join(base, "kraal")
	}
	path, err := filepath.Abs(path)
	return Dir(path), err
}

// Create makes the folder, for its owner alone, if it is missing.
func (d Dir) Create() error {
	if err := os.MkdirAll(d.Key(""), 0o700); err != nil {
		return problem.New(problem.Invalid, "cannot make the data folder: %v", err).WithHint("name another with --data")
	}
	return nil
}

func unusable(err error) error {
	return problem.New(problem.Invalid, "cannot use the data folder: %v", err).WithHint("name another with --data")
}

// HasLog reports whether an embedded server has run in the folder.
func (d Dir) HasLog() bool {
	_, err := os.Stat(d.path("jetstream"))
	return !errors.Is(err, fs.ErrNotExist) // whoever opens it reports any other fault
}

// CheckLog refuses a folder that holds no log. The key for seals is made after
// the log, so a folder with that key has lost one.
func (d Dir) CheckLog() error {
	if d.HasLog() {
		return nil
	}
	if _, err := os.Stat(d.Key(SealKey)); err == nil {
		return problem.New(problem.Damaged, "the log has been cut away: %s has its keys, but no jetstream folder", d).WithHint("put a backup back with `kraal restore`")
	}
	return problem.New(problem.NotFound, "%s holds no log", d).WithHint("name a data folder with --data")
}

// SealKey is the name of the key that signs seals.
const SealKey = "seal.key"

func (d Dir) path(elem ...string) string { return filepath.Join(string(d), filepath.Join(elem...)) }

// Settings is the operator's settings file.
func (d Dir) Settings() string { return d.path("kraal.yaml") }

// Key is the file of one key.
func (d Dir) Key(name string) string { return d.path("keys", name) }

// Index is the index's file.
func (d Dir) Index() string { return d.path("index.db") }

// Work holds the worker's caches and scratch folders.
func (d Dir) Work() string { return d.path("work") }

// Log is where an automatic server writes its diagnostics.
func (d Dir) Log() string { return d.path("server.log") }

// Lock is held by the server for as long as it runs.
func (d Dir) Lock() string { return d.path("server.lock") }

// StartLock is held by whoever is starting a server, until that is ready.
func (d Dir) StartLock() string { return d.path("start.lock") }

func (d Dir) announcement() string { return d.path("server.json") }

func (d Dir) shutdownNote() string { return d.path("server.shutdown") }

// NoteShutdown records that a person is stopping the server, until the next one
// that is not passive is announced.
func (d Dir) NoteShutdown() error { return os.WriteFile(d.shutdownNote(), nil, 0o600) }

// ForgetShutdown takes that note back.
func (d Dir) ForgetShutdown() error { return os.RemoveAll(d.shutdownNote()) }

// WasShutDown reports whether that note stands.
func (d Dir) WasShutDown() bool {
	_, err := os.Stat(d.shutdownNote())
	return err == nil
}

// Server describes the server that owns a data folder.
type Server struct {
	URL         string `json:"url"`
	PID         int    `json:"pid"`
	HTTP        string `json:"http,omitempty"`
	Certificate []byte `json:"certificate,omitempty"` // if it uses TLS
	// Clustered means that it is one of a cluster's nodes.
	Clustered bool `json:"clustered,omitempty"`
	// Automatic means that a command started it, and that it exits when idle.
	Automatic bool `json:"automatic"`
	// Passive means that it only reads, and that a command which needs more replaces it.
	Passive bool `json:"passive,omitempty"`
	// Environment is a digest of all that the server took from its surroundings.
	Environment string `json:"environment"`
	Sandbox     string `json:"sandbox"` // its mode, as it was set
}

// Announce tells clients that the holder of the lock is ready.
func (d Dir) Announce(s Server) error {
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	if !s.Passive {
		if err := d.ForgetShutdown(); err != nil {
			return err
		}
	}
	return renameio.WriteFile(d.announcement(), data, 0o600)
}

// Withdraw takes back an announcement, this server's or a dead one's.
func (d Dir) Withdraw() error {
	if err := os.Remove(d.announcement()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Server reports whether a server holds the folder's lock, and returns it if it
// is ready for clients, rather than starting or stopping.
func (d Dir) Server() (ready *Server, held bool, err error) {
	lock := flock.New(d.Lock(), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, unusable(err)
	} else if free {
		return nil, false, lock.Unlock()
	}
	data, err := os.ReadFile(d.announcement())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, true, nil
	} else if err == nil {
		err = json.Unmarshal(data, &ready)
	}
	return ready, true, err
}
