package index

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	bolt "go.etcd.io/bbolt"
)

var errDamaged = errors.New("the index is damaged")

func damaged(cause any) error { return fmt.Errorf("%w: %v", errDamaged, cause) }

// table is a sorted map that notices damage, which bbolt does not. Each entry
// has a checksum and names the key before its own, so an entry that has changed
// fails its checksum, and one that has gone missing breaks the chain. The last
// entry is always lastKey, so that some entry vouches for the absence of any key.
type table struct {
	bucket *bolt.Bucket
	pages  *pages
}

const lastKey = "\xff"

// entry is valid until its transaction ends.
type entry struct{ prev, key, value []byte }

// stored returns the checksum, the length of what prev shares with key, the
// length of the rest of prev, that rest, and the value.
func (e entry) stored() []byte {
	shared := 0
	for shared < min(len(e.prev), len(e.key)) && e.prev[shared] == e.key[shared] {
		shared++
	}
	rest := e.prev[shared:]
	data := make([]byte, crc32.Size, crc32.Size+2*binary.MaxVarintLen16+len(rest)+len(e.value))
	data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(shared)), uint64(len(rest)))
	data = append(append(data, rest...), e.value...)
	binary.BigEndian.PutUint32(data, checksum(e.key, data[crc32.Size:]))
	return data
}

func parseEntry(key, data []byte) (entry, error) {
	if len(key) > bolt.MaxKeySize || len(data) < crc32.Size || binary.BigEndian.Uint32(data) != checksum(key, data[crc32.Size:]) {
		return entry{}, damaged("an entry is missing or fails its checksum")
	}
	data = data[crc32.Size:]
	shared, n := binary.Uvarint(data)
	rest, m := binary.Uvarint(data[n:])
	data = data[n+m:]
	return entry{slices.Concat(key[:shared], data[:rest]), key, data[rest:]}, nil
}

func checksum(key, data []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, data)
}

var errChain = damaged("entries are missing or out of order")

// seek moves c to the first entry at or after key.
func (t table) seek(c *bolt.Cursor, key []byte) (entry, error) {
	t.pages.reach(key)
	e, err := parseEntry(c.Seek(key))
	if err == nil && (bytes.Compare(e.prev, key) >= 0 || bytes.Compare(key, e.key) > 0) {
		err = errChain
	}
	return e, err
}

// get returns nil if there is no such key.
func (t table) get(key []byte) ([]byte, error) {
	e, err := t.seek(t.bucket.Cursor(), key)
	if err != nil || !bytes.Equal(e.key, key) {
		return nil, err
	}
	return e.value, nil
}

// ascend visits the entries with a prefix, from the key prefix+from on, until
// visit returns false or an error. It gives keys without the prefix.
func (t table) ascend(prefix, from []byte, visit func(key, value []byte) (bool, error)) error {
	c := t.bucket.Cursor()
	e, err := t.seek(c, slices.Concat(prefix, from))
	for err == nil && bytes.HasPrefix(e.key, prefix) {
		if more, err := visit(e.key[len(prefix):], e.value); !more || err != nil {
			return err
		}
		prev := e.key
		t.pages.reach(prev)
		if e, err = parseEntry(c.Next()); err == nil && !bytes.Equal(e.prev, prev) {
			err = errChain
		}
	}
	return err
}

// descend is ascend downwards, from just before the key prefix+before.
func (t table) descend(prefix, before []byte, visit func(key, value []byte) (bool, error)) error {
	c := t.bucket.Cursor()
	e, err := t.seek(c, slices.Concat(prefix, before))
	for more := true; more && err == nil && bytes.HasPrefix(e.prev, prefix); {
		want := e.prev
		t.pages.reach(e.key)
		if e, err = parseEntry(c.Prev()); err == nil && !bytes.Equal(e.key, want) {
			err = errChain
		} else if err == nil {
			more, err = visit(e.key[len(prefix):], e.value)
		}
	}
	return err
}

// change sets a key's value, or deletes the key.
type change struct {
	key, value []byte
	deleted    bool
}

// apply makes changes, of which those to one key must agree. It sorts them,
// since bbolt splits a page only at commit, so that keys out of order cost
// quadratic time; and a run of new keys then needs only one look at what follows.
func (t table) apply(changes []change) (err error) {
	slices.SortFunc(changes, func(a, b change) int { return bytes.Compare(a.key, b.key) })
	changes = slices.CompactFunc(changes, func(a, b change) bool { return bytes.Equal(a.key, b.key) })
	t.bucket.FillPercent = 0.9
	var next entry // the first at or after the change, with amendments not yet stored
	for _, c := range changes {
		if bytes.Compare(c.key, next.key) > 0 {
			if err = t.put(next); err == nil {
				next, err = t.seek(t.bucket.Cursor(), c.key)
			}
		}
		switch found := bytes.Equal(c.key, next.key); {
		case err != nil:
		case found && c.deleted:
			next, err = t.remove(next)
		case found:
			next.value = c.value
		case !c.deleted:
			err = t.put(entry{next.prev, c.key, c.value})
			next.prev = c.key
		}
		if err != nil {
			return err
		}
	}
	return t.put(next)
}

// put does nothing with the zero entry.
func (t table) put(e entry) error {
	if e.key == nil {
		return nil
	}
	t.pages.reach(e.key)
	return t.bucket.Put(e.key, e.stored())
}

// remove deletes e and returns the next entry, amended but not yet stored.
func (t table) remove(e entry) (entry, error) {
	next, err := t.seek(t.bucket.Cursor(), slices.Concat(e.key, []byte{0}))
	if err != nil {
		return next, err
	}
	next.prev = e.prev
	return next, t.bucket.Delete(e.key)
}
