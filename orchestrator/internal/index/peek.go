package index

import (
	"errors"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/kraal/kraal/orchestrator/internal/core"
)

// Peek reads the index of a folder that has no server, and changes nothing. It
// calls look with the index, and returns the snapshot without its jobs. A server
// that starts meanwhile waits a second at most, so look must be brief.
func Peek(path string, look func(*Index) error) (snapshot core.Snapshot, err error) {
	err = guarded(func() (err error) {
		db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: time.Millisecond})
		if err != nil {
			return err
		}
		x := &Index{path: path}
		x.file.Store(&file{db: db, wedged: make(chan struct{})})
		defer func() { err = errors.Join(err, x.Close()) }()
		if snapshot, err = x.load(); err != nil {
			return err
		}
		return look(x)
	})
	return snapshot, err
}
