package datadir

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/kraal/kraal/internal/problem"
)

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

// Take makes the caller the folder's only server, and withdraws a dead one's announcement.
func (d Dir) Take(ctx context.Context) (release func() error, err error) {
	const patience = 2 * time.Second // for a probe of the lock, or a server's last moments
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	lock := flock.New(d.Lock())
	if _, err := lock.TryLockContext(waiting, 5*time.Millisecond); waiting.Err() != nil && !lock.Locked() {
		return nil, problem.New(problem.Conflict, "another server is running on %s", d).WithHint("use that one, or stop it with `kraal shutdown`")
	} else if err != nil {
		return nil, unusable(err)
	}
	if err := d.Withdraw(); err != nil {
		_ = lock.Unlock()
		return nil, err
	}
	return lock.Unlock, nil
}
