package backup

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"

	"github.com/klauspost/compress/s2"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// Target takes what a backup holds, as *stream.Restore does.
type Target interface {
	Entry(ctx context.Context, bucket, key string, value []byte) error
	Frame(context.Context, *events.Frame) error
	Chunk(context.Context, stream.Copy) error
	// Skip comes last, with the highest location of a chunk, erased or not.
	Skip(ctx context.Context, last uint64) error
}

// Read gives a backup's contents to a target. They are sound only if it then
// returns no error: the file is whole, and its log is the one that its seal covers.
func Read(ctx context.Context, file io.Reader, target Target) (Summary, error) {
	r, err := newReader(file)
	for done := false; err == nil && !done; {
		if err = context.Cause(ctx); err == nil {
			done, err = r.step(ctx, target)
		}
	}
	if err != nil {
		return Summary{}, err
	}
	return r.Summary, nil
}

// Seal returns the signed text of a backup's seal, and reads no further.
func Seal(file io.Reader) (string, error) {
	r, err := newReader(file)
	if err != nil {
		return "", err
	}
	return r.Seal.Note, nil
}

type reader struct {
	Summary
	records *bufio.Reader
	digest  hash.Hash
	frames  uint64 // as announced
	head    events.Head
	chunk   uint64 // the latest's location
}

func newReader(file io.Reader) (*reader, error) {
	in := bufio.NewReader(file)
	var version int
	if line, err := in.ReadSlice('\n'); isUnreadable(err) {
		return nil, unreadable(err)
	} else if _, err := fmt.Sscanf(string(line), formatLine, &version); err != nil {
		return nil, problem.New(problem.Invalid, "the file is not a Kraal backup").WithHint("`kraal backup FILE` makes one")
	} else if version != format {
		return nil, problem.New(problem.Unavailable, "the backup has format %d, and this Kraal reads format %d", version, format).WithHint("upgrade Kraal")
	}
	r := &reader{Summary: Summary{Secrets: []string{}}, records: bufio.NewReaderSize(s2.NewReader(in), maxLine), digest: sha256.New()}
	first, _, err := r.next()
	if err != nil {
		return nil, err
	} else if first.Start == nil {
		return nil, r.damaged("it has no seal")
	}
	r.Key, r.frames = first.Start.Key, first.Start.Frames
	if r.Seal, err = events.OpenSeal(first.Start.Seal, r.Key); err != nil {
		return nil, r.damaged("%v", err)
	}
	return r, nil
}

// step reads one record, and reports whether it was the last.
func (r *reader) step(ctx context.Context, target Target) (done bool, err error) {
	rec, body, err := r.next()
	switch {
	case err != nil:
		return false, err
	case rec.Entry != nil:
		if rec.Entry.Bucket == api.SecretsBucket {
			r.Secrets = append(r.Secrets, rec.Entry.Key)
		}
		return false, target.Entry(ctx, rec.Entry.Bucket, rec.Entry.Key, body)
	case rec.Frame != nil:
		f := rec.Frame.with(body)
		if r.head, err = r.head.Check(f); err != nil {
			return false, r.damaged("%v", err)
		}
		return false, target.Frame(ctx, f)
	case rec.Chunk != nil && rec.Chunk.At > r.chunk:
		r.Chunks++
		r.chunk, rec.Chunk.Data = rec.Chunk.At, body
		return false, target.Chunk(ctx, *rec.Chunk)
	case rec.End == nil:
		return false, r.damaged("a record is out of place")
	case rec.End.SHA256 != hex.EncodeToString(r.digest.Sum(nil)):
		return false, r.damaged("it does not match its checksum")
	case r.head.Frame != r.frames || r.head.Events != r.Seal.Events || r.head.Root != r.Seal.Root:
		return false, r.damaged("its log is not the one that its seal covers")
	}
	if _, err := r.records.ReadByte(); !errors.Is(err, io.EOF) {
		return false, r.damaged("something follows its end")
	}
	return true, target.Skip(ctx, rec.End.LastChunk)
}

func (r *reader) next() (rec record, body []byte, err error) {
	line, err := r.records.ReadSlice('\n')
	if err == nil {
		err = json.Unmarshal(line, &rec)
	}
	if err == nil && (rec.Size < 0 || rec.Size > maxBody) {
		err = fmt.Errorf("a record claims %d bytes", rec.Size)
	}
	if err == nil && rec.End == nil {
		r.digest.Write(line)
		body = make([]byte, rec.Size)
		_, err = io.ReadFull(r.records, body)
		r.digest.Write(body)
	}
	switch {
	case err == nil:
		return rec, body, nil
	case isUnreadable(err):
		return rec, nil, unreadable(err)
	case errors.Is(err, s2.ErrCRC):
		return rec, nil, r.damaged("a block fails its checksum")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return rec, nil, r.damaged("it is cut short")
	case errors.Is(err, s2.ErrCorrupt): // which is also what S2 says of half a block
		return rec, nil, r.damaged("it is cut short, or a block is garbled")
	}
	return rec, nil, r.damaged("%v", err)
}

func (r *reader) damaged(format string, args ...any) error {
	place := fmt.Sprint("frame ", r.head.Frame)
	if r.chunk > 0 {
		place = fmt.Sprint("chunk ", r.chunk)
	} else if r.head.Frame == 0 {
		place = "its first line"
	}
	return problem.New(problem.Damaged, "the backup is damaged after %s: %s", place, fmt.Sprintf(format, args...)).WithHint("use another copy, or another backup")
}

func isUnreadable(err error) bool {
	_, is := errors.AsType[*fs.PathError](err)
	return is
}

func unreadable(err error) error {
	return problem.New(problem.Invalid, "cannot read the backup: %v", err).WithHint("name a file that `kraal backup` wrote")
}
