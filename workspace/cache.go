package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/events"
)

// How much a cache keeps of finished jobs' folders, for the next jobs.
const (
	maxIdleFolders = 64
	maxIdleBytes   = 1 << 30
)

// Owner is the account that scripts run as.
type Owner struct{ UID, GID int }

// Cache holds a worker's unpacked packages and its jobs' folders. It is safe
// for concurrent use.
//
// Nothing in it is synced, so nothing that an earlier process left is used:
// each Cache has a locked folder of its own, and deletes those of dead ones.
type Cache struct {
	store events.Store
	owner *Owner
	dir   string
	lock  *os.File // dir itself
	names atomic.Uint64
	swept sync.WaitGroup

	mu       sync.Mutex
	packages map[Pack]*unpacked
	parts    map[string]*unpacked // folders of packages, by path
	idle     []*site              // oldest first
	closed   bool
}

// unpacked is a package on disk. Its other fields are set once ready is closed.
type unpacked struct {
	ready chan struct{}
	dir   string
	tree  *Tree
	bytes int64
	err   error
}

// NewCache makes a cache below dir, which several may share. Jobs' folders are
// given to owner, unless that is nil.
func NewCache(dir string, store events.Store, owner *Owner) (*Cache, error) {
	c := &Cache{store: store, owner: owner, packages: map[Pack]*unpacked{}, parts: map[string]*unpacked{}}
	if err := c.settleIn(dir); err != nil {
		return nil, fmt.Errorf("make the workspace cache: %w", err)
	}
	return c, nil
}

func (c *Cache) settleIn(dir string) error {
	if err := os.MkdirAll(dir, 0o711); err != nil {
		return err
	}
	dir, err := realPath(dir)
	if err != nil {
		return err
	}
	// While dir is locked, no cache can be seen between its making and its locking.
	shared, err := lockDir(dir, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer shared.Close()

	others, err := shared.Readdirnames(0)
	if err != nil {
		return err
	}
	if c.dir, err = os.MkdirTemp(dir, "cache-"); err != nil {
		return err
	}
	// The owner of jobs' folders has to pass through both, whatever the umask.
	if err := errors.Join(os.Chmod(dir, 0o711), os.Chmod(c.dir, 0o711)); err != nil {
		return err
	}
	if c.lock, err = lockDir(c.dir, unix.LOCK_EX); err != nil {
		return err
	}
	c.swept.Go(func() {
		for _, name := range others {
			if isCache, _ := filepath.Match("cache-[0-9]*", name); isCache {
				sweep(filepath.Join(dir, name))
			}
		}
	})
	return nil
}

// sweep deletes the cache at dir if its process is gone. What it cannot delete
// is tried again at the next start.
func sweep(dir string) {
	if lock, err := lockDir(dir, unix.LOCK_EX|unix.LOCK_NB); err == nil {
		defer lock.Close()
		_ = removeAll(unix.AT_FDCWD, dir)
	}
}

func lockDir(dir string, how int) (*os.File, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := retry(func() error { return unix.Flock(int(f.Fd()), how) }); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// newPath names a folder that does not exist yet. No path is used twice.
func (c *Cache) newPath(prefix string) string {
	return filepath.Join(c.dir, prefix+strconv.FormatUint(c.names.Add(1), 10))
}

// Package returns a folder that holds p and that everyone may read. It is
// unpacked once, and stays unchanged until the cache is closed.
func (c *Cache) Package(ctx context.Context, p Pack) (dir string, err error) {
	u, err := c.unpacked(ctx, p)
	if err != nil {
		return "", err
	}
	return u.dir, nil
}

func (c *Cache) unpacked(ctx context.Context, p Pack) (*unpacked, error) {
	for {
		c.mu.Lock()
		u, begun := c.packages[p]
		if !begun {
			u = &unpacked{ready: make(chan struct{}), dir: c.newPath("package-")}
			c.packages[p] = u
		}
		c.mu.Unlock()

		if !begun {
			if u.err = c.unpack(ctx, p, u); u.err != nil {
				u.err = errors.Join(u.err, removeAll(unix.AT_FDCWD, u.dir))
				c.mu.Lock()
				delete(c.packages, p)
				c.mu.Unlock()
			}
			close(u.ready)
			return u, u.err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-u.ready:
		}
		// Another's failure may be only that its job was stopped, so try anew.
		if u.err == nil {
			return u, nil
		}
	}
}

func (c *Cache) unpack(ctx context.Context, p Pack, u *unpacked) (err error) {
	if u.tree, err = Load(ctx, c.store, p); err != nil {
		return err
	}
	readable := make(index, len(u.tree.items))
	for name, it := range u.tree.items {
		it.Mode = plainMode(it.Kind, it.Mode)
		readable[name] = it
		u.bytes += it.Size
	}
	if err := os.Mkdir(u.dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(u.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	w := writer{root: root}
	return errors.Join(w.write(ctx, u.tree, readable), root.Chmod(".", 0o755))
}

// takeIdle returns the folder that agent last left on template, or nil.
func (c *Cache) takeIdle(agent string, template *unpacked) *site {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, s := range slices.Backward(c.idle) {
		if s.agent == agent && s.template == template {
			c.idle = slices.Delete(c.idle, i, i+1)
			return s
		}
	}
	return nil
}

// keepIdle keeps s for a later job, and deletes the oldest folders past the limits.
func (c *Cache) keepIdle(s *site) error {
	c.mu.Lock()
	c.idle = append(c.idle, s)
	var bytes int64
	for _, s := range c.idle {
		bytes += s.template.bytes
	}
	var surplus []*site
	for len(c.idle) > 0 && (c.closed || len(c.idle) > maxIdleFolders || bytes > maxIdleBytes) {
		surplus = append(surplus, c.idle[0])
		bytes -= c.idle[0].template.bytes
		c.idle = slices.Delete(c.idle, 0, 1)
	}
	c.mu.Unlock()

	var err error
	for _, s := range surplus {
		err = errors.Join(err, s.delete())
	}
	return err
}

// Close deletes all that the cache holds. Close its folders first.
func (c *Cache) Close() error {
	c.mu.Lock()
	idle, closed := c.idle, c.closed
	c.idle, c.closed = nil, true
	c.mu.Unlock()
	if closed {
		return nil
	}

	c.swept.Wait()
	var err error
	for _, s := range idle {
		err = errors.Join(err, s.delete())
	}
	return errors.Join(err, removeAll(unix.AT_FDCWD, c.dir), c.lock.Close())
}
