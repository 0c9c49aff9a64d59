package events

import (
	"bytes"
	"encoding/hex"
	"maps"
	"slices"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"
)

// Head is a position in the log, with all that is needed to check or write the
// next frame. The zero Head is the start of the log. A Head is a value: moving
// one on leaves its copies where they were.
type Head struct {
	Frame  uint64            `json:"frame"`
	Events uint64            `json:"events"`
	Epoch  uint64            `json:"epoch"`
	Root   string            `json:"root"`
	Peaks  [][]byte          `json:"peaks"` // roots of the tree's perfect subtrees
	Latest map[Family]uint64 `json:"latest"`
}

// Check verifies that f is the frame after h, and returns the head after f.
func (h Head) Check(f *Frame) (Head, error) {
	epoch := h.Epoch
	if f.Family == Epochs {
		epoch++
	}
	switch {
	case f.Number != h.Frame+1:
		return h, Damage(h.Frame+1, "it is missing; the next frame is %d", f.Number)
	case f.First != h.Events+1:
		return h, Damage(f.Number, "it starts at event %d, not %d", f.First, h.Events+1)
	case f.Prev != h.Latest[f.Family]:
		return h, Damage(f.Number, "it links to frame %d, not %d", f.Prev, h.Latest[f.Family])
	case f.Epoch != epoch:
		return h, Damage(f.Number, "it was written in epoch %d, not %d", f.Epoch, epoch)
	}
	next, err := h.after(f)
	if err == nil && next.Root != f.Root {
		return h, Damage(f.Number, "events %d to %d do not match the recorded Merkle root", f.First, next.Events)
	}
	return next, err
}

// after returns the head that follows f, trusting all but its root.
func (h Head) after(f *Frame) (Head, error) {
	hasher := rfc6962.DefaultHasher
	factory := compact.RangeFactory{Hash: hasher.HashChildren}
	tree, err := factory.NewRange(0, h.Events, slices.Clone(h.Peaks))
	if err != nil {
		return h, err
	}
	for line := range bytes.Lines(f.Body) {
		if err := tree.Append(hasher.HashLeaf(bytes.TrimSuffix(line, newline)), nil); err != nil {
			return h, err
		}
	}
	root, err := tree.GetRootHash(nil)
	if err != nil {
		return h, err
	}
	if tree.End() == 0 {
		root = hasher.EmptyRoot()
	}
	latest := map[Family]uint64{}
	maps.Copy(latest, h.Latest)
	latest[f.Family] = f.Number
	return Head{f.Number, tree.End(), f.Epoch, hex.EncodeToString(root), tree.Hashes(), latest}, nil
}
