package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"strconv"
	"strings"

	"github.com/goccy/go-json"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
)

const (
	maxManifest  = 512 << 20
	shortestLine = len(`{"path":"a","kind":"deleted"}`)
)

// item is an entry together with the place of its content in a pack.
type item struct {
	Entry
	at    int64
	holes []hole
}

// hole is a run of zeros in a file, which the pack leaves out.
type hole struct {
	At   int64 `json:"at"`
	Size int64 `json:"size"`
}

// stored is the number of bytes that the item's content takes in its pack.
func (it item) stored() int64 {
	n := it.Size
	for _, h := range it.holes {
		n -= h.Size
	}
	return n
}

// line is an item as a manifest holds it: JSON Lines, sorted by path.
type line struct {
	Path      escaped     `json:"path"`
	Kind      Kind        `json:"kind"`
	Mode      fs.FileMode `json:"mode,omitempty"`
	Size      int64       `json:"size,omitempty"`
	SHA256    string      `json:"sha256,omitempty"`
	Target    escaped     `json:"target,omitempty"`
	Artifact  bool        `json:"artifact,omitempty"`
	MediaType string      `json:"media_type,omitempty"`
	At        int64       `json:"at,omitempty"`
	Holes     []hole      `json:"holes,omitempty"`
}

func (it item) line() line {
	return line{escaped(it.Path), it.Kind, it.Mode, it.Size, it.SHA256, escaped(it.Target), it.Artifact, it.MediaType, it.at, it.holes}
}

func (l line) item(layer int) item {
	return item{Entry{string(l.Path), l.Kind, l.Mode, l.Size, l.SHA256, string(l.Target), l.Artifact, l.MediaType, layer}, l.At, l.Holes}
}

// escaped is a name written with Go's string escapes, because JSON alone would
// replace the bytes that are not UTF-8.
type escaped string

func (s escaped) MarshalText() ([]byte, error) {
	quoted := strconv.AppendQuote(nil, string(s))
	return quoted[1 : len(quoted)-1], nil
}

func (s *escaped) UnmarshalText(text []byte) error {
	plain, err := strconv.Unquote(`"` + string(text) + `"`)
	*s = escaped(plain)
	return err
}

// readManifest returns the checked items of p, the pack at the given layer.
func readManifest(ctx context.Context, store events.Store, p Pack, layer int) ([]item, error) {
	if p == (Pack{}) {
		return nil, nil
	}
	if p.Manifest <= 0 || p.Manifest > min(p.Size, maxManifest) {
		return nil, damaged(fmt.Errorf("it claims %d bytes of a pack of %d", p.Manifest, p.Size))
	}
	body := p.Size - p.Manifest
	r, err := store.Open(ctx, p.Blob, body, p.Manifest)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	items, err := parseManifest(data, body, layer)
	if err != nil {
		return nil, damaged(err)
	}
	return items, nil
}

func damaged(cause error) error {
	return problem.New(problem.Damaged, "the manifest of a pack is not valid: %v", cause).
		WithHint("send the files again; if Kraal wrote this pack, run kraal audit verify")
}

// parseManifest reads the manifest of a pack with body bytes of content.
func parseManifest(text []byte, body int64, layer int) ([]item, error) {
	var (
		items  = make([]item, 0, min(bytes.Count(text, []byte("\n")), len(text)/shortestLine, maxEntries))
		total  tally
		leaves = make(map[string]bool, cap(items)) // the paths that nothing may lie below
		types  = mediaTypes{}
	)
	for row := range bytes.Lines(text) {
		var l line
		if err := json.Unmarshal(row, &l); err != nil {
			return nil, fmt.Errorf("line %d: %w", len(items)+1, err)
		}
		it := l.item(layer)
		if err := checkPath(it.Path); err != nil {
			return nil, err
		}
		if err := it.check(body, types); err != nil {
			return nil, fmt.Errorf("%q %w", it.Path, err)
		}
		if err := total.add(it.Entry); err != nil {
			return nil, err
		}
		if len(items) > 0 && items[len(items)-1].Path >= it.Path {
			return nil, fmt.Errorf("%q is repeated or out of order", it.Path)
		}
		for dir := above(it.Path); dir != "." && it.Kind != Deleted; dir = above(dir) {
			if leaves[dir] {
				return nil, fmt.Errorf("%q lies below %q, which is not a folder", it.Path, dir)
			}
		}
		leaves[it.Path] = it.Kind != Dir
		items = append(items, it)
	}
	return items, nil
}

// check refuses an item that no pack with body bytes of content could hold.
func (it item) check(body int64, types mediaTypes) error {
	want := Entry{Path: it.Path, Kind: it.Kind, Layer: it.Layer}
	switch it.Kind {
	case File:
		want = it.Entry
		want.Mode, want.Target = keptMode(File, it.Mode), ""
		if err := it.checkContent(body, types); err != nil {
			return err
		}
	case Dir:
		want.Mode = keptMode(Dir, it.Mode)
	case Link:
		want.Target = it.Target
		if it.Target == "" || len(it.Target) > maxPath || strings.Contains(it.Target, "\x00") {
			return errors.New("has a target that no link can have")
		}
	case Deleted:
	default:
		return fmt.Errorf("is of the unknown kind %.20q", it.Kind)
	}
	if it.Entry != want {
		return fmt.Errorf("has a mode or a field that an entry of kind %s cannot have", it.Kind)
	}
	return nil
}

func (it item) checkContent(body int64, types mediaTypes) error {
	if len(it.SHA256) != 64 || strings.Trim(it.SHA256, "0123456789abcdef") != "" {
		return errors.New("has a malformed digest")
	}
	if !types.valid(it.MediaType) {
		return errors.New("has a malformed media type")
	}
	var end int64
	for _, h := range it.holes {
		if h.At < end || h.At > it.Size || h.Size <= 0 || h.Size > it.Size-h.At {
			return errors.New("has holes that overlap or lie outside it")
		}
		end = h.At + h.Size
	}
	if it.Size < 0 || it.at < 0 || it.at > body || it.stored() > body-it.at {
		return errors.New("lies outside the pack")
	}
	return nil
}

// mediaTypes holds those found valid, since a pack's many files have few types.
type mediaTypes map[string]bool

func (known mediaTypes) valid(name string) bool {
	if !known[name] {
		bare, _, err := mime.ParseMediaType(name)
		known[name] = err == nil && bare == name && len(bare) <= maxName
	}
	return known[name]
}
