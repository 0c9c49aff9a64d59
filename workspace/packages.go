package workspace

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// How much a cache keeps of the packages that nothing uses.
const (
	maxUnusedPackages = 256
	maxUnusedBytes    = 1 << 30
)

// unpacked is a package on disk, or a folder of one.
type unpacked struct {
	pack  Pack
	dir   string
	whole *unpacked // the package: itself, unless it is a folder of one
	users int       // of the package, under Cache.mu

	ready chan struct{} // closed once the fields below are set
	tree  *Tree
	bytes int64
	err   error

	stamps  map[string]stamp
	checked atomic.Pointer[time.Time]
}

// Package returns a folder that holds p and that everyone may read. It is
// unpacked once, and stays unchanged until ctx ends.
func (c *Cache) Package(ctx context.Context, p Pack) (dir string, err error) {
	u, err := c.unpacked(ctx, p)
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { c.release(u) })
	return u.dir, nil
}

// unpacked puts p on disk. Unless it fails, the caller must release the result.
func (c *Cache) unpacked(ctx context.Context, p Pack) (*unpacked, error) {
	for {
		c.mu.Lock()
		u, begun := c.packages[p]
		if !begun {
			u = &unpacked{pack: p, dir: c.newPath("package-"), ready: make(chan struct{})}
			u.whole, c.packages[p] = u, u
		}
		c.hold(u)
		c.mu.Unlock()

		if !begun {
			c.evict()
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
			c.release(u)
			return nil, ctx.Err()
		case <-u.ready:
		}
		// Another's failure may be only that its job was stopped, so try anew.
		if u.err == nil && u.intact() {
			return u, nil
		} else if u.err == nil {
			c.mu.Lock()
			c.forget(u)
			c.mu.Unlock()
			c.release(u)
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
	if err := cmp.Or(c.remake(), os.Mkdir(u.dir, 0o755)); err != nil {
		return err
	}
	root, err := os.OpenRoot(u.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	w := writer{root: root}
	if err := errors.Join(w.write(ctx, u.tree, readable), root.Chmod(".", 0o755)); err != nil {
		return err
	}
	return u.record()
}

// forget keeps u from being used again. The caller has c.mu.
func (c *Cache) forget(u *unpacked) {
	if c.packages[u.pack] == u {
		delete(c.packages, u.pack)
	}
	maps.DeleteFunc(c.parts, func(_ string, part *unpacked) bool { return part.whole == u })
}

// hold keeps u on disk until a matching release. The caller has c.mu.
func (c *Cache) hold(u *unpacked) {
	if u.whole.users++; u.whole.users == 1 {
		c.unused = slices.DeleteFunc(c.unused, func(other *unpacked) bool { return other == u.whole })
	}
}

func (c *Cache) release(u *unpacked) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if u.whole.users--; u.whole.users == 0 {
		c.unused = append(c.unused, u.whole)
	}
}

// evict deletes the packages that have gone unused longest, down to the limits.
// What it cannot delete goes with the cache.
func (c *Cache) evict() {
	c.mu.Lock()
	var bytes int64
	for _, u := range c.unused {
		bytes += u.bytes
	}
	var surplus []*unpacked
	for len(c.unused) > maxUnusedPackages || bytes > maxUnusedBytes {
		u := c.unused[0]
		surplus, bytes, c.unused = append(surplus, u), bytes-u.bytes, slices.Delete(c.unused, 0, 1)
		c.forget(u)
	}
	c.mu.Unlock()

	for _, u := range surplus {
		_ = removeAll(unix.AT_FDCWD, u.dir)
	}
}
