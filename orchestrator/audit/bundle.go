package audit

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"strconv"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// Limits on what is read into memory from a bundle, which may be anyone's.
const (
	maxSeal  = 64 << 10
	maxChunk = 1 << 20
	maxLines = 1 << 30
)

// Bundle is an exported job, as a file has it.
type Bundle struct {
	file    *io.SectionReader
	members map[string]*io.SectionReader

	// VerifyBundle sets these.
	seal   events.Seal
	events []events.Event
}

func badBundle(seq uint64, format string, args ...any) error {
	err := problem.New(problem.Damaged, "the bundle is damaged: "+format, args...).WithHint("ask for a new export")
	if seq == 0 {
		return err
	}
	return &events.Fault{Seq: seq, Err: err}
}

// VerifyBundle checks a bundle against a public key, and needs nothing else. It
// returns the bundle only if the verdict is OK. An error means that it could not tell.
func VerifyBundle(ctx context.Context, file *io.SectionReader, publicKey string) (Verdict, *Bundle, error) {
	b := &Bundle{file: file, members: map[string]*io.SectionReader{}}
	content := &Content{}
	err := b.verify(ctx, publicKey, content)
	verdict, err := Verdict{Events: uint64(len(b.events)), Root: b.seal.Root, Job: b.seal.Bundle.Job, Content: content}.Conclude(err)
	if !verdict.OK {
		b = nil
	}
	return verdict, b, err
}

// verify goes from the parts to the whole, so as to name the part that is wrong.
func (b *Bundle) verify(ctx context.Context, publicKey string, content *Content) error {
	if err := b.list(); err != nil {
		return err
	}
	signed, err := b.member(sealMember, maxSeal)
	if err != nil {
		return err
	}
	if b.seal, err = events.OpenSeal(string(signed), publicKey); err != nil {
		return err
	} else if b.seal.Bundle.Job == "" {
		return badBundle(0, "its seal is not a bundle's")
	}
	if err := b.readEvents(); err != nil {
		return err
	}
	var refs []reference
	refs, content.Erased = bundledContent(b.events)
	for _, ref := range refs {
		if ref.err = events.Check(ctx, b.store(), ref.blob); ref.err != nil {
			return badBundle(ref.event.Seq, "the content of event %d, %s: %v", ref.event.Seq, ref.event.Type, ref.err)
		}
		content.Intact++
	}
	return b.checkWhole()
}

func (b *Bundle) list() error {
	archive := tar.NewReader(b.file)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		at, _ := b.file.Seek(0, io.SeekCurrent) // a section's cannot fail
		if err != nil {
			return badBundle(0, "it is no sound tar file near byte %d: %v", at, err)
		}
		b.members[header.Name] = io.NewSectionReader(b.file, at, header.Size)
	}
}

func (b *Bundle) member(name string, limit int64) ([]byte, error) {
	member := b.members[name]
	if member == nil {
		return nil, badBundle(0, "it has no %s", name)
	} else if member.Size() > limit {
		return nil, badBundle(0, "its %s has more than %d bytes", name, limit)
	}
	return io.ReadAll(io.NewSectionReader(member, 0, member.Size()))
}

func (b *Bundle) store() events.Store {
	return stream.Reader{Source: func(_ context.Context, at uint64) ([]byte, error) {
		name := chunksFolder + strconv.FormatUint(at, 10)
		if b.members[name] == nil {
			return nil, nil
		}
		return b.member(name, maxChunk)
	}}
}

// readEvents takes each line that its proof ties to the seal, and sees that none
// of the job's is missing.
func (b *Bundle) readEvents() error {
	lines, err := b.member(eventsMember, maxLines)
	if err != nil {
		return err
	}
	proofLines, err := b.member(proofsMember, maxLines)
	if err != nil {
		return err
	}
	schema, proofs, count := api.NewSchema(), json.NewDecoder(bytes.NewReader(proofLines)), 0
	missing := func() error {
		return badBundle(0, "it lacks the job's event %d of %d", count+1, b.seal.Bundle.Count)
	}
	for line := range bytes.Lines(lines) {
		var proof events.Proof
		if err := proofs.Decode(&proof); err != nil {
			return badBundle(0, "line %d of %s has no proof: %v", len(b.events)+1, eventsMember, err)
		}
		if !proof.Check(bytes.TrimSuffix(line, []byte("\n")), b.seal) {
			return badBundle(proof.Seq, "line %d of %s is not event %d of the sealed log, or its proof is wrong", len(b.events)+1, eventsMember, proof.Seq)
		}
		e, err := schema.Decode(line)
		switch {
		case err != nil:
			return problem.New(problem.Unavailable, "event %d of the bundle is unreadable: %v", proof.Seq, err).WithHint("upgrade Kraal")
		case e.Job == "":
		case e.Job != b.seal.Bundle.Job || e.Count <= count:
			return badBundle(e.Seq, "event %d does not belong where it stands", e.Seq)
		case e.Count > count+1:
			return missing()
		default:
			count++
		}
		b.events = append(b.events, e)
	}
	if count != b.seal.Bundle.Count {
		return missing()
	}
	return nil
}

// checkWhole covers every byte: those before the seal by its digest, and the rest
// by writing them anew.
func (b *Bundle) checkWhole() error {
	var end bytes.Buffer
	if err := endBundle(&end, b.seal); err != nil {
		return err
	}
	body, digest := max(0, b.file.Size()-int64(end.Len())), sha256.New()
	if _, err := io.Copy(digest, io.NewSectionReader(b.file, 0, body)); err != nil {
		return err
	}
	found, err := io.ReadAll(io.NewSectionReader(b.file, body, int64(end.Len())))
	switch {
	case err != nil:
		return err
	case !bytes.Equal(found, end.Bytes()):
		return badBundle(0, "the bytes around its seal, from byte %d on, have changed", body)
	case hex.EncodeToString(digest.Sum(nil)) != b.seal.Bundle.Digest:
		return badBundle(0, "the job's events and content are sound, but something beside them was changed, added or removed")
	}
	return nil
}
