package sandbox

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/sandbox/internal/interp"
	"github.com/kraal/kraal/sandbox/internal/view"
	"github.com/kraal/kraal/sandbox/internal/wire"
	"github.com/kraal/kraal/workspace"
)

// What a Sandbox keeps in its folder.
const (
	toolsDir   = "bin"     // a copy of this binary, and links to it and to interpreters
	runsDir    = "run"     // each run's HOME and TMPDIR, in the tiers without mounts
	binaryName = ".binary" // in toolsDir
)

// site is what the first run finds out and sets up, for all runs to share.
type site struct {
	dir     *workspace.TempDir
	limits  Limits
	foreign bool
	view    view.View
	path    []string // the folders on PATH, after the tools
	env     []string // what the interpreters need

	tier    Tier
	refused []Refusal // why not a better one
	slots   *pool
}

func (s *Sandbox) prepare() (*site, error) {
	dir, err := workspace.NewTempDir(s.config.Dir, "site-")
	if err != nil {
		return nil, err
	}
	site := &site{dir: dir, limits: s.config.Limits, foreign: s.foreign, view: view.System()}
	copied := make(chan error, 1)
	go func() { copied <- cmp.Or(site.makeFolders(), site.addTools(s.binary)) }()
	interpreters, err := interp.Find(s.config.Interpreters)
	if err = cmp.Or(err, <-copied); err == nil {
		err = site.hide(append([]string{s.config.Dir}, s.config.Hidden...))
	}
	if err == nil {
		err = site.addInterpreters(interpreters)
	}
	if err == nil {
		err = site.chooseTier(s.tiers, s.config.maxABI)
	}
	if err != nil {
		_ = dir.Close()
		return nil, err
	}
	return site, nil
}

func (s *site) makeFolders() error {
	return cmp.Or(os.Mkdir(s.runs(), 0o700), os.Mkdir(s.tools(), 0o700), os.Chmod(s.tools(), 0o755))
}

func (s *site) runs() string  { return filepath.Join(s.dir.Path(), runsDir) }
func (s *site) tools() string { return filepath.Join(s.dir.Path(), toolsDir) }

// addTools copies the binary, since the original may be deleted or private.
func (s *site) addTools(binary *os.File) error {
	// A child forked now would hold the copy open for writing until its exec,
	// and executing the copy meanwhile would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.Create(filepath.Join(s.tools(), binaryName))
	if err != nil {
		return err
	}
	_, err = io.Copy(file, io.NewSectionReader(binary, 0, math.MaxInt64))
	errs := []error{err, file.Chmod(0o755), file.Close()}
	for _, name := range *toolNames.Load() {
		errs = append(errs, os.Symlink(binaryName, filepath.Join(s.tools(), name)))
	}
	return cmp.Or(errs...)
}

func (s *site) hide(dirs []string) error {
	for _, dir := range dirs {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return err
		}
		s.view.Hide(dir)
	}
	return nil
}

// addInterpreters shows each interpreter and puts it on PATH. Where that does
// not make one of its names lead to it, a link among the tools does.
func (s *site) addInterpreters(interpreters []interp.Interpreter) error {
	system := filepath.SplitList(interp.SystemPath)
	for _, in := range interpreters {
		for _, path := range in.Show {
			s.view.Show(path)
		}
		if in.Bin != "" && !slices.Contains(system, in.Bin) && !slices.Contains(s.path, in.Bin) {
			s.path = append(s.path, in.Bin)
		}
		s.env = slices.Concat(in.Env, s.env) // the last value wins
	}
	s.path = append(s.path, system...)
	named := map[string]bool{}
	for _, in := range interpreters {
		for _, name := range in.Names {
			if found, _ := s.lookPath(name); !named[name] && !sameFile(found, in.Program) {
				if err := os.Symlink(in.Program, filepath.Join(s.tools(), name)); err != nil && !errors.Is(err, fs.ErrExist) {
					return err
				}
			}
			named[name] = true
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// toolsInside is where scripts see the tools.
func (s *site) toolsInside() string {
	if s.tier == Namespace {
		return wire.ToolsDir
	}
	return s.tools()
}

func (s *site) lookPath(name string) (string, error) {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		if isProgram(filepath.Join(s.tools(), name)) {
			return filepath.Join(s.toolsInside(), name), nil
		}
		candidates = nil
		for _, dir := range s.path {
			candidates = append(candidates, filepath.Join(dir, name))
		}
	}
	for _, path := range candidates {
		if filepath.IsAbs(path) && isProgram(path) && (s.tier == None || s.view.Reaches(path)) {
			return path, nil
		}
	}
	return "", problem.New(problem.NotFound, "the sandbox has no program %q", name).
		WithHint("install it on the worker, or list it under interpreters in kraal.yaml")
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
