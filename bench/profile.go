package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime/pprof"
)

// profilingOverlay writes a file for `go build -overlay` that adds
// testdata/profile.go to the kraal command, which is otherwise as shipped.
func (p *plan) profilingOverlay() (path string, err error) {
	data, err := json.Marshal(map[string]map[string]string{"Replace": {"cmd/kraal/profile.go": "bench/testdata/profile.go"}})
	if err != nil {
		return "", err
	}
	path = filepath.Join(p.Root, "overlay.json")
	return path, errors.Join(os.MkdirAll(p.Profiles, 0o755), os.WriteFile(path, data, 0o644))
}

func (t *trial) profiling() bool { return t.Profiles != "" && t.Side == "kraal" }

func (t *trial) profilePath(process string) string {
	return filepath.Join(t.Profiles, t.Row+"."+process+".prof")
}

// profile runs work, and profiles this process and the server meanwhile if that is wanted.
func (t *trial) profile(work func() error) error {
	if !t.profiling() {
		return work()
	}
	file, err := os.Create(t.profilePath("client"))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := errors.Join(t.toggleServerProfile(), pprof.StartCPUProfile(file)); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return errors.Join(work(), t.toggleServerProfile())
}
