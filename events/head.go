package events

import (
	"bytes"
	"encoding/hex"
	"maps"
	"slices"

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
	first := h.Events + 1
	switch {
	case f.Number != h.Frame+1:
		return h, Damage(h.Frame+1, first, "it is missing, from event %d on; the next frame is %d", first, f.Number)
	case f.First != first:
		return h, Damage(f.Number, first, "it starts at event %d, not %d", f.First, first)
	case f.Prev != h.Latest[f.Family]:
		return h, Damage(f.Number, first, "it links to frame %d, not %d", f.Prev, h.Latest[f.Family])
	case f.Epoch != epoch:
		return h, Damage(f.Number, first, "it was written in epoch %d, not %d", f.Epoch, epoch)
	}
	next, marks, err := h.after(f)
	if err != nil {
		return h, err
	}
	if err := f.compareMarks(marks); err != nil {
		return h, err
	}
	if next.Root != f.Root {
		return h, Damage(f.Number, first, "events %d to %d do not match the recorded Merkle root", first, next.Events)
	}
	return next, nil
}

// markSize is how many bytes of each leaf's hash are in a frame's Marks. They
// prove nothing: the root does.
const markSize = 2

// after returns the head that follows f, and f's marks, trusting the rest of f.
func (h Head) after(f *Frame) (next Head, marks []byte, err error) {
	tree, err := newTree(h.Events, slices.Clone(h.Peaks))
	if err != nil {
		return h, nil, err
	}
	for _, line := range f.Lines() {
		leaf := hashLeaf(line)
		if err := tree.Append(leaf, nil); err != nil {
			return h, nil, err
		}
		marks = append(marks, leaf[:markSize]...)
	}
	root, err := tree.GetRootHash(nil)
	if err != nil {
		return h, nil, err
	}
	if tree.End() == 0 {
		root = rfc6962.DefaultHasher.EmptyRoot()
	}
	latest := map[Family]uint64{}
	maps.Copy(latest, h.Latest)
	latest[f.Family] = f.Number
	return Head{f.Number, tree.End(), f.Epoch, hex.EncodeToString(root), tree.Hashes(), latest}, marks, nil
}

// CheckMarks is for a frame read out of its context, whose root cannot be checked.
// It catches an edit whose maker did not put the marks right.
func (f *Frame) CheckMarks() error {
	var marks []byte
	for _, line := range f.Lines() {
		marks = append(marks, hashLeaf(line)[:markSize]...)
	}
	return f.compareMarks(marks)
}

func (f *Frame) compareMarks(marks []byte) error {
	if bytes.Equal(marks, f.Marks) {
		return nil
	}
	same := 0
	for same < min(len(marks), len(f.Marks)) && marks[same] == f.Marks[same] {
		same++
	}
	seq := f.First + uint64(same/markSize)
	return Damage(f.Number, seq, "event %d is not the one that was recorded", seq)
}
