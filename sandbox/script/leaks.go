package script

import (
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/workspace"
)

const (
	// shortestInFile is the least that is looked for in files, where less would be
	// met by chance, and data spoilt.
	shortestInFile = 8
	// maxInflated is how much of one archive's content is searched.
	maxInflated = 1 << 30
	searchBlock = 256 << 10
)

// scanWithoutSecrets returns the workspace's changes, having taken the secrets out
// of them. In a text file each is overwritten. Any other file could not be edited
// without harm, so it is deleted, as is one with a secret in its name; the step
// then fails.
func (r *run) scanWithoutSecrets(stderr io.Writer) ([]workspace.Entry, error) {
	changes, err := r.Folder.Scan()
	sought := slices.DeleteFunc(slices.Clone(r.secrets), func(form []byte) bool { return len(form) < shortestInFile })
	if err != nil || len(sought) == 0 {
		return changes, err
	}
	root, touched := r.Folder.Root(), false
	deepestFirst := func(a, b workspace.Entry) int { return cmp.Compare(len(b.Path), len(a.Path)) }
	for _, e := range slices.SortedFunc(slices.Values(changes), deepestFirst) {
		var found, text bool
		if e.Kind != workspace.Deleted {
			found, _ = sought.occurIn(strings.NewReader(e.Path + "\x00" + e.Target))
		}
		if !found && e.Kind == workspace.File {
			found, text, err = sought.examine(root, e)
		}
		switch {
		case err != nil || !found:
		case text:
			err = sought.overwrite(root, e)
			_, _ = fmt.Fprintf(stderr, "kraal: a secret in %q was overwritten with asterisks\n", r.secrets.mask(e.Path)) // only a notice
		default:
			err = remove(root, e.Path)
			_, _ = fmt.Fprintf(stderr, "kraal: %q held a secret, and was deleted\n", r.secrets.mask(e.Path))
			r.leak = problem.New(problem.Failed, "%s wrote a secret into %q, which was therefore deleted and not stored", r.title(), r.secrets.mask(e.Path)).
				WithHint("keep files with secrets in $TMPDIR, which is private to the step")
		}
		if touched = touched || found; err != nil {
			return nil, err
		}
	}
	if touched {
		return r.Folder.Scan()
	}
	return changes, nil
}

// examine reports whether a file holds a secret, and whether it is text. It also
// looks into zip files, which office documents are, and gzip files.
func (s secrets) examine(root *os.Root, e workspace.Entry) (found, text bool, err error) {
	file, err := root.Open(e.Path)
	if err != nil {
		return false, false, err
	}
	defer file.Close()
	if found, err = s.occurIn(file); found {
		binary, err := secrets{{0}}.occurIn(io.NewSectionReader(file, 0, e.Size))
		return true, !binary, err
	}
	// What cannot be unpacked is no archive, or hides nothing that a reader could get.
	inflated := &io.LimitedReader{N: maxInflated}
	if content, _ := gzip.NewReader(io.NewSectionReader(file, 0, e.Size)); content != nil {
		inflated.R = content
		found, _ = s.occurIn(inflated)
	} else if archive, _ := zip.NewReader(file, e.Size); archive != nil {
		for i := 0; i < len(archive.File) && !found && inflated.N > 0; i++ {
			if member, err := archive.File[i].Open(); err == nil {
				inflated.R = member
				found, _ = s.occurIn(inflated)
				_ = member.Close()
			}
		}
	}
	return found, false, err
}

var errFound = errors.New("found")

func (s secrets) occurIn(r io.Reader) (bool, error) {
	err := s.search(r, func(int64, int) error { return errFound })
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// search gives the offset and length of each secret in a stream, some of them twice.
func (s secrets) search(r io.Reader, found func(offset int64, length int) error) error {
	overlap := len(slices.MaxFunc(s, func(a, b []byte) int { return cmp.Compare(len(a), len(b)) })) - 1
	var window bytes.Buffer
	for offset := int64(0); ; {
		n, readErr := window.ReadFrom(io.LimitReader(r, searchBlock))
		for _, form := range s {
			for from := 0; ; from++ {
				i := bytes.Index(window.Bytes()[from:], form)
				if i < 0 {
					break
				}
				from += i
				if err := found(offset+int64(from), len(form)); err != nil {
					return err
				}
			}
		}
		if n < searchBlock || readErr != nil {
			return readErr
		}
		offset += int64(len(window.Next(max(0, window.Len()-overlap))))
	}
}

// overwrite keeps the file's length, on which offsets within it may depend.
func (s secrets) overwrite(root *os.Root, e workspace.Entry) error {
	if err := root.Chmod(e.Path, e.Mode|0o600); err != nil {
		return err
	}
	file, err := root.OpenFile(e.Path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	err = s.search(file, func(offset int64, length int) error {
		_, err := file.WriteAt(bytes.Repeat([]byte{'*'}, length), offset)
		return err
	})
	return errors.Join(err, file.Chmod(e.Mode), file.Close())
}

// remove deletes an entry, even from a folder that the script made read-only.
func remove(root *os.Root, name string) error {
	parent, err := root.Stat(path.Dir(name))
	if err != nil {
		return err
	}
	mode := parent.Mode().Perm()
	return errors.Join(root.Chmod(path.Dir(name), mode|0o700), root.RemoveAll(name), root.Chmod(path.Dir(name), mode))
}
