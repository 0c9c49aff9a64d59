package modelloop

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/workspace"
)

// maxFile is the largest file that a tool reads or fetches.
const maxFile = 32 << 20

type readArgs struct {
	Path   string `json:"path"`
	Offset int    `json:"offset,omitempty" jsonschema:"the byte to start at"`
}

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

type editArgs struct {
	Path string `json:"path"`
	Old  string `json:"old" jsonschema:"text that occurs exactly once in the file"`
	New  string `json:"new"`
}

func (l *loop) fileTools() []tool {
	return []tool{
		define("read_file", "Read a text file of the workspace, or list a folder.", inWorkspace(l, l.readFile)),
		define("write_file", "Create or replace a file of the workspace.", inWorkspace(l, writeFile)),
		define("edit_file", "Replace one stretch of text in a file.", inWorkspace(l, editFile)),
	}
}

// inWorkspace makes every failure of do a result.
func inWorkspace[Args any](l *loop, do func(*workspace.Folder, Args) (result, error)) func(context.Context, Args) (result, error) {
	return func(ctx context.Context, args Args) (result, error) {
		folder, err := l.job.Workspace(ctx)
		if err != nil {
			return result{}, err
		}
		r, err := do(folder, args)
		if err != nil {
			r = refusal(err)
			r.Wrote = true // it may have begun to
		}
		return r, nil
	}
}

// local takes the workspace's own path, as commands see it, off a name.
func local(folder *workspace.Folder, name string) string {
	for _, root := range []string{"/workspace", folder.Path()} {
		if rest, ok := strings.CutPrefix(name+"/", root+"/"); ok {
			return path.Clean(rest)
		}
	}
	return path.Clean(name)
}

func readAll(folder *workspace.Folder, name string) ([]byte, error) {
	switch info, err := folder.Root().Stat(name); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%q is not a file", name)
	case info.Size() > maxFile:
		return nil, fmt.Errorf("%q is larger than %d MiB, so use the shell", name, maxFile>>20)
	}
	return folder.Root().ReadFile(name)
}

func (l *loop) readFile(folder *workspace.Folder, args readArgs) (result, error) {
	name := local(folder, args.Path)
	if info, err := folder.Root().Stat(name); err == nil && info.IsDir() {
		return listFolder(folder, name)
	}
	data, err := readAll(folder, name)
	if err == nil {
		data, err = userfile.Text(data)
	}
	switch {
	case err != nil:
		return result{}, err
	case bytes.IndexByte(data, 0) >= 0 || bytes.HasPrefix(data, []byte("%PDF-")):
		return result{}, fmt.Errorf("%q is not text; for a PDF, run `kraal-research text PATH` in the shell", name)
	case args.Offset < 0 || args.Offset > len(data):
		return result{}, fmt.Errorf("%q has %d bytes of text", name, len(data))
	}
	const note = 80 // bytes
	end := args.Offset + l.resultLimit() - note
	if end >= len(data) {
		return success("%s", data[args.Offset:]), nil
	}
	for !utf8.RuneStart(data[end]) {
		end--
	}
	return success("%s\n[%d more bytes; read on with offset %d]", data[args.Offset:end], len(data)-end, end), nil
}

func listFolder(folder *workspace.Folder, name string) (result, error) {
	entries, err := fs.ReadDir(folder.Root().FS(), name)
	var list strings.Builder
	for _, entry := range entries {
		if list.WriteString(entry.Name()); entry.IsDir() {
			list.WriteByte('/')
		}
		list.WriteByte('\n')
	}
	return success("%s", &list), err
}

func writeFile(folder *workspace.Folder, args writeArgs) (result, error) {
	name := local(folder, args.Path)
	r := success("Wrote %d bytes to %s", len(args.Content), name)
	r.Wrote = true
	return r, folder.WriteFile(name, []byte(args.Content))
}

func editFile(folder *workspace.Folder, args editArgs) (result, error) {
	data, err := readAll(folder, local(folder, args.Path))
	if err != nil {
		return result{}, err
	}
	text := string(data)
	if !strings.Contains(text, args.Old) && strings.Contains(text, "\r\n") { // models write bare line feeds
		args.Old, args.New = strings.ReplaceAll(args.Old, "\n", "\r\n"), strings.ReplaceAll(args.New, "\n", "\r\n")
	}
	switch n := strings.Count(text, args.Old); {
	case n == 0:
		return result{}, errors.New("the file does not hold that text; read it, and copy the text exactly")
	case n > 1:
		return result{}, fmt.Errorf("the file holds that text %d times; include more of what surrounds it", n)
	}
	return writeFile(folder, writeArgs{args.Path, strings.Replace(text, args.Old, args.New, 1)})
}
