package index

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"iter"

	bolt "go.etcd.io/bbolt"
)

// blockSize is where a block is cut. Most of what a key costs in bbolt does not
// depend on its value's size, and two such blocks fill four pages.
const blockSize = 8000

// entry is a key and its value. One that was read is valid until its transaction ends.
type entry struct{ key, value []byte }

func (e entry) size() int { return len(e.key) + len(e.value) + 3 }

// block holds the entries whose keys are above prev, the key of the block
// before, and no greater than its own.
//
// It is stored as a checksum, then prev, then each entry's key and value, all but
// the checksum after their lengths.
type block struct{ prev, key, body []byte }

func (b block) covers(key []byte) bool {
	return bytes.Compare(b.prev, key) < 0 && bytes.Compare(key, b.key) <= 0
}

func (b block) entries() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for rest := b.body; len(rest) > 0; {
			var e entry
			e.key, rest = cutField(rest)
			if e.value, rest = cutField(rest); !yield(e) {
				return
			}
		}
	}
}

func encodeBlock(prev, key []byte, entries []entry) []byte {
	data := appendField(make([]byte, crc32.Size, crc32.Size+len(prev)+sizeOf(entries)+binary.MaxVarintLen32), prev)
	for _, e := range entries {
		data = appendField(appendField(data, e.key), e.value)
	}
	binary.BigEndian.PutUint32(data, checksum(key, data[crc32.Size:]))
	return data
}

func parseBlock(key, data []byte) (block, error) {
	if len(key) > bolt.MaxKeySize || len(data) < crc32.Size || binary.BigEndian.Uint32(data) != checksum(key, data[crc32.Size:]) {
		return block{}, damaged("a block is missing or fails its checksum")
	}
	prev, body := cutField(data[crc32.Size:])
	return block{prev, key, body}, nil
}

func checksum(key, data []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, data)
}

func appendField(data, field []byte) []byte {
	return append(binary.AppendUvarint(data, uint64(len(field))), field...)
}

func cutField(data []byte) (field, rest []byte) {
	size, n := binary.Uvarint(data)
	return data[n:][:size:size], data[n:][size:]
}

func sizeOf(entries []entry) (size int) {
	for _, e := range entries {
		size += e.size()
	}
	return size
}

// split yields entries a block's worth at a time. It leaves no remainder of
// under half a block, or each key that came to a full one would cut off another.
func split(entries []entry) iter.Seq[[]entry] {
	return func(yield func([]entry) bool) {
		start, size, left := 0, 0, sizeOf(entries)
		for i, e := range entries {
			if size > 0 && size+e.size() > blockSize && left >= blockSize/2 {
				if !yield(entries[start:i]) {
					return
				}
				start, size = i, 0
			}
			size, left = size+e.size(), left-e.size()
		}
		yield(entries[start:])
	}
}
