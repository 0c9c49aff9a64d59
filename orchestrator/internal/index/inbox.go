package index

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/google/uuid"

	"github.com/kraal/kraal/orchestrator/api"
)

// Notice is an entry in an agent's inbox.
type Notice struct {
	Agent  string
	Seq    uint64
	Job    string
	Status api.Status
}

// runLength is how many of an agent's notices share an entry, whose key ends in
// the last one's event. Each is its event, its job, its status and a NUL.
const runLength = 32

func packNotices(notices []Notice) (changes []change) {
	byAgent := map[string][]Notice{}
	for _, n := range notices {
		byAgent[n.Agent] = append(byAgent[n.Agent], n)
	}
	for agent, notices := range byAgent {
		for run := range slices.Chunk(notices, runLength) {
			value := make([]byte, 0, len(run)*40)
			for _, n := range run {
				value = append(append(append(binary.BigEndian.AppendUint64(value, n.Seq), binaryID(n.Job)...), n.Status...), 0)
			}
			changes = append(changes, change{key: scoped(inboxRange, agent, binary.BigEndian.AppendUint64(nil, run[len(run)-1].Seq)), value: value})
		}
	}
	return changes
}

// Notices returns up to limit of an agent's notices after the event cursor.
func (x *Index) Notices(agent string, cursor uint64, limit int) ([]Notice, error) {
	from := binary.BigEndian.AppendUint64(nil, min(cursor, math.MaxUint64-1)+1)
	return read(x, func(t table) (notices []Notice, err error) {
		err = t.ascend(scoped(inboxRange, agent, nil), from, func(_, run []byte) (bool, error) {
			for len(run) > 0 && len(notices) < limit {
				seq, job := binary.BigEndian.Uint64(run), run[8:8+idSize]
				var status []byte
				if status, run, _ = bytes.Cut(run[8+idSize:], []byte{0}); seq > cursor {
					notices = append(notices, Notice{Agent: agent, Seq: seq, Job: uuid.UUID(job).String(), Status: api.Status(status)})
				}
			}
			return len(notices) < limit, nil
		})
		return notices, err
	})
}
