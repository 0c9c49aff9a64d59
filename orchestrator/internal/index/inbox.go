package index

import (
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

func (n Notice) change() change {
	key := scoped(inboxRange, n.Agent, binary.BigEndian.AppendUint64(nil, n.Seq))
	return change{key: key, value: slices.Concat(binaryID(n.Job), []byte(n.Status))}
}

// Notices returns up to limit of an agent's notices after the event cursor.
func (x *Index) Notices(agent string, cursor uint64, limit int) ([]Notice, error) {
	from := binary.BigEndian.AppendUint64(nil, min(cursor, math.MaxUint64-1)+1)
	return read(x, func(t *table) (notices []Notice, err error) {
		err = t.ascend(scoped(inboxRange, agent, nil), from, func(seq, value []byte) (bool, error) {
			notices = append(notices, Notice{agent, binary.BigEndian.Uint64(seq), uuid.UUID(value[:idSize]).String(), api.Status(value[idSize:])})
			return len(notices) < limit, nil
		})
		return notices, err
	})
}
