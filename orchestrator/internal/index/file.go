package index

import (
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
)

// file is a table on disk. bbolt trusts its pages, and faults or panics on a
// damaged one: a file turns that into errDamaged.
type file struct {
	db        *bolt.DB
	committed atomic.Int64 // the latest transaction

	// If bbolt panics as a transaction begins, it keeps a lock that every other
	// needs in order to begin or end. The file is then wedged.
	gate   sync.Mutex
	wedged chan struct{}
}

const (
	bucketName = "table"
	// addressSpace is mapped at once, since a writer that needs more must wait
	// for all readers.
	addressSpace = 1 << 30
	growth       = 4 << 20
)

func openFile(path string, durable bool) (f *file, err error) {
	err = guarded(func() error {
		db, err := bolt.Open(path, 0o600, &bolt.Options{
			Timeout: time.Second, FreelistType: bolt.FreelistMapType, InitialMmapSize: addressSpace, NoSync: !durable, NoGrowSync: !durable,
		})
		if err != nil {
			return err
		}
		db.AllocSize = growth
		f = &file{db: db, wedged: make(chan struct{})}
		return f.create()
	})
	if err != nil && f != nil {
		f.abandon()
	}
	return f, err
}

// create makes the table in a file that has never been written.
func (f *file) create() error {
	const unwritten = 1 // bbolt's own two meta pages are transactions 0 and 1
	tx, err := f.db.Begin(false)
	if err != nil {
		return err
	}
	f.committed.Store(int64(tx.ID()))
	if err := tx.Rollback(); err != nil || f.committed.Load() > unwritten {
		return err
	}
	f.committed.Add(1)
	return f.db.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucket([]byte(bucketName))
		if err != nil {
			return err
		}
		return bucket.Put([]byte(lastKey), encodeBlock(nil, []byte(lastKey), nil))
	})
}

func guarded(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(cause)
		}
	}()
	return do()
}

func (f *file) view(read func(*table) error) error { return f.transact(false, read) }

// update must not be called again before it has returned.
func (f *file) update(write func(*table) error) error {
	done := make(chan error, 1)
	go func() { done <- f.transact(true, write) }()
	select {
	case err := <-done:
		return err
	case <-f.wedged:
		return errWedged
	}
}

var errWedged = damaged("its first pages are unreadable")

func (f *file) transact(writable bool, do func(*table) error) error {
	return guarded(func() error {
		least := f.committed.Load()
		var tx *bolt.Tx
		if err := f.gated(func() (err error) { tx, err = f.db.Begin(writable); return err }); err != nil {
			return damaged(err)
		}
		defer func() {
			// Not behind the gate, whose holder may be waiting for this very end.
			if !f.isWedged() {
				_ = tx.Rollback() // which after a commit only says so
			}
		}()
		pages := pagesOf(tx)
		id, bucket := int64(tx.ID()), tx.Bucket([]byte(bucketName))
		if writable {
			least++
		}
		// bbolt falls back on the state before if the latest's meta page is bad.
		if id < least || bucket == nil {
			return damaged("its latest write is lost")
		}
		pages.enter(bucket)
		if err := do(&table{bucket: bucket, pages: pages}); err != nil || !writable {
			return err
		}
		err := tx.Commit()
		if err == nil {
			f.committed.Store(id)
		}
		return err
	})
}

func (f *file) isWedged() bool {
	select {
	case <-f.wedged:
		return true
	default:
		return false
	}
}

// gated begins a transaction, unless the file is wedged.
func (f *file) gated(do func() error) error {
	f.gate.Lock()
	defer f.gate.Unlock()
	if f.isWedged() {
		return errWedged
	}
	var err error
	if guarded(func() error { err = do(); return nil }) != nil {
		close(f.wedged)
		return errWedged
	}
	return err
}

// abandon closes a damaged file once its transactions have ended, if they ever do.
func (f *file) abandon() {
	go func() { _ = guarded(f.db.Close) }()
}
