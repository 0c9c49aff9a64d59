package cgroup

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestSweepRemovesOnlyWhatDeadWorkersLeft(t *testing.T) {
	dead := exec.Command("true")
	if err := dead.Run(); err != nil {
		t.Fatal(err)
	}
	parent := t.TempDir()
	stays := map[string]bool{
		fmt.Sprintf("kraal-%d-123", dead.Process.Pid): false,
		fmt.Sprintf("kraal-%d-123", os.Getpid()):      true,
		"kraal-web":                                   true,
		"worker":                                      true,
	}
	for name := range stays {
		if err := os.Mkdir(filepath.Join(parent, name), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	sweep(parent)
	for name, want := range stays {
		if _, err := os.Stat(filepath.Join(parent, name)); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}
