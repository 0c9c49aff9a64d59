package workspace

import (
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/internal/problem"
)

// AddPath adds the file or folder at hostPath under the name as, with its modes.
//
// If hostPath is a link, it is followed: the user named it. A link further down
// stays a link, and is refused if it leads out of the folder, where following it
// could send a file that the user never meant to, and keeping it would lose one.
func (b *Builder) AddPath(hostPath, as string) error {
	info, err := os.Stat(hostPath)
	if err != nil {
		if target, linkErr := os.Readlink(hostPath); linkErr == nil {
			return problem.New(problem.NotFound, "%q is a broken link to %q", hostPath, target).
				WithHint("repair the link, or name the file itself")
		}
		return unreadable(hostPath, err)
	}
	if !info.IsDir() {
		return b.addHost(hostPath, path.Clean(as), info)
	}

	top, err := realPath(hostPath)
	if err != nil {
		return unreadable(hostPath, err)
	}
	return filepath.WalkDir(top, func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return unreadable(name, err)
		}
		rel, err := filepath.Rel(top, name)
		if err != nil {
			return err
		}
		switch d.Type() {
		case fs.ModeSocket: // holds no data; git and editors leave them in folders
			return nil
		case fs.ModeSymlink:
			target, err := insideTarget(top, rel)
			if err != nil {
				return err
			}
			return b.add(Entry{Path: path.Join(as, rel), Kind: Link, Target: target}, nil)
		}
		info, err := d.Info()
		if err != nil {
			return unreadable(name, err)
		}
		return b.addHost(name, path.Join(as, rel), info)
	})
}

func (b *Builder) addHost(name, as string, info fs.FileInfo) error {
	if info.IsDir() {
		return b.add(Entry{Path: as, Kind: Dir, Mode: keptMode(Dir, info.Mode())}, nil)
	}
	if !info.Mode().IsRegular() {
		return notAFile(name)
	}
	if err := unix.Access(name, unix.R_OK); err != nil {
		return unreadable(name, err)
	}
	return b.add(Entry{Path: as, Kind: File, Mode: keptMode(File, info.Mode()), Size: info.Size()},
		func() (io.ReadCloser, error) { return os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0) })
}

// insideTarget returns the target of the link at rel below top, made relative
// if it gets back into top by an absolute or roundabout way.
func insideTarget(top, rel string) (string, error) {
	name := filepath.Join(top, rel)
	target, err := os.Readlink(name)
	if err != nil {
		return "", unreadable(name, err)
	}
	if !(Entry{Path: rel, Kind: Link, Target: target}).LeadsOutside() {
		return target, nil
	}
	resolved, err := filepath.EvalSymlinks(name)
	if err != nil || !strings.HasPrefix(resolved+"/", top+"/") {
		return "", leadsOutside(name, target)
	}
	return filepath.Rel(filepath.Dir(name), resolved)
}

// realPath returns the absolute path of name, with no link in it. filepath.Abs
// would not do: it drops "link/.." without looking where the link leads.
func realPath(name string) (string, error) {
	if filepath.IsAbs(name) {
		return filepath.EvalSymlinks(name)
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir + "/" + name)
}
