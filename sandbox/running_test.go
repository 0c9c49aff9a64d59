package sandbox

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/kraal/kraal/internal/problem"
)

// testRunning checks what a script can do.
func testRunning(t *testing.T, b *bench) {
	for _, c := range []struct{ name, script, want string }{
		{"its folders", `cat $SKILL/SKILL.md $SHOWN/var/public; mkdir a b; echo x >a/f; mv a/f b; ln b/f a/g; ls a`, "skillpublicg"},
		{"its home", `ls -A $HOME | grep -vx .config || :; ls -A $TMPDIR | grep -v ^Test || :; echo a >$HOME/f; echo b >$TMPDIR/f; cat $HOME/f $TMPDIR/f`, "a\nb"},
		{"its settings", `mkdir -p ~/.config; echo mine >~/.config/f; cat ${XDG_CONFIG_HOME-$HOME/.config}/f`, "mine"},
		{"its devices", `head -c 4 /dev/urandom >/dev/null; echo out >/dev/stdout; cat /dev/stdin`, "out"},
		{"modes and times", `echo 'echo ran' >f; chmod 700 f; ./f; touch -t 200102030405 f; cp -p f g; ln -s f l
			mkdir d; tar c g l | tar xC d; ls -l d/g | cut -c 1-10; date -r d/g +%Y; chown $(id -u) f`, "ran\n-rwx------\n2001"},
		{"signals among its own", `sleep 30 & kill $!; wait $! 2>/dev/null || echo $?; trap 'echo got' USR1; kill -USR1 0`, "143\ngot"},
		{"a tool", `probe echo 'a b' ''`, `["a b" ""]`},
	} {
		t.Run(c.name, func(t *testing.T) { b.expect(t, b.shell(t, c.script), c.want) })
	}

	t.Run("the worker sees its files", func(t *testing.T) {
		c := b.shell(t, "echo hello >out")
		b.expect(t, c, "")
		if text, err := os.ReadFile(filepath.Join(c.Folders[0].Host, "out")); string(text) != "hello\n" {
			t.Errorf("read %q, %v", text, err)
		}
	})

	t.Run("arguments and variables arrive as given", func(t *testing.T) {
		long := strings.Repeat("x", 100_000)
		b.expect(t, Command{Args: []string{"probe", "echo", "caf\xe9", long, long, long}},
			fmt.Sprintf("%q", []string{"caf\xe9", long, long, long}))
		b.expect(t, Command{Args: []string{"printenv", "LANG"}, Env: []string{"LANG=x", "LANG=C"}}, "C")
	})

	t.Run("exit status", func(t *testing.T) {
		for script, want := range map[string]int{"exit 7": 7, "kill -9 $$": 137} {
			if result, _ := b.run(t, b.shell(t, script)); result.ExitCode != want || result.Receipt.Tier != b.tier {
				t.Errorf("%s: %+v, want status %d", script, result, want)
			}
		}
	})

	t.Run("streams flow while it runs", func(t *testing.T) {
		c := b.shell(t, `echo ready; read answer; echo "got $answer" >&2`)
		stdin, answer := io.Pipe()
		defer answer.Close() // only now, so Run must not wait for the end of Stdin
		said, stdout := io.Pipe()
		var stderr strings.Builder
		c.Stdin, c.Stdout, c.Stderr = stdin, stdout, &stderr
		go func() {
			line, _ := bufio.NewReader(said).ReadString('\n')
			_, _ = io.WriteString(answer, line)
		}()
		if _, err := b.Run(t.Context(), c); err != nil || stderr.String() != "got ready\n" {
			t.Errorf("stderr %q, error %v", stderr.String(), err)
		}
	})

	t.Run("output that cannot be kept fails the run", func(t *testing.T) {
		c := b.shell(t, "echo a; sleep 30")
		reader, writer := io.Pipe()
		c.Stdout = writer
		must(t, reader.Close())
		if _, err := b.Run(t.Context(), c); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("error %v", err)
		}
	})

	t.Run("many at once", func(t *testing.T) {
		var runs sync.WaitGroup
		for i := range 6 {
			c := b.shell(t, fmt.Sprintf("echo %d >$HOME/n; cat $HOME/n", i))
			runs.Go(func() {
				var out strings.Builder
				c.Stdout = &out
				if _, err := b.Run(t.Context(), c); err != nil || out.String() != fmt.Sprintln(i) {
					t.Errorf("run %d printed %q, %v", i, out.String(), err)
				}
			})
		}
		runs.Wait()
	})

	t.Run("what cannot start", func(t *testing.T) {
		for _, c := range []struct {
			Command
			want problem.Code
		}{
			{Command{}, problem.Invalid},
			{Command{Args: []string{"sh", "a\x00b"}}, problem.Invalid},
			{Command{Args: []string{"no-such-program"}}, problem.NotFound},
			{Command{Args: []string{"/no/such/program"}}, problem.NotFound},
			{Command{Args: []string{"sh"}, Dir: "/no/such/folder"}, problem.NotFound},
			{Command{Args: []string{"sh", strings.Repeat("x", 4<<20)}}, problem.TooLarge},
			{Command{Args: []string{"sh"}, Folders: []Folder{{Host: "here", At: "/here"}}}, problem.Invalid},
			{Command{Args: []string{"sh"}, Folders: []Folder{{Host: b.shown, At: "/all"}}}, problem.Forbidden},
		} {
			if _, err := b.Run(t.Context(), c.Command); !problem.Is(err, c.want) {
				t.Errorf("%.40q: error %v, want %s", c.Args, err, c.want)
			}
		}
		b.expect(t, b.shell(t, "echo still works"), "still works")
	})
}

func TestUnconfined(t *testing.T) {
	b := newBench(t, Config{Mode: "none"})
	testRunning(t, b)
	result, _ := b.run(t, b.shell(t, ""))
	if _, kept := result.Receipt.Limits["memory"]; kept || result.Receipt.Tier != None {
		t.Errorf("the receipt claims too much: %+v", result.Receipt)
	}
}

func TestNewRefusesBadSettings(t *testing.T) {
	for _, config := range []Config{
		{Mode: "docker"},
		{Limits: Limits{Memory: 512}},
		{Limits: Limits{Processes: -1}},
	} {
		config.Dir = t.TempDir()
		if _, err := New(config); !problem.Is(err, problem.Invalid) {
			t.Errorf("%+v: error %v", config, err)
		}
	}
}

func TestCloseEndsRunsAndLeavesNothing(t *testing.T) {
	b := newBench(t, Config{})
	c := b.shell(t, "probe proxy hello; sleep 30")
	closed := make(chan error)
	c.Proxy = func(net.Conn) { // it may start runs of its own, even while Close waits
		go func() { closed <- b.Close() }()
		for err := error(nil); err == nil; {
			_, err = b.Run(t.Context(), Command{Args: []string{"true"}})
		}
		_, _ = b.Layout()
	}
	if _, err := b.Run(t.Context(), c); !problem.Is(err, problem.Unavailable) {
		t.Errorf("error %v", err)
	}
	must(t, <-closed)
	if left, err := os.ReadDir(b.config.Dir); len(left) > 0 || err != nil {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestNoTierRefusesToRun(t *testing.T) {
	s, err := New(Config{Mode: "landlock", Dir: t.TempDir(), maxABI: 2})
	must(t, err)
	_, err = s.Run(t.Context(), Command{Args: []string{"true"}})
	if !problem.Is(err, problem.Unavailable) || !strings.Contains(problem.From(err).Hint, "--sandbox=none") {
		t.Errorf("error %v", err)
	}
	if d, err := s.Diagnose(t.Context()); err != nil || d.Tier != "" || len(d.Refused) != 1 {
		t.Errorf("diagnosis %+v, %v", d, err)
	}
	must(t, s.Close())
}
