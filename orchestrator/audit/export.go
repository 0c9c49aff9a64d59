package audit

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"sync"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/sweep"
)

// The members of a bundle, a tar file, in their order.
const (
	eventsMember = "events.jsonl"
	proofsMember = "proofs.jsonl"
	chunksFolder = "chunks/"
	sealMember   = "seal"
)

// Export writes a bundle: one job's events, those that installed the skills and
// added the lessons that it used, the proofs of them all, the content that they
// name, and a seal. It returns that seal.
func Export(ctx context.Context, client *orchestrator.Client, id string, out io.Writer, progress Progress) (events.Seal, error) {
	h, err := readHistory(ctx, client, id)
	if err != nil {
		return events.Seal{}, err
	}
	all, err := withLibrary(ctx, client, h)
	if err != nil {
		return events.Seal{}, err
	}
	lines, proofs, err := prove(ctx, client.Log(), h.head, all, progress)
	if err != nil {
		return events.Seal{}, err
	}
	digest := sha256.New()
	bundle := tar.NewWriter(io.MultiWriter(out, digest))
	if err := addMember(bundle, eventsMember, lines); err != nil {
		return events.Seal{}, err
	}
	if err := addMember(bundle, proofsMember, proofs); err != nil {
		return events.Seal{}, err
	}
	copier := stream.Reader{Source: copying(client.Log().Blobs().Chunk, bundle)}
	refs, _ := bundledContent(all)
	for _, ref := range refs {
		if ref.err = events.Check(ctx, copier, ref.blob); ref.err != nil {
			return events.Seal{}, ref.fault()
		}
	}
	seal, err := orchestrator.Call(ctx, client, api.SealBundle, api.BundleRequest{Job: h.job.ID, Frame: h.head.Frame, Digest: hex.EncodeToString(digest.Sum(nil))})
	if err != nil {
		return seal, err
	}
	return seal, endBundle(out, seal)
}

func addMember(bundle *tar.Writer, name string, data []byte) error {
	if err := bundle.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(data)), Format: tar.FormatUSTAR}); err != nil {
		return err
	}
	if _, err := bundle.Write(data); err != nil {
		return err
	}
	return bundle.Flush()
}

// endBundle writes the only bytes that the seal's digest does not cover.
func endBundle(out io.Writer, seal events.Seal) error {
	end := tar.NewWriter(out)
	if err := addMember(end, sealMember, []byte(seal.Note)); err != nil {
		return err
	}
	return end.Close()
}

// copying returns a source of chunks that also adds each to a bundle, once.
func copying(source stream.Source, bundle *tar.Writer) stream.Source {
	var mu sync.Mutex
	added := map[uint64]bool{}
	return func(ctx context.Context, at uint64) ([]byte, error) {
		data, err := source(ctx, at)
		mu.Lock()
		defer mu.Unlock()
		if data == nil || added[at] {
			return data, err
		}
		added[at] = true
		return data, addMember(bundle, chunksFolder+strconv.FormatUint(at, 10), data)
	}
}

// withLibrary returns a job's events and those of the library that bear on it, by number.
func withLibrary(ctx context.Context, client *orchestrator.Client, h history) ([]events.Event, error) {
	var uses []Use
	usesIn, lastUse := usesFinder(client.Log().Schema()), map[string]uint64{} // by digest
	for _, e := range h.events {
		for _, use := range usesIn(e) {
			uses, lastUse[use.Digest] = append(uses, use), use.Seq
		}
	}
	lessons, err := lessonsOf(ctx, client, h, uses)
	if err != nil || len(uses) == 0 {
		return h.events, err
	}
	all := slices.Clone(h.events)
	_, err = replayLibrary(ctx, client, h.head, func(_ *library.State, e events.Event) {
		used := func(owner, digest string) bool {
			return (owner == "" || owner == h.job.Agent) && e.Seq < lastUse[digest]
		}
		wanted := false
		switch data := e.Data.(type) {
		case *library.PackageStaged:
			wanted = used(data.Owner, data.Digest)
		case *library.PackageInstalled:
			wanted = used(data.Owner, data.Digest)
		case *library.LessonAdded:
			wanted = slices.ContainsFunc(lessons, func(l Taught) bool { return l.ID == data.ID })
		}
		if wanted {
			all = append(all, e)
		}
	})
	slices.SortFunc(all, func(a, b events.Event) int { return cmp.Compare(a.Seq, b.Seq) })
	return all, err
}

// prove returns the stored lines of the chosen events, and their proofs as JSON Lines.
func prove(ctx context.Context, log *stream.Log, head events.Head, chosen []events.Event, progress Progress) (lines, proofs []byte, err error) {
	seqs := make([]uint64, len(chosen))
	for i, e := range chosen {
		seqs[i] = e.Seq
	}
	prover, err := events.NewProver(head.Events, seqs)
	if err != nil {
		return nil, nil, err
	}
	err = log.Scan(ctx, events.Head{}, head.Frame, func(f *events.Frame, scanned events.Head) error {
		if f.Number == head.Frame && scanned.Root != head.Root {
			return events.Damage(f.Number, 0, "its root is not the one that the server has")
		}
		for seq, line := range f.Lines() {
			if _, wanted := slices.BinarySearch(seqs, seq); wanted {
				lines = append(append(lines, line...), '\n')
			}
			if err := prover.Add(line); err != nil {
				return err
			}
		}
		progress.Report("proving", f.Number, head.Frame)
		return nil
	})
	var text bytes.Buffer
	for i := 0; i < len(seqs) && err == nil; i++ {
		var proof events.Proof
		if proof, err = prover.Proof(seqs[i]); err == nil {
			err = json.NewEncoder(&text).Encode(proof)
		}
	}
	return lines, text.Bytes(), err
}

// bundledContent returns the blobs that a bundle of these events must hold, and how
// many were erased. It leaves out the workspaces of the jobs that the job waited
// for: what it was given of those is in a checkpoint of its own.
func bundledContent(all []events.Event) (refs []reference, erased int) {
	releases, seen := sweep.Releases{}, map[events.Blob]bool{}
	for _, e := range all {
		releases.Apply(e)
	}
	for _, e := range all {
		_, handover := e.Data.(*api.JobDue)
		for _, blob := range events.BlobsIn(e.Data) {
			if releases.Released(e) {
				erased++
			} else if !handover && !seen[blob] {
				seen[blob], refs = true, append(refs, reference{blob: blob, event: e})
			}
		}
	}
	return refs, erased
}
