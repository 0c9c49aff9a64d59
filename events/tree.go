package events

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
)

// hashLeaf and hashChildren are those of rfc6962.DefaultHasher, which checks
// proofs, without its several allocations a call.
func hashLeaf(line []byte) []byte {
	hash := sha256.New()
	hash.Write([]byte{rfc6962.RFC6962LeafHashPrefix})
	hash.Write(line)
	return hash.Sum(nil)
}

func hashChildren(left, right []byte) []byte {
	node := append(make([]byte, 0, 1+2*sha256.Size), rfc6962.RFC6962NodeHashPrefix)
	sum := sha256.Sum256(append(append(node, left...), right...))
	return sum[:]
}

func newTree(size uint64, peaks [][]byte) (*compact.Range, error) {
	return (&compact.RangeFactory{Hash: hashChildren}).NewRange(0, size, peaks)
}

// Proof shows that one event is among the first so many of a log, and shows
// nothing of the others. It is an audit path of RFC 6962.
type Proof struct {
	Seq  uint64   `json:"seq"`
	Path [][]byte `json:"path"`
}

// Check reports whether line is event p.Seq of the log that was sealed.
func (p Proof) Check(line []byte, seal Seal) bool {
	root, err := hex.DecodeString(seal.Root)
	return err == nil && proof.VerifyInclusion(rfc6962.DefaultHasher, p.Seq-1, seal.Events, hashLeaf(line), p.Path, root) == nil
}

// Prover makes the proofs of chosen events in one pass over a log, keeping only
// the hashes that they need.
type Prover struct {
	size   uint64
	tree   *compact.Range
	hashes map[compact.NodeID][]byte
}

// NewProver returns a prover for the events seqs among the first size.
func NewProver(size uint64, seqs []uint64) (*Prover, error) {
	tree, err := newTree(0, nil)
	if err != nil {
		return nil, err
	}
	p := &Prover{size, tree, map[compact.NodeID][]byte{}}
	for _, seq := range seqs {
		nodes, err := proof.Inclusion(seq-1, size)
		if err != nil {
			return nil, err
		}
		for _, id := range nodes.IDs {
			p.hashes[id] = nil
		}
	}
	return p, nil
}

// Add takes the log's next line.
func (p *Prover) Add(line []byte) error {
	return p.tree.Append(hashLeaf(line), func(id compact.NodeID, hash []byte) {
		if _, needed := p.hashes[id]; needed {
			p.hashes[id] = hash
		}
	})
}

// Proof returns the proof of a chosen event, once all lines have been added.
func (p *Prover) Proof(seq uint64) (Proof, error) {
	nodes, err := proof.Inclusion(seq-1, p.size)
	if err != nil {
		return Proof{}, err
	}
	path := make([][]byte, len(nodes.IDs))
	for i, id := range nodes.IDs {
		if path[i] = p.hashes[id]; path[i] == nil {
			return Proof{}, fmt.Errorf("%d of %d events are too few to prove event %d", p.tree.End(), p.size, seq)
		}
	}
	path, err = nodes.Rehash(path, hashChildren)
	return Proof{seq, path}, err
}
