package index

import (
	"bytes"
	"slices"
	"sort"

	"github.com/google/uuid"

	"github.com/kraal/kraal/orchestrator/api"
)

// recordEffort is how many keys cost as much to read as one record.
const recordEffort = 100

// Intersect is Walk for the jobs that have all of some tags. It reads the records
// of no others, and skips the stretches in which any tag has no job.
//
// Unless effort is zero, it gives up after about that many keys. It then returns
// an id, not always a job's, from before which another call can go on.
func (x *Index) Intersect(tags []Tag, before string, effort int, visit func(*api.Record) bool) (reached string, err error) {
	var lists []*idList
	for _, tag := range tags {
		lists = append(lists, &idList{prefix: scoped(tagRange, tag, nil)})
	}
	if len(tags) == 0 {
		lists = []*idList{{prefix: jobKey(nil)}}
	}
	end, spent := binaryID(before), 0 // every match that is left is below end
	if end == nil {
		end = bytes.Repeat([]byte{0xff}, idSize+1)
	}
	for effort == 0 || spent < effort {
		var least, most []byte
		for _, list := range lists {
			read, err := list.skipTo(x, end)
			if spent += read; err != nil || len(list.ids) == 0 {
				return "", err
			}
			if id := list.ids[0][:]; least == nil {
				least, most = id, id
			} else if bytes.Compare(id, least) < 0 {
				least = id
			} else if bytes.Compare(id, most) > 0 {
				most = id
			}
		}
		if !bytes.Equal(least, most) {
			end = append(append(end[:0], least...), 0) // least itself may yet be in every list
			continue
		}
		end, spent = append(end[:0], least...), spent+recordEffort
		job, err := read(x, func(t *table) (*api.Record, error) { return t.record(end) })
		if err != nil || job != nil && !visit(job) {
			return "", err
		}
	}
	return successor(end).String(), nil
}

// successor returns the least id that is not below a bound.
func successor(end []byte) uuid.UUID {
	id := uuid.UUID(end[:idSize])
	for i := idSize - 1; i >= 0 && len(end) > idSize; i-- {
		if id[i]++; id[i] != 0 {
			break
		}
	}
	return id
}

// idList is the next few ids of one tag, newest first.
type idList struct {
	prefix []byte
	ids    []uuid.UUID
	batch  int
}

// skipTo drops the ids that are not below end, and returns how many keys it read
// to have some that are.
func (l *idList) skipTo(x *Index, end []byte) (int, error) {
	l.ids = l.ids[sort.Search(len(l.ids), func(i int) bool { return bytes.Compare(l.ids[i][:], end) < 0 }):]
	if len(l.ids) > 0 {
		return 0, nil
	}
	l.batch = min(max(2*l.batch, 16), 128)
	err := x.view(func(t *table) error {
		l.ids = slices.Grow(l.ids[:0], l.batch)
		return t.descend(l.prefix, end, func(id, _ []byte) (bool, error) {
			l.ids = append(l.ids, uuid.UUID(id))
			return len(l.ids) < l.batch, nil
		})
	})
	return len(l.ids), err
}
