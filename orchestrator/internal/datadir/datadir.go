// Package datadir is the layout of a data folder, and how a client finds the
// server that owns one.
//
// Only jetstream/ and keys/ hold anything that cannot be made again.
package datadir

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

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
