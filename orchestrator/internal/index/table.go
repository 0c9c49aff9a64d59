package index

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"
)

var errDamaged = errors.New("the index is damaged")

func damaged(cause any) error { return fmt.Errorf("%w: %v", errDamaged, cause) }

var errChain = damaged("blocks are missing or out of order")

// table is a sorted map that notices damage, which bbolt does not. A block that
// has changed fails its checksum, and one that has gone missing breaks the chain
// of their keys. The last block's is always lastKey, so that some block vouches
// for the absence of any key.
type table struct {
	bucket *bolt.Bucket
	pages  *pages
	near   block // the one that get read last
}

const lastKey = "\xff"

// seek moves c to the block that covers key.
func (t *table) seek(c *bolt.Cursor, key []byte) (block, error) {
	t.pages.reach(key)
	b, err := parseBlock(c.Seek(key))
	if err == nil && !b.covers(key) {
		err = errChain
	}
	return b, err
}

// get returns nil if there is no such key.
func (t *table) get(key []byte) (_ []byte, err error) {
	if !t.near.covers(key) {
		if t.near, err = t.seek(t.bucket.Cursor(), key); err != nil {
			return nil, err
		}
	}
	for e := range t.near.entries() {
		if bytes.Equal(e.key, key) {
			return e.value, nil
		}
	}
	return nil, nil
}

// visitor gets keys without their prefix. It ends a walk with false or an error.
type visitor func(key, value []byte) (more bool, err error)

// ascend visits the entries with a prefix, from the key prefix+from on.
func (t *table) ascend(prefix, from []byte, visit visitor) error {
	c, first := t.bucket.Cursor(), slices.Concat(prefix, from)
	b, err := t.seek(c, first)
	for err == nil {
		for e := range b.entries() {
			if bytes.Compare(e.key, first) < 0 {
				continue
			} else if !bytes.HasPrefix(e.key, prefix) {
				return nil
			} else if more, err := visit(e.key[len(prefix):], e.value); !more || err != nil {
				return err
			}
		}
		prev := b.key
		if !bytes.HasPrefix(prev, prefix) {
			return nil
		}
		t.pages.reach(prev)
		if b, err = parseBlock(c.Next()); err == nil && !bytes.Equal(b.prev, prev) {
			err = errChain
		}
	}
	return err
}

// descend is ascend downwards, from just before the key prefix+before.
func (t *table) descend(prefix, before []byte, visit visitor) error {
	c, end := t.bucket.Cursor(), slices.Concat(prefix, before)
	b, err := t.seek(c, end)
	for entries := []entry(nil); err == nil; entries = entries[:0] {
		for e := range b.entries() {
			if bytes.HasPrefix(e.key, prefix) && bytes.Compare(e.key, end) < 0 {
				entries = append(entries, e)
			}
		}
		for _, e := range slices.Backward(entries) {
			if more, err := visit(e.key[len(prefix):], e.value); !more || err != nil {
				return err
			}
		}
		want := b.prev
		if !bytes.HasPrefix(want, prefix) {
			return nil
		}
		t.pages.reach(b.key)
		if b, err = parseBlock(c.Prev()); err == nil && !bytes.Equal(b.key, want) {
			err = errChain
		}
	}
	return err
}

// change sets a key's value, or deletes the key.
type change struct {
	key, value []byte
	deleted    bool
}

// apply makes changes, of which those to one key must agree.
func (t *table) apply(changes []change) error {
	slices.SortFunc(changes, func(a, b change) int { return bytes.Compare(a.key, b.key) })
	changes = slices.CompactFunc(changes, func(a, b change) bool { return bytes.Equal(a.key, b.key) })
	t.near = block{}
	merged := make([]entry, 0, len(changes))
	for len(changes) > 0 {
		b, err := t.seek(t.bucket.Cursor(), changes[0].key)
		if err != nil {
			return err
		}
		merged = merged[:0]
		takeUpTo := func(key []byte) (changed bool) {
			for ; len(changes) > 0 && bytes.Compare(changes[0].key, key) <= 0; changes = changes[1:] {
				c := changes[0]
				if changed = bytes.Equal(c.key, key); !c.deleted {
					merged = append(merged, entry{c.key, c.value})
				}
			}
			return changed
		}
		for e := range b.entries() {
			if !takeUpTo(e.key) {
				merged = append(merged, e)
			}
		}
		takeUpTo(b.key)
		if err := t.replace(b, merged); err != nil {
			return err
		}
	}
	return nil
}

// replace puts as many blocks in b's place as entries need.
func (t *table) replace(b block, entries []entry) error {
	if len(entries) == 0 && string(b.key) != lastKey {
		next, err := t.seek(t.bucket.Cursor(), slices.Concat(b.key, []byte{0}))
		if err != nil {
			return err
		}
		t.pages.reach(b.key)
		return errors.Join(t.bucket.Delete(b.key), t.put(b.prev, next.key, slices.Collect(next.entries())))
	}
	prev, left := b.prev, len(entries)
	for part := range split(entries) {
		key := b.key
		if left -= len(part); left > 0 {
			key = part[len(part)-1].key
		}
		if err := t.put(prev, key, part); err != nil {
			return err
		}
		prev = key
	}
	return nil
}

func (t *table) put(prev, key []byte, entries []entry) error {
	t.pages.reach(key)
	return t.bucket.Put(key, encodeBlock(prev, key, entries))
}
