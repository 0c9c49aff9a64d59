package script

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/sandbox/egress"
)

// The working folders.
const (
	inWorkspace = "workspace"
	inOutput    = "output"
	inSkill     = "skill"
)

// settings is skill.runtime.json's top level, or its entry for one script.
type settings struct {
	WorkingDir       string            `yaml:"working_dir"`
	OutputPatterns   []string          `yaml:"output_patterns"`
	Timeout          userfile.Duration `yaml:"timeout"`
	Network          []string          `yaml:"network"`
	Secrets          []string          `yaml:"secrets"`
	PathArgs         []string          `yaml:"path_args"`
	SuccessExitCodes []int             `yaml:"success_exit_codes"`
	FailurePattern   *string           `yaml:"failure_pattern"`
}

// runtimeFile is skill.runtime.json.
type runtimeFile struct {
	Schema   string              `yaml:"$schema"`
	Defaults settings            `yaml:",inline"`
	Scripts  map[string]settings `yaml:"scripts"`
}

// manifestFile is manifest.json.
type manifestFile struct {
	Schema  string   `yaml:"$schema"`
	Outputs []output `yaml:"outputs"`
}

type output struct {
	Path        string `yaml:"path"`
	Required    bool   `yaml:"required"`
	Description string `yaml:"description"`
	Script      string `yaml:"script"` // the one script that it is expected of; empty for all
}

// readOptional reads one of a skill's files. One that is absent is the zero T,
// and so is one that has another shape, of which it tells warn.
func readOptional[T interface{ check() error }](pkg fs.FS, name string, warn func(string, error)) T {
	var file, none T
	data, err := fs.ReadFile(pkg, name)
	if errors.Is(err, fs.ErrNotExist) {
		return none
	}
	if err == nil {
		err = userfile.YAML(path.Base(name), data, &file)
	}
	if err == nil {
		err = file.check()
	}
	if err != nil {
		warn(name, err)
		return none
	}
	return file
}

func (f runtimeFile) check() error {
	for _, name := range slices.Sorted(maps.Keys(f.Scripts)) {
		if err := f.Scripts[name].check(); err != nil {
			return fmt.Errorf("under %q: %w", name, err)
		}
	}
	return f.Defaults.check()
}

func (s settings) check() error {
	if err := checkWorkingDir(s.WorkingDir); err != nil {
		return err
	}
	if _, err := egress.ParseRules(s.Network); err != nil {
		return fmt.Errorf("network: %w", err)
	}
	if _, err := s.failure(); err != nil {
		return fmt.Errorf("failure_pattern: %w", err)
	}
	for _, pattern := range s.OutputPatterns {
		if !doublestar.ValidatePattern(pattern) || !isInside(pattern) {
			return fmt.Errorf("output_patterns: %q is not a pattern for paths in the workspace", pattern)
		}
	}
	for _, arg := range s.PathArgs {
		if n, err := strconv.Atoi(arg); err == nil && n < 0 || err != nil && !strings.HasPrefix(arg, "-") {
			return fmt.Errorf("path_args: %q is neither a position from 0 nor a flag", arg)
		}
	}
	return nil
}

func (s settings) failure() (*regexp.Regexp, error) {
	if s.FailurePattern == nil || *s.FailurePattern == "" {
		return nil, nil //nolint:nilnil // no pattern is no error
	}
	return regexp.Compile(*s.FailurePattern)
}

func (f manifestFile) check() error {
	for _, o := range f.Outputs {
		if !isInside(o.Path) {
			return fmt.Errorf("outputs: %q is not a path in the workspace", o.Path)
		}
	}
	return nil
}

func isInside(name string) bool { return name != "" && fs.ValidPath(path.Clean(name)) }

// of returns the settings for one script: its own, over the defaults.
func (f runtimeFile) of(script string) settings {
	merged := f.Defaults
	for _, name := range slices.Sorted(maps.Keys(f.Scripts)) {
		if own := f.Scripts[name]; path.Clean(name) == script {
			merged = settings{
				WorkingDir:       cmp.Or(own.WorkingDir, merged.WorkingDir),
				OutputPatterns:   given(own.OutputPatterns, merged.OutputPatterns),
				Timeout:          cmp.Or(own.Timeout, merged.Timeout),
				Network:          given(own.Network, merged.Network),
				Secrets:          given(own.Secrets, merged.Secrets),
				PathArgs:         given(own.PathArgs, merged.PathArgs),
				SuccessExitCodes: given(own.SuccessExitCodes, merged.SuccessExitCodes),
				FailurePattern:   cmp.Or(own.FailurePattern, merged.FailurePattern),
			}
		}
	}
	return merged
}

// given returns own if the file gave it, even empty.
func given[T any](own, inherited []T) []T {
	if own != nil {
		return own
	}
	return inherited
}
