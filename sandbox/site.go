package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/sandbox/internal/interp"
	"github.com/kraal/kraal/sandbox/internal/view"
	"github.com/kraal/kraal/sandbox/internal/wire"
	"github.com/kraal/kraal/workspace"
)

// What a Sandbox keeps in its folder.
const (
	toolsDir   = "bin"     // this binary, and links to it and to interpreters
	runsDir    = "run"     // each run's HOME and TMPDIR, in the tiers without mounts
	binaryName = ".binary" // in toolsDir
)

// site is what the first run finds out and sets up, for all runs to share.
type site struct {
	dir     *workspace.TempDir
	binary  os.FileInfo // of the one among the tools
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
	placed := make(chan error, 1)
	go func() {
		placed <- cmp.Or(site.makeFolders(), site.hide(append([]string{s.config.Dir}, s.config.Hidden...)), site.addTools(s.binary))
	}()
	interpreters, err := interp.Find(s.config.Interpreters)
	if err = cmp.Or(err, <-placed); err == nil {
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

func (s *site) addTools(b binary) (err error) {
	placed := filepath.Join(s.tools(), binaryName)
	if err := b.placeAt(placed, s.view.Reaches(b.path)); err != nil {
		return err
	}
	s.binary, err = os.Stat(placed)
	for _, name := range *toolNames.Load() {
		err = cmp.Or(err, os.Symlink(binaryName, filepath.Join(s.tools(), name)))
	}
	return err
}

// intact reports whether the tools are still this program: the site may have been
// deleted, or the binary that it links to upgraded.
func (s *site) intact() bool { return sameFile(filepath.Join(s.tools(), binaryName), s.binary) }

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
		program, _ := os.Stat(in.Program)
		for _, name := range in.Names {
			if found, _ := s.lookPath(name); !named[name] && !sameFile(found, program) {
				if err := os.Symlink(in.Program, filepath.Join(s.tools(), name)); err != nil && !errors.Is(err, fs.ErrExist) {
					return err
				}
			}
			named[name] = true
		}
	}
	return nil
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
