package sandbox

import (
	"io"
	"net"
	"time"

	"github.com/kraal/kraal/internal/problem"
)

// Command is one program to run, and all that it may touch.
type Command struct {
	// Args is the program and its arguments. A bare name is looked up as by
	// [Sandbox.LookPath]; a path is as the program sees it.
	Args []string
	// Env is added, as NAME=value, to the sandbox's own PATH, HOME, TMPDIR,
	// LANG and proxy variables, and overrides them. Nothing is inherited.
	Env []string
	// Dir is the working folder as the program sees it. The default is HOME.
	Dir string
	// Folders are the host folders that the program can reach, besides the
	// system's and the interpreters'.
	Folders []Folder
	// Layout is the one from which the paths in Args, Env and Dir were taken.
	// It may be left out if none of them names Layout.Home or Layout.Tmp.
	Layout Layout

	// Stdin is empty if nil. Run does not wait for a Read that blocks.
	Stdin io.Reader
	// Stdout and Stderr get the output as it is written, and nothing after
	// Run returns. Their Write methods are never called at the same time.
	Stdout, Stderr io.Writer

	// Timeout replaces Limits.Time, if it is not zero.
	Timeout time.Duration

	// Proxy, if set, is the program's only way to the network. HTTP_PROXY and
	// its kin name an address, and Proxy is called in a new goroutine of the
	// worker for each connection made to it. The connection is closed when
	// Proxy returns or the run ends, and Run waits for every call to return.
	Proxy func(net.Conn)
}

// Folder is a host folder that a program can reach.
type Folder struct {
	// Host is its absolute path on the host. A script must not be able to
	// replace any part of that path, so it is never inside a writable Folder.
	Host string
	// At is where it appears in a tier that can move folders, such as
	// "/workspace" or "/skills/xlsx". Ask [Layout.Path] where it really is.
	At string
	// Writable lets the program change it, within Limits.Disk. Such a folder
	// must belong to [Sandbox.Owner]; any other must be readable by all.
	Writable bool
	// Weight is what a writable folder holds, as workspace.Folder.Weight gives
	// it. If it is zero, the folder is walked before the program starts.
	Weight int64
}

// Layout says where one run will find things. Get it from [Sandbox.Layout].
type Layout struct {
	Tier Tier
	// Home and Tmp are the run's HOME and TMPDIR: private, empty at the start
	// and gone at the end. The worker cannot reach them by these paths.
	Home, Tmp string

	private string // the folder that holds both
}

// Path returns where the program sees f.
func (l Layout) Path(f Folder) string {
	if l.Tier == Namespace {
		return f.At
	}
	return f.Host
}

// Result is how a program ended. By then every process that it began is gone.
type Result struct {
	// ExitCode is the program's exit status, or 128 plus the signal that
	// killed it.
	ExitCode int
	// Exceeded is set if a limit ended the run, and names it and its setting.
	Exceeded *problem.Error
	Receipt  Receipt
}

// Tier is a way to confine a program.
type Tier string

// The tiers, best first.
const (
	Namespace Tier = "namespace" // its own view of files, processes and network
	Landlock  Tier = "landlock"  // the host's view, with all else forbidden
	None      Tier = "none"      // unconfined; never chosen automatically
)

// Receipt records how a run was confined. It is stored with every step.
type Receipt struct {
	Tier Tier `json:"tier"`
	// Interpreter is the program that was started, as a path in the sandbox.
	Interpreter string `json:"interpreter,omitempty"`
	// Limits holds each limit in force, by its key under limits: in kraal.yaml.
	Limits map[string]Bound `json:"limits,omitempty"`
	// Exceeded is the key of the limit that ended the run, if one did.
	Exceeded string `json:"exceeded,omitempty"`
	// Allowed and Denied are the hosts that the proxy let through and refused.
	// Whoever supplies Command.Proxy fills them in.
	Allowed []string `json:"allowed,omitempty"`
	Denied  []string `json:"denied,omitempty"`
}

// Bound is a limit's value and how it was kept.
type Bound struct {
	Value string `json:"value"`
	// Polled means that usage was sampled, so it could pass the limit for a
	// moment. Otherwise the limit was enforced exactly.
	Polled bool `json:"polled,omitempty"`
}
