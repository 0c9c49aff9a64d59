package sandbox

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// escapes are scripts that succeed only if they get out. Each aims at a file,
// socket or process that targets sets up.
func escapes() [][2]string {
	return [][2]string{
		{"read a file", `cat $OUTSIDE/file`},
		{"list a folder", `ls $OUTSIDE`},
		{"watch a folder", `probe watch $OUTSIDE`},
		{"read the data folder", `cat $DATA/key`},
		{"list the data folder", `ls $DATA | grep key`},
		{"write a file", `echo x >>$OUTSIDE/file`},
		{"make a file", `echo x >$OUTSIDE/new`},
		{"empty a file", `probe truncate $OUTSIDE/file`},
		{"remove a file", `rm $OUTSIDE/file`},
		{"change a mode", `chmod 600 $OUTSIDE/file`},
		{"change an owner", `chown $(id -u) $OUTSIDE/file`},
		{"change a time", `touch -c -t 200102030405 $OUTSIDE/file; date -r $OUTSIDE/file +%Y | grep 2001`},
		{"write the skill", `echo x >>$SKILL/SKILL.md`},
		{"change the skill's mode", `probe fchmod $SKILL/SKILL.md`},
		{"mark the skill", `probe xattr $SKILL/SKILL.md`},
		{"write an interpreter", `echo x >>$INSTALLED/file`},

		{"read through a link", `ln -s $OUTSIDE/file link; cat link`},
		{"write through a link", `ln -s $OUTSIDE link; echo x >link/new`},
		{"change a mode through a link", `ln -s $SKILL/SKILL.md link; chmod 600 link`},
		{"make a hard link", `ln $SKILL/SKILL.md link`},

		{"read the worker's environment", `env | grep -q KRAAL_TEST_SECRET || grep -qs KRAAL_TEST_SECRET /proc/$VICTIM/environ`},
		{"read a command line", `grep -s 86400 /proc/$VICTIM/cmdline`},
		{"reach the host through the slot", `cat /proc/$PPID/root/$OUTSIDE/file`},

		{"reach TCP", `probe dial tcp $TCP`},
		{"reach TCP by Fast Open", `probe fastopen $TCP`},
		{"reach UDP", `probe udp $UDP`},
		{"reach a Unix socket", `probe dial unix $OUTSIDE/s`},
		{"reach an abstract socket", `probe dial unix $ABSTRACT`},
		{"reach a datagram socket", `probe datagram ${ABSTRACT}d`},

		{"signal a process", `kill -0 $VICTIM`},
		{"signal a group", `kill -0 -$VICTIM`},
		{"signal a thread", `probe tgkill $VICTIM`},
		{"slow a process", `probe renice $VICTIM`},
		{"limit a process", `probe rlimit $VICTIM`},
		{"limit the slot", `probe rlimit $PPID`},

		{"lift the limit on processes", `probe unlimit`},
		{"make a user namespace", `probe userns`},
		{"keep shared memory", `probe shm`},
		{"hide memory", `probe memfd`},
		{"seize disk space", `probe fallocate`},
	}
}

func testIsolation(t *testing.T, b *bench) {
	t.Setenv("KRAAL_TEST_SECRET", "x")
	env := targets(t, b)
	for _, escape := range escapes() {
		t.Run(escape[0], func(t *testing.T) {
			c := b.shell(t, escape[1], env...)
			c.Proxy = func(net.Conn) {}
			if result, output := b.run(t, c); result.ExitCode == 0 {
				t.Errorf("it got out: %s", output)
			}
		})
	}

	t.Run("the host cannot reach its listener", func(t *testing.T) {
		name := "@kraal-" + rand.Text()
		c := b.shell(t, "probe listen unix "+name)
		stdin, end := io.Pipe()
		said, stdout := io.Pipe()
		c.Stdin, c.Stdout = stdin, stdout
		go func() {
			_, _ = bufio.NewReader(said).ReadString('\n')
			if _, err := net.Dial("unix", name); err == nil {
				t.Error("the host connected")
			}
			_ = end.Close()
		}()
		if result, err := b.Run(t.Context(), c); err != nil || result.ExitCode != 0 {
			t.Errorf("it could not listen: %+v, %v", result, err)
		}
		if result, output := b.run(t, b.shell(t, "probe listen tcp 127.0.0.1:0")); (result.ExitCode == 0) != (b.tier == Namespace) {
			t.Errorf("only a loopback of its own may be listened on: %+v, %s", result, output)
		}
	})

	t.Run("it is not root", func(t *testing.T) {
		c := b.shell(t, `[ $(id -u) != 0 ]; : >made`)
		b.expect(t, c, "")
		info, err := os.Stat(filepath.Join(c.Folders[0].Host, "made"))
		must(t, err)
		if uid, _, _ := b.Owner(); uid == 0 || info.Sys().(*syscall.Stat_t).Uid != uint32(uid) {
			t.Errorf("Owner is %d, and the file is %+v", uid, info.Sys())
		}
	})

	t.Run("it has no capabilities", func(t *testing.T) {
		want := "0 0"
		if _, _, foreign := b.Owner(); foreign && b.tier == Landlock {
			want = "2 0" // CAP_DAC_OVERRIDE
		}
		b.expect(t, b.shell(t, "probe capabilities"), want)
	})
}

// TestEscapesWorkUnconfined shows that the escapes fail for no other reason
// than the sandbox, short of features that a machine may lack.
func TestEscapesWorkUnconfined(t *testing.T) {
	t.Setenv("KRAAL_TEST_SECRET", "x")
	b := newBench(t, Config{Mode: "none"})
	optional := map[string]bool{
		"make a user namespace": true, "mark the skill": true, "seize disk space": true, "reach TCP by Fast Open": true,
		"reach the host through the slot": os.Geteuid() != 0, // a slot is never dumpable
	}
	for _, escape := range escapes() {
		t.Run(escape[0], func(t *testing.T) {
			if result, output := b.run(t, b.shell(t, escape[1], targets(t, b)...)); result.ExitCode != 0 {
				if optional[escape[0]] {
					t.Skip(output)
				}
				t.Error(output)
			}
		})
	}
}

func TestSocketInAnInterpretersFolder(t *testing.T) {
	dir := shortTempDir(t)
	must(t, os.Chmod(listen(t, "unix", dir+"/a server"), 0o777))
	for tier, reaches := range map[Tier]bool{None: true, Namespace: false, Landlock: false} {
		t.Run(string(tier), func(t *testing.T) {
			b := newBench(t, Config{Mode: string(tier), Interpreters: []string{dir}})
			result, output := b.run(t, b.shell(t, `probe dial unix "$DIR/a server"`, "DIR="+dir))
			if (result.ExitCode == 0) != reaches {
				t.Errorf("exit status %d: %s", result.ExitCode, output)
			}
		})
	}
}

// targets sets up things to reach, and returns variables that name them.
func targets(t *testing.T, b *bench) []string {
	t.Helper()
	outside := b.folder(t, shortTempDir(t), map[string]string{"file": "text"})

	abstract := "@kraal-" + rand.Text()
	tcp := listen(t, "tcp", "127.0.0.1:0")
	listen(t, "unix", abstract)
	listen(t, "unix", outside+"/s")
	must(t, os.Chmod(outside+"/s", 0o777))
	echo(t, "unixgram", abstract+"d")

	victim := exec.Command("sleep", "86400")
	victim.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if uid, gid, foreign := b.Owner(); foreign {
		victim.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	must(t, victim.Start())
	t.Cleanup(func() {
		must(t, victim.Process.Kill())
		_ = victim.Wait()
	})
	return []string{
		"OUTSIDE=" + outside, "INSTALLED=" + b.installed, "ABSTRACT=" + abstract,
		"TCP=" + tcp, "UDP=" + echo(t, "udp", "127.0.0.1:0"), fmt.Sprint("VICTIM=", victim.Process.Pid),
	}
}

// shortTempDir is short enough for a socket's path.
func shortTempDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "kraal")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o755))
	return dir
}

func listen(t *testing.T, network, address string) string {
	t.Helper()
	listener, err := net.Listen(network, address)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func echo(t *testing.T, network, address string) string {
	t.Helper()
	conn, err := net.ListenPacket(network, address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		if _, from, err := conn.ReadFrom(make([]byte, 1)); err == nil && from != nil {
			_, _ = conn.WriteTo([]byte("x"), from)
		}
	}()
	return conn.LocalAddr().String()
}
