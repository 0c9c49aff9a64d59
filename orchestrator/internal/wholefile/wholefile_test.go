package wholefile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAFileAppearsOnlyWhenCommitted(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	expect := func(when, want string, err error) {
		t.Helper()
		names, _ := os.ReadDir(dir)
		if got, _ := os.ReadFile(path); err != nil || string(got) != want || len(names) != 1 {
			t.Fatalf("%s: the file holds %q among %v; %v", when, got, names, err)
		}
	}
	begin := func(text string) *File {
		f, err := Create(path)
		if err != nil {
			t.Fatal(err)
		}
		if _, err = f.WriteString(text); !f.named {
			expect("as a kill would leave it", "old", err)
		}
		return f
	}
	expect("at first", "old", os.WriteFile(path, []byte("old"), 0o644))
	expect("discarded", "old", begin("lost").Close())
	f := begin("new")
	expect("committed", "new", errors.Join(f.Commit(), f.Close()))
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("the file is %+v, %v", info, err)
	}
}
