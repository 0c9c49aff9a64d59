package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A setting is a kind of machine on which every promise must hold.
type setting struct {
	name     string
	tier     Tier
	maxABI   int
	ordinary bool // run by an ordinary user, though the tests are run by root
}

func settings() []setting {
	all := []setting{
		{name: "namespace", tier: Namespace},
		{name: "landlock", tier: Landlock},
		{name: "landlock-abi3", tier: Landlock, maxABI: 3},
	}
	if os.Geteuid() == 0 || os.Getenv("KRAAL_TEST_SETTING") != "" {
		for _, s := range all {
			s.name, s.ordinary = s.name+"-ordinary", true
			all = append(all, s)
		}
	}
	return all
}

// TestContract runs one suite in every setting. Those that need another user,
// or a worker that is denied user namespaces, get a process of their own.
func TestContract(t *testing.T) {
	for _, s := range settings() {
		t.Run(s.name, func(t *testing.T) {
			config := Config{Mode: string(s.tier), maxABI: s.maxABI}
			if os.Getenv("KRAAL_TEST_SETTING") == "" && (s.ordinary || s.tier == Landlock) {
				t.Parallel()
				rerun(t, s)
				return
			}
			if s.tier == Landlock {
				denyUserNamespaces(t)
				config.Mode = "auto"
			}
			b := newBench(t, config)
			if b.tier != s.tier {
				t.Fatalf("the tier is %s, want %s", b.tier, s.tier)
			}
			for _, part := range []struct {
				name string
				test func(*testing.T, *bench)
			}{
				{"running", testRunning}, {"isolation", testIsolation}, {"lifetime", testLifetime},
				{"limits", testLimits}, {"proxy", testProxy}, {"diagnosis", testDiagnosis},
			} {
				t.Run(part.name, func(t *testing.T) { part.test(t, b) })
			}
		})
	}
}

func rerun(t *testing.T, s setting) {
	t.Helper()
	dir := tempDir(t)
	must(t, os.Chmod(filepath.Dir(dir), 0o755))
	must(t, os.Chmod(dir, 0o777))
	cmd := exec.CommandContext(t.Context(), copySelf(t, filepath.Join(dir, "test")),
		"-test.v", "-test.timeout=3m", "-test.run=^TestContract$/^"+s.name+"$")
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "KRAAL_TEST_SETTING="+s.name, "PATH=/usr/local/bin:/usr/bin:/bin", "HOME="+dir, "TMPDIR="+dir)
	if s.ordinary {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 54321, Gid: 54321}}
	}
	out, err := cmd.CombinedOutput()
	switch output := string(out); {
	case err == nil && strings.Contains(output, "--- SKIP: "+t.Name()+" "):
		t.Skip(output)
	case err != nil || !strings.Contains(output, "--- PASS: "+t.Name()+" "):
		t.Fatalf("%v\n%s", err, output)
	}
}

func copySelf(t *testing.T, path string) string {
	t.Helper()
	binary, err := os.ReadFile("/proc/self/exe")
	must(t, err)
	syscall.ForkLock.RLock() // see binary.copyTo
	defer syscall.ForkLock.RUnlock()
	must(t, os.WriteFile(path, binary, 0o755))
	return path
}

// denyUserNamespaces does to this process what Docker's filter does. It denies
// pivot_root as well, for a slot started in a cgroup by clone3.
func denyUserNamespaces(t *testing.T) {
	t.Helper()
	const load, ret = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_RET | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: load, K: 0},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_PIVOT_ROOT, Jt: 3},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_CLONE, Jf: 3},
		{Code: load, K: 16},
		{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: unix.CLONE_NEWUSER, Jf: 1},
		{Code: ret, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: ret, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	must(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program))); errno != 0 {
		t.Fatal(errno)
	}
}

func testDiagnosis(t *testing.T, b *bench) {
	d, err := b.Diagnose(t.Context())
	must(t, err)
	if d.Tier != b.tier || len(d.Limits) != 5 || len(d.Interpreters) != 3 {
		t.Errorf("diagnosis: %+v", d)
	}
	if b.tier == Landlock && (len(d.Refused) != 1 || d.Refused[0].Tier != Namespace ||
		!strings.Contains(d.Refused[0].Reason, "not permitted") || d.Refused[0].Fix == "") {
		t.Errorf("refused: %+v, want the namespace tier, with its reason and fix", d.Refused)
	}
	for _, in := range d.Interpreters {
		if found := in.Path != ""; found != (in.Version != "") || found == (in.Fix != "") {
			t.Errorf("%+v: want a version if it is found, and else a fix", in)
		}
	}
}
