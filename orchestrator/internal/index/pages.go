package index

import (
	"bytes"
	"encoding/binary"
	"sort"
	"unsafe"

	bolt "go.etcd.io/bbolt"
)

// The layout of bbolt's file, version 2. A page begins with its number, flags, a
// count of elements and a count of the further pages that it takes. A branch's
// element has its key's offset and size and a page number; a leaf's has flags,
// its key's offset and size, and its value's size.
const (
	flagsAt, countAt, overflowAt = 8, 10, 12
	headerSize, elementSize      = 16, 16
	branchFlag                   = 1
	freelistAt                   = 48 // in a meta page
	maxDepth                     = 32
)

// pages looks at each page before bbolt does, for the faults on which bbolt would
// run out of stack or memory, which nothing can recover from: a branch that leads
// back to itself, and a page or an element that claims to be vast. Like bbolt, it
// panics at damage, and so must be used under guarded.
type pages struct {
	file     []byte // as last committed
	size     uint64 // of a page
	root     uint64
	writable bool
	from, to []byte // the keys of the leaf that was reached last; nil is no bound
	reached  bool
}

// pagesOf checks the pages that every transaction uses, and stands at the root of buckets.
func pagesOf(tx *bolt.Tx) *pages {
	info := tx.DB().Info()
	p := &pages{
		file: unsafe.Slice((*byte)(unsafe.Add(nil, info.Data)), tx.Size()), size: uint64(info.PageSize),
		root: uint64(tx.Cursor().Bucket().Root()), writable: tx.Writable(),
	}
	if p.writable { // its commit frees the free list's page
		meta := p.file[uint64(tx.ID()-1)%2*p.size:]
		p.page(binary.NativeEndian.Uint64(meta[freelistAt:]))
	}
	p.reach([]byte(bucketName))
	return p
}

// enter moves to a bucket's tree.
func (p *pages) enter(b *bolt.Bucket) { p.root, p.reached = uint64(b.Root()), false }

// reach checks the way to key's leaf, and to the pages on either side, to which a
// cursor steps and with which a commit merges.
func (p *pages) reach(key []byte) {
	inline := p.root == 0
	if inline || p.reached && bytes.Compare(p.from, key) <= 0 && (p.to == nil || bytes.Compare(key, p.to) < 0) {
		return
	}
	p.from, p.to, p.reached = nil, nil, true
	p.descend(p.root, key, 0, true)
}

func (p *pages) descend(number uint64, key []byte, depth int, direct bool) {
	if depth > maxDepth {
		panic("a branch leads back to itself")
	}
	page := p.page(number)
	count, branch := int(binary.NativeEndian.Uint16(page[countAt:])), page[flagsAt]|page[flagsAt+1] == branchFlag
	for i := 0; p.writable && i < count; i++ { // a commit copies them all
		keyOf(page, i, branch)
	}
	if !branch {
		return
	}
	child := func(i int) uint64 { return binary.NativeEndian.Uint64(page[headerSize+i*elementSize+8:]) }
	i := sort.Search(count, func(i int) bool { return bytes.Compare(keyOf(page, i, true), key) >= 0 })
	if i > 0 && (i == count || !bytes.Equal(keyOf(page, i, true), key)) {
		i--
	}
	if direct && i > 0 {
		p.from = keyOf(page, i, true)
		p.descend(child(i-1), key, depth+1, false)
	}
	if direct && i+1 < count {
		p.to = keyOf(page, i+1, true)
		p.descend(child(i+1), key, depth+1, false)
	}
	p.descend(child(i), key, depth+1, direct)
}

// page returns a page with its overflow, all of which must lie in the file.
func (p *pages) page(number uint64) []byte {
	page := p.file[number*p.size:]
	end := (1 + uint64(binary.NativeEndian.Uint32(page[overflowAt:]))) * p.size
	return page[:end:end]
}

// keyOf returns an element's key. It and the value must lie in the page.
func keyOf(page []byte, i int, branch bool) []byte {
	element := page[headerSize+i*elementSize:]
	field := func(n int) uint64 { return uint64(binary.NativeEndian.Uint32(element[4*n:])) }
	if branch {
		return element[field(0):][:field(1)]
	}
	return element[field(1):][:field(2)+field(3)][:field(2)]
}
