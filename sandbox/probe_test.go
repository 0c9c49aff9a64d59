package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// probe is a tool that does, inside the sandbox, what a shell cannot.
func probe(args []string) int {
	probes := systemProbes()
	probes["echo"] = func(args []string) error {
		_, err := fmt.Printf("%q\n", args)
		return err
	}
	probes["dial"] = func(args []string) error {
		_, err := net.DialTimeout(args[0], args[1], 5*time.Second)
		return err
	}
	probes["listen"] = func(args []string) error { // until stdin ends
		listener, err := net.Listen(args[0], args[1])
		if err == nil {
			fmt.Println(listener.Addr())
			_, err = io.Copy(io.Discard, os.Stdin)
			_ = listener.Close()
		}
		return err
	}
	probes["proxy"] = talkToProxy
	probes["hold"] = holdMemory
	if err := probes[args[0]](args[1:]); err != nil {
		fmt.Println(err)
		return 1
	}
	return 0
}

// talkToProxy sends its argument, and prints the answer.
func talkToProxy(args []string) error {
	conn, err := net.Dial("tcp", strings.TrimPrefix(os.Getenv("HTTPS_PROXY"), "http://"))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(conn, args[0])
	_, copyErr := io.Copy(os.Stdout, conn)
	return cmp.Or(err, copyErr)
}

// holdMemory touches some MiB, and keeps them for some milliseconds. Given a
// program, it starts that again and again meanwhile.
func holdMemory(args []string) error {
	memory, err := unix.Mmap(-1, 0, number(args[0])<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	for i := 0; i < len(memory); i += 4096 {
		memory[i] = 1
	}
	end := time.Now().Add(time.Duration(number(args[1])) * time.Millisecond)
	for len(args) > 2 && err == nil && time.Now().Before(end) {
		err = exec.Command(args[2]).Run()
	}
	time.Sleep(time.Until(end))
	return err
}

// worker is a tool that runs a script in a sandbox of its own, as a worker
// does, after its binary has been deleted as go run would.
func worker(args []string) int {
	toolNames.Store(&[]string{"probe"}) // Init does not get this far in a tool
	s, err := New(Config{Mode: args[0], Dir: args[1], Limits: small})
	if err = errors.Join(err, os.Remove(os.Args[0])); err == nil {
		_, err = s.Run(context.Background(), Command{Args: []string{"sh", "-ec", args[2]}, Stdout: os.Stdout, Stderr: os.Stdout})
	}
	fmt.Println(err)
	return 1
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}
