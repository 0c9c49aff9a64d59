package load

import (
	"context"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/workspace"
)

// cachedEntries bounds the lists of files that a Reader remembers.
const cachedEntries = 2 * maxFiles

// Reader reads installed content back from the store. Keep one: it remembers
// the lists of files in recent packs. It is safe for concurrent use.
type Reader struct {
	store events.Store

	mu      sync.Mutex
	packs   map[workspace.Pack]*listing
	entries int
}

type listing struct {
	tree    *workspace.Tree
	entries []workspace.Entry // sorted by path
}

// NewReader returns a Reader of store.
func NewReader(store events.Store) *Reader {
	return &Reader{store: store, packs: map[workspace.Pack]*listing{}}
}

// stored is one package's folder in a pack. Nothing outside it can be reached.
type stored struct {
	*listing
	root string
}

func (r *Reader) open(ctx context.Context, pack workspace.Pack, root string) (stored, error) {
	r.mu.Lock()
	l := r.packs[pack]
	r.mu.Unlock()
	if l != nil {
		return stored{l, root}, nil
	}
	tree, err := workspace.Load(ctx, r.store, pack)
	if err != nil {
		return stored{}, err
	}
	l = &listing{tree, tree.Entries()}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entries += len(l.entries); r.entries > cachedEntries {
		clear(r.packs)
		r.entries = len(l.entries)
	}
	r.packs[pack] = l
	return stored{l, root}, nil
}

// below lists all that lies below dir, with paths from there.
func (s stored) below(dir string) (found []workspace.Entry) {
	prefix := strings.TrimPrefix(path.Join(s.root, dir)+"/", "./")
	start, _ := slices.BinarySearchFunc(s.entries, prefix, func(e workspace.Entry, prefix string) int { return strings.Compare(e.Path, prefix) })
	for _, e := range s.entries[start:] {
		var within bool
		if e.Path, within = strings.CutPrefix(e.Path, prefix); !within {
			break
		}
		found = append(found, e)
	}
	return found
}

// resolve follows the links in a path of the package, and fails if it leaves it.
func (s stored) resolve(name string) (string, bool) {
	return follow(name, func(name string) (string, bool) {
		e, _ := s.tree.Lookup(path.Join(s.root, name))
		return e.Target, e.Kind == workspace.Link
	})
}

// read returns a file of the package.
func (s stored) read(ctx context.Context, name string) ([]byte, error) {
	resolved, inside := s.resolve(name)
	e, found := s.tree.Lookup(path.Join(s.root, resolved))
	switch {
	case !inside || !found || e.Kind != workspace.File:
		return nil, problem.New(problem.NotFound, "the package has no file %.200q", name)
	case userfile.Size(e.Size) > maxText:
		return nil, tooLarge("%q is larger than the limit of %s for a view", path.Base(name), maxText).
			WithHint("have a job's script read it from the skill's folder")
	}
	file, err := s.tree.Open(ctx, e.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

func (s stored) text(ctx context.Context, name string) (string, error) {
	data, err := s.read(ctx, name)
	if err != nil {
		return "", err
	}
	text, err := userfile.Text(data)
	return string(text), err
}

// Tool reads what a model is told of a tool.
func (r *Reader) Tool(ctx context.Context, tool library.ToolInfo) (*ToolSpec, error) {
	pkg, err := r.open(ctx, tool.Version.Pack, tool.Version.Root)
	if err != nil {
		return nil, err
	}
	data, err := pkg.read(ctx, path.Join(tool.Version.Dir, "tool.yaml"))
	if problem.Is(err, problem.NotFound) {
		data, err = pkg.read(ctx, path.Join(tool.Version.Dir, "tool.yml"))
	}
	if err != nil {
		return nil, err
	}
	root, err := userfile.Parse("tool.yaml", data)
	if err != nil {
		return nil, err
	}
	return toolSpec(fieldsOf(root))
}

// Prompt reads an agent's role prompt, as in library.AgentInfo.Stored.
func (r *Reader) Prompt(ctx context.Context, prompt library.Prompt) (string, error) {
	if prompt.Path == "" {
		return prompt.Text, nil
	}
	pkg, err := r.open(ctx, prompt.Pack, ".")
	if err != nil {
		return "", err
	}
	text, err := pkg.text(ctx, prompt.Path)
	return strings.TrimSpace(text), err
}

// StorePrompt readies a prompt, as typed or read from a file, for
// library.SetAgent: one too long for an event goes to the store.
func StorePrompt(ctx context.Context, store events.Store, data []byte) (*library.Prompt, error) {
	if userfile.Size(len(data)) > maxText {
		return nil, tooLarge("the prompt is larger than the limit of %s", maxText).WithHint("move most of it into skills")
	}
	decoded, err := userfile.Text(data)
	if err != nil {
		return nil, err
	}
	text := strings.TrimSpace(string(decoded))
	if len(text) <= library.MaxInlinePrompt {
		return &library.Prompt{Text: text}, nil
	}
	prompt, builder := &library.Prompt{Path: "prompt.md"}, workspace.NewBuilder()
	if err := builder.AddBytes(prompt.Path, data); err != nil {
		return nil, err
	}
	prompt.Pack, err = builder.Upload(ctx, store)
	return prompt, err
}
