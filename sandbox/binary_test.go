package sandbox

import (
	"os"
	"path/filepath"
	"testing"
)

func TestPlacingTheBinary(t *testing.T) {
	for _, c := range []struct {
		name, want string
		shown      bool
		change     func(path string) error
	}{
		{"that scripts see", "symbolic link", true, nil},
		{"that they do not see", "hard link", false, nil},
		{"in a private folder", "hard link", true, func(path string) error { return os.Chmod(filepath.Dir(path), 0o700) }},
		{"that is private", "copy", true, func(path string) error { return os.Chmod(path, 0o700) }},
		{"that anyone may write", "copy", true, func(path string) error { return os.Chmod(path, 0o777) }},
		{"that is deleted", "copy", true, os.Remove},
		{"that is upgraded", "copy", true, upgrade},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := installBinary(t)
			if c.change != nil {
				must(t, c.change(b.path))
			}
			placed := filepath.Join(t.TempDir(), binaryName)
			must(t, b.placeAt(placed, c.shown))
			original, err := b.Stat()
			must(t, err)
			got := "copy"
			if _, err := os.Readlink(placed); err == nil {
				got = "symbolic link"
			} else if sameFile(placed, original) {
				got = "hard link"
			}
			info, err := os.Stat(placed)
			must(t, err)
			if text, _ := os.ReadFile(placed); got != c.want || string(text) != "running" || info.Mode() != 0o755 {
				t.Errorf("it is a %s of mode %s that holds %q, want a %s", got, info.Mode(), text, c.want)
			}
		})
	}
}

func TestToolsOutliveAnUpgrade(t *testing.T) {
	for _, tier := range []Tier{Namespace, Landlock, None} {
		t.Run(string(tier), func(t *testing.T) {
			installed := installBinary(t)
			b := newBench(t, Config{Mode: string(tier), Interpreters: []string{filepath.Dir(installed.path)}})
			must(t, os.Remove(installed.path))
			must(t, b.binary.copyTo(installed.path))
			file, err := os.Open(installed.path)
			must(t, err)
			must(t, b.binary.Close())
			b.binary = binary{file, installed.path}
			for _, name := range append([]string{binaryName}, *toolNames.Load()...) {
				must(t, os.Remove(filepath.Join(b.site.tools(), name)))
			}
			must(t, b.site.addTools(b.binary))

			b.expect(t, b.shell(t, "probe echo >/dev/null; echo ran"), "ran")
			_, err = os.Readlink(filepath.Join(b.site.tools(), binaryName))
			must(t, err)
			must(t, upgrade(installed.path))
			b.expect(t, b.shell(t, "probe echo >/dev/null; echo ran"), "ran")
		})
	}
}

// installBinary puts a stand-in for the binary where anyone can reach it.
func installBinary(t *testing.T) binary {
	t.Helper()
	dir := tempDir(t)
	must(t, os.Chmod(filepath.Dir(dir), 0o755))
	if !passable(dir) {
		t.Skip("TMPDIR is private")
	}
	path := filepath.Join(dir, "kraal")
	write(t, path, "running")
	must(t, os.Chmod(path, 0o755))
	file, err := os.Open(path)
	must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return binary{file, path}
}

func upgrade(path string) error {
	if err := os.Remove(path); err != nil {
		return err
	}
	return os.WriteFile(path, []byte("#!/bin/sh\nexit 1\n"), 0o755)
}
