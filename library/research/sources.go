package research

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/kraal/kraal/internal/problem"
)

// register is what collect found, kept as sources/register.json. Sources stay
// where they landed in the workspace; their digests show any later edit.
type register struct {
	Report  string    `json:"report"` // where the brief goes
	Sources []source  `json:"sources"`
	Skipped []skipped `json:"skipped"`
}

type source struct {
	Number int    `json:"number"` // from 1, in the order of the list
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
	URL    string `json:"url,omitempty"` // of a page that was fetched
}

type skipped struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// ownFolder returns name, unless an input file has taken the place of that
// folder of the template: then name-2, or the first such name still free.
func ownFolder(workspace *os.Root, name string) string {
	for n := 1; ; n++ {
		if info, err := workspace.Lstat(numbered(name, n)); err != nil || info.IsDir() {
			return numbered(name, n)
		}
	}
}

func numbered(name string, n int) string {
	if n == 1 {
		return name
	}
	return fmt.Sprintf("%s-%d", name, n)
}

func registerPath(workspace *os.Root) string {
	return path.Join(ownFolder(workspace, "sources"), "register.json")
}

func loadRegister(workspace *os.Root) (*register, error) {
	name := registerPath(workspace)
	data, err := workspace.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem.New(problem.NotFound, "no sources have been collected").
			WithHint("run the collect-sources skill first")
	}
	if err != nil {
		return nil, err
	}
	var r register
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, problem.New(problem.Damaged, "%s cannot be read: %v", name, err)
	}
	for i, s := range r.Sources {
		if s.Number != i+1 {
			return nil, problem.New(problem.Damaged, "%s lists source %d in place %d", name, s.Number, i+1)
		}
	}
	return &r, nil
}

func (r *register) save(workspace *os.Root) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return writeFile(workspace, registerPath(workspace), append(data, '\n'))
}

func writeFile(workspace *os.Root, name string, data []byte) error {
	if err := workspace.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	return workspace.WriteFile(name, data, 0o644)
}

// read returns the source's bytes, provided that they are those collected.
func (s source) read(workspace *os.Root) ([]byte, error) {
	data, err := workspace.ReadFile(s.Path)
	if err != nil {
		return nil, fmt.Errorf("reading source %d: %w", s.Number, err)
	}
	if digest(data) != s.SHA256 {
		return nil, problem.New(problem.Damaged, "source %d, %q, has changed since it was collected", s.Number, s.Path).
			WithHint("sources are evidence, so restore it")
	}
	return data, nil
}

func (s source) open(workspace *os.Root) (*document, error) {
	data, err := s.read(workspace)
	if err != nil {
		return nil, err
	}
	return parse(s.Path, data)
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
