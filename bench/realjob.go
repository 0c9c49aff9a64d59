package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"testing/fstest"
	"time"
)

// The real job, as both sides run it. The output shows that the script had its
// own argument and the template.
const (
	templateDir = "workspace-template"
	skillDir    = "skills/stamp"
	scriptFile  = "scripts/stamp.sh"
	outputFile  = "stamp.txt"
	script      = "#!/bin/sh\nread -r title < note-19.txt\necho \"$title, job $1\" > \"$SKILL_OUTPUT_DIR/" + outputFile + "\"\n"
)

func writePlugin(dir string) error {
	files := fstest.MapFS{
		"plugin.json":               {Data: []byte(`{"name": "bench", "description": "The benchmark's real job."}`)},
		skillDir + "/SKILL.md":      {Data: []byte("---\nname: stamp\ndescription: Writes one file.\n---\nRun " + scriptFile + ".\n")},
		skillDir + "/" + scriptFile: {Data: []byte(script), Mode: 0o755},
	}
	const notes, noteSize = 20, 5000
	for i := range notes {
		text := fmt.Appendf(nil, "note %d\n", i)
		for len(text) < noteSize {
			text = fmt.Appendln(text, rand.Text())
		}
		files[fmt.Sprintf("%s/note-%02d.txt", templateDir, i)] = &fstest.MapFile{Data: text[:noteSize]}
	}
	return os.CopyFS(dir, files)
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func checkOutput(job int, got string) error {
	if want := digest(fmt.Appendf(nil, "note 19, job %d\n", job)); got != want {
		return fmt.Errorf("job %d: the output's hash is %q, not %s", job, got, want)
	}
	return nil
}

// checkCleared fails if a job's output is still somewhere below dir.
func checkCleared(ctx context.Context, dir string) error {
	return eventually(ctx, time.Second, func() error {
		return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == outputFile {
				return fmt.Errorf("a job left %s behind", path)
			}
			return err
		})
	})
}

// runInBubblewrap is the peer's real job. It returns the output's hash.
func runInBubblewrap(t *trial, job int) (hash string, err error) {
	dir := filepath.Join(t.jobsDir(), strconv.Itoa(job))
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(t.plugin(), templateDir))); err != nil {
		return "", err
	}
	if err := bubblewrap(t, dir, "/skill/"+scriptFile, strconv.Itoa(job)); err != nil {
		return "", err
	}
	output, err := os.ReadFile(filepath.Join(dir, outputFile))
	return digest(output), err
}

func (t *trial) jobsDir() string { return filepath.Join(t.dir, "jobs") }
