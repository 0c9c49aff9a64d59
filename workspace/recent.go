package workspace

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kraal/kraal/events"
)

// Which trees Recent keeps.
const (
	minRecentManifests = 16 << 10 // bytes; fewer are read about as fast as a file
	maxRecentEntries   = 200_000  // in all, unless the last tree alone has more
	recentFor          = 15 * time.Second
)

// Recent keeps large trees for a short while, so that reading each of a job's
// files in turn does not read the list of them all each time. It holds no file's
// content. The zero value is ready, for one store and for concurrent use.
type Recent struct {
	mu    sync.Mutex
	trees []*Tree // oldest first
}

// Load is [Load], unless it has that chain's tree already.
func (r *Recent) Load(ctx context.Context, store events.Store, chain ...Pack) (*Tree, error) {
	var manifests int64
	for _, p := range chain {
		manifests += p.Manifest
	}
	if manifests < minRecentManifests {
		return Load(ctx, store, chain...)
	}
	if tree := r.find(chain); tree != nil {
		return tree, nil
	}
	tree, err := Load(ctx, store, chain...)
	if err == nil {
		r.keep(tree)
	}
	return tree, err
}

func (r *Recent) find(chain []Pack) *Tree {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, tree := range slices.Backward(r.trees) {
		if slices.Equal(tree.chain, chain) {
			return tree
		}
	}
	return nil
}

func (r *Recent) keep(tree *Tree) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entries := len(tree.items)
	for i, older := range slices.Backward(r.trees) {
		if entries += len(older.items); entries > maxRecentEntries {
			r.trees = slices.Delete(r.trees, 0, i+1)
			break
		}
	}
	r.trees = append(r.trees, tree)
	chain := tree.chain // the timer must not hold a tree that has been pushed out
	time.AfterFunc(recentFor, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.trees = slices.DeleteFunc(r.trees, func(t *Tree) bool { return slices.Equal(t.chain, chain) })
	})
}
