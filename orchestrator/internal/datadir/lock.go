package datadir

import (
	"context"
	"time"

	"github.com/gofrs/flock"

	"github.com/kraal/kraal/internal/problem"
)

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
