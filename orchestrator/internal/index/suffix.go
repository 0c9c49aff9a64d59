package index

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// The end of an id is random, so one key for each would dirty a page for each
// job. Instead new ids gather in the recent range, a value for each write. Once
// there are segmentSize of them they become a segment: a value for each ending of
// cellDigits, under the segment's number and those digits, the last first. A
// search reads the recent ids, and one value of each segment.
const (
	segmentSize = 1 << 14
	cellDigits  = 3
	// A listing is an id, and a hash of the job's agent.
	listingSize = idSize + crc32.Size
)

// suffixes is how many ids are recent, and how many segments there are.
type suffixes struct {
	Recent   uint32 `json:"recent"`
	Segments uint32 `json:"segments"`
}

func agentHash(agent string) []byte {
	return binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE([]byte(agent)))
}

func cellKey(segment uint32, suffix string) []byte {
	digits := []byte(suffix[max(0, len(suffix)-cellDigits):])
	slices.Reverse(digits)
	return append(binary.BigEndian.AppendUint32([]byte{suffixRange}, segment), digits...)
}

// add returns the changes that add listings, and counts them in s.
func (s *suffixes) add(t *table, listings []byte) (changes []change, err error) {
	if len(listings) == 0 {
		return nil, nil
	}
	if s.Recent += uint32(len(listings) / listingSize); s.Recent < segmentSize {
		return []change{{key: binary.BigEndian.AppendUint32([]byte{recentRange}, s.Recent), value: listings}}, nil
	}
	err = t.ascend([]byte{recentRange}, nil, func(key, value []byte) (bool, error) {
		listings = append(listings, value...)
		changes = append(changes, change{key: append([]byte{recentRange}, key...), deleted: true})
		return true, nil
	})
	cells := map[uint16][]byte{}
	for listing := range slices.Chunk(listings, listingSize) {
		ending := binary.BigEndian.Uint16(listing[idSize-2:]) % (1 << (4 * cellDigits))
		cells[ending] = append(cells[ending], listing...)
	}
	for _, cell := range cells {
		changes = append(changes, change{key: cellKey(s.Segments, hex.EncodeToString(cell[:idSize])), value: cell})
	}
	*s = suffixes{Segments: s.Segments + 1}
	return changes, err
}

// Suffixed returns up to limit ids that end in suffix, of one agent's jobs or,
// for "", of all.
func (x *Index) Suffixed(agent, suffix string, limit int) ([]string, error) {
	digits, owner := strings.ReplaceAll(suffix, "-", ""), agentHash(agent)
	tail, _ := hex.DecodeString(digits[len(digits)%2:]) // a quick first test; the text decides
	return read(x, func(t *table) (ids []string, err error) {
		search := func(_, listings []byte) (bool, error) {
			for listing := range slices.Chunk(listings, listingSize) {
				id := listing[:idSize]
				if !bytes.HasSuffix(id, tail) || agent != "" && !bytes.Equal(listing[idSize:], owner) || !strings.HasSuffix(uuid.UUID(id).String(), suffix) {
					continue
				}
				job, err := t.record(id)
				if err != nil {
					return false, err
				} else if agent != "" && job.Agent != agent {
					continue
				}
				if ids = append(ids, job.ID); len(ids) == limit {
					return false, nil
				}
			}
			return true, nil
		}
		at, err := t.place()
		if err == nil {
			err = t.ascend([]byte{recentRange}, nil, search)
		}
		for segment := uint32(0); segment < at.Segments && err == nil && len(ids) < limit; segment++ {
			err = t.ascend(cellKey(segment, suffix), nil, search)
		}
		return ids, err
	})
}
