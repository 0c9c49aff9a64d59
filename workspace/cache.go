package workspace

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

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
	dir   *TempDir
	names atomic.Uint64

	mu       sync.Mutex
	packages map[Pack]*unpacked
	parts    map[string]*unpacked // folders of packages, by path
	unused   []*unpacked          // oldest first
	idle     []*site              // oldest first
	closed   bool
}

// NewCache makes a cache below dir, which several may share. Jobs' folders are
// given to owner, unless that is nil.
func NewCache(dir string, store events.Store, owner *Owner) (*Cache, error) {
	own, err := NewTempDir(dir, "cache-")
	if err != nil {
		return nil, fmt.Errorf("make the workspace cache: %w", err)
	}
	return &Cache{store: store, owner: owner, dir: own, packages: map[Pack]*unpacked{}, parts: map[string]*unpacked{}}, nil
}

// newPath names a folder that does not exist yet. No path is used twice.
func (c *Cache) newPath(prefix string) string {
	return filepath.Join(c.dir.path, prefix+strconv.FormatUint(c.names.Add(1), 10))
}

// takeIdle returns the folder that agent last left on template, if it is intact, or nil.
func (c *Cache) takeIdle(agent string, template *unpacked) *site {
	s := c.removeIdle(agent, template)
	if s != nil && !s.intact() {
		_ = s.delete() // what is left of it goes with the cache
		return nil
	}
	return s
}

func (c *Cache) removeIdle(agent string, template *unpacked) *site {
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
	c.idle, s.idleSince = append(c.idle, s), time.Now()
	var bytes int64
	for _, s := range c.idle {
		bytes += s.weight
	}
	var surplus []*site
	for len(c.idle) > 0 && (c.closed || len(c.idle) > maxIdleFolders || bytes > maxIdleBytes) {
		surplus = append(surplus, c.idle[0])
		bytes -= c.idle[0].weight
		c.idle = slices.Delete(c.idle, 0, 1)
	}
	c.mu.Unlock()

	var err error
	for _, s := range surplus {
		err = errors.Join(err, s.delete())
	}
	return err
}

// Close deletes what the cache holds, as [TempDir.Close] does. Close its folders first.
func (c *Cache) Close() error {
	c.mu.Lock()
	idle, closed := c.idle, c.closed
	c.idle, c.closed = nil, true
	c.mu.Unlock()
	if closed {
		return nil
	}

	var err error
	for _, s := range idle {
		err = errors.Join(err, s.root.Close())
	}
	return errors.Join(err, c.dir.Close())
}
