package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/kraal/kraal/sandbox"
)

// sandboxStart times a shell that does nothing, with a workspace and a skill, to its exit.
func sandboxStart(ctx context.Context, t *trial, uid, gid int, run func(workspace string, args ...string) error) (float64, error) {
	if err := os.Mkdir(t.jobsDir(), 0o755); err != nil {
		return 0, err
	}
	if err := os.Chown(t.jobsDir(), uid, gid); err != nil {
		return 0, err
	}
	return t.latency(ctx, t.size(50), t.size(200), func(int) error { return run(t.jobsDir(), "/bin/sh", "-c", ":") })
}

func kraalSandbox(ctx context.Context, t *trial) (float64, error) {
	box, err := sandbox.New(sandbox.Config{Dir: filepath.Join(t.dir, "sandbox")})
	if err != nil {
		return 0, err
	}
	t.onStop(box.Close)
	uid, gid, _ := box.Owner()
	return sandboxStart(ctx, t, uid, gid, func(workspace string, args ...string) error {
		result, err := box.Run(ctx, sandbox.Command{Args: args, Folders: []sandbox.Folder{
			{Host: workspace, At: "/workspace", Writable: true},
			{Host: filepath.Join(t.plugin(), skillDir), At: "/skills/stamp"},
		}})
		if err == nil && (result.ExitCode != 0 || result.Receipt.Tier != sandbox.Namespace) {
			return fmt.Errorf("the shell exited with %d, in the tier %s", result.ExitCode, result.Receipt.Tier)
		}
		return err
	})
}

func bubblewrapSandbox(ctx context.Context, t *trial) (float64, error) {
	return sandboxStart(ctx, t, os.Getuid(), os.Getgid(), func(workspace string, args ...string) error {
		return bubblewrap(t, workspace, args...)
	})
}

func bubblewrap(t *trial, workspace string, args ...string) error {
	const options = `--unshare-all --die-with-parent --ro-bind /usr /usr --proc /proc --dev /dev --tmpfs /tmp
		--symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 --chdir /workspace`
	folders := []string{"--bind", workspace, "/workspace", "--ro-bind", filepath.Join(t.plugin(), skillDir), "/skill"}
	cmd := exec.Command("bwrap", slices.Concat(strings.Fields(options), folders, args)...)
	cmd.Env, cmd.Stderr = []string{"SKILL_OUTPUT_DIR=/workspace"}, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C lets it finish
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("bwrap: %w", err)
	}
	return nil
}
