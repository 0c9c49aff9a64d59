package load_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library/load"
)

func TestArchivesGiveWhatAFolderGives(t *testing.T) {
	s, text := newServer(t), skill("a")
	s.add(files{"a/SKILL.md": text, "a/scripts/run.py": "pass", "a/.venv/bin/python": "-> /usr/bin/python3", "a/.git/HEAD": ""}.at(t, "a"), load.Options{})
	for name, archive := range map[string]files{
		"bare.zip":    {"SKILL.md": text, "scripts/run.py": "pass"},
		"a.skill":     {"a/": "", "a/SKILL.md": text, "a/scripts/": "", "a/scripts/run.py": "pass"},
		"Windows.ZIP": {`a\SKILL.md`: text, `a\scripts\`: "", `a\scripts\run.py`: "pass"},
		"finder.zip":  {"./x/a/SKILL.md": text, "x/a/scripts/run.py": "pass", "x/a/.DS_Store": "", "__MACOSX/x/a/._SKILL.md": ""},
	} {
		result := s.add(archive.zip(t, name), load.Options{})
		equal(t, name+" has the folder's digest", result.Unchanged, []string{"a"})
		equal(t, name+": diagnostics", result.Diagnostics, []load.Diagnostic{})
	}
	const nameless = "---\ndescription: x\n---\n"
	equal(t, "several", names(s.add(files{"b/SKILL.md": nameless, "c/SKILL.md": nameless}.zip(t, "two.zip"), load.Options{}).Added), []string{"b", "c"})
	equal(t, "named after the archive", names(s.add(files{"SKILL.md": nameless}.zip(t, "d.skill"), load.Options{}).Added), []string{"d"})
	equal(t, "named after the file", names(s.add(files{"e.md": nameless, "private.txt": ""}.at(t, "e.md"), load.Options{}).Added), []string{"e"})
	equal(t, "files beside one .md", s.view("e", "").Files, []string{})

	lone := s.add(files{"f/SKILL.md": nameless, "f/scripts/run.py": ""}.at(t, "f/SKILL.md"), load.Options{})
	equal(t, "named after the folder", names(lone.Added), []string{"f"})
	wantDiagnostic(t, lone.Diagnostics, "f/SKILL.md", "only this file")
}

func TestWhatLeavesAPackageIsRefused(t *testing.T) {
	s := newServer(t)
	for _, name := range []string{"../x", "a/../../x", `..\x`, "/x", `C:\x`} {
		s.refuses(files{"a/SKILL.md": skill("a"), name: "x"}.zip(t, "a.zip"), load.Options{}, problem.Invalid, "leaves the archive")
	}
	for _, target := range []string{"../notes.txt", filepath.Join(t.TempDir(), "notes.txt"), "here/.."} {
		pkg := files{"notes.txt": "private", "a/SKILL.md": skill("a"), "a/here": "-> .", "a/link": "-> " + target}
		s.refuses(pkg.zip(t, "a.zip"), load.Options{}, problem.Invalid, "leaves its package")
		s.refuses(pkg.at(t, "a"), load.Options{}, problem.Invalid, "leaves its package")
	}
	s.refuses(files{"SKILL.md": skill("a"), "link": "-> .", "link/x": "x"}.zip(t, "a.zip"), load.Options{}, problem.Invalid, "twice")

	dir := files{"a/SKILL.md": skill("a")}.at(t, "a")
	check(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o644))
	s.refuses(dir, load.Options{}, problem.Invalid, "pipe")
}

func TestLimits(t *testing.T) {
	s := newServer(t)
	sparse := func(name string, size int64) string {
		check(t, os.WriteFile(name, nil, 0o644))
		check(t, os.Truncate(name, size))
		return name
	}
	s.refuses(sparse(filepath.Join(t.TempDir(), "big.zip"), 50<<20+1), load.Options{}, problem.TooLarge, "50MiB")
	s.refuses(filepath.Dir(sparse(files{"a/SKILL.md": skill("a")}.at(t, "a/data"), 1<<30)), load.Options{}, problem.TooLarge, "256MiB")

	deep := files{"a/SKILL.md": skill("a"), "a/" + strings.Repeat("d/", 70) + "x": ""}
	s.refuses(deep.zip(t, "a.zip"), load.Options{}, problem.TooLarge, "deeper")
	s.refuses(deep.at(t, "a"), load.Options{}, problem.TooLarge, "deeper")

	// raw adds entries that declare a size and hold one byte.
	raw := func(count int, declared uint64) string {
		var archive bytes.Buffer
		w := zip.NewWriter(&archive)
		file, err := w.Create("SKILL.md")
		check(t, err)
		_, err = fmt.Fprint(file, skill("a"))
		check(t, err)
		for i := range count {
			file, err := w.CreateRaw(&zip.FileHeader{Name: fmt.Sprint(i), UncompressedSize64: declared, CompressedSize64: 1, CRC32: 1})
			check(t, err)
			_, err = fmt.Fprint(file, "x")
			check(t, err)
		}
		check(t, w.Close())
		return files{"a.zip": archive.String()}.at(t, "a.zip")
	}
	s.refuses(raw(3, 100<<20), load.Options{}, problem.TooLarge, "expands")
	s.refuses(raw(2, 1<<63), load.Options{}, problem.TooLarge, "expands")
	s.refuses(raw(50_001, 1), load.Options{}, problem.TooLarge, "50000 files")
	s.refuses(raw(1, 0), load.Options{}, problem.Invalid, "cannot read")
	s.refuses(raw(1, 1), load.Options{}, problem.Invalid, "checksum")
	s.refuses(files{"a.zip": string(deep.zipped(t)[:100])}.at(t, "a.zip"), load.Options{}, problem.Invalid, "not a whole zip")
}
