package wire

import (
	"syscall"
	"time"

	"github.com/kraal/kraal/sandbox/internal/view"
)

// The tiers.
const (
	Namespace = "namespace"
	Landlock  = "landlock"
	None      = "none"
)

// The limits, by their keys in kraal.yaml. Reserve is the part of the disk
// limit that has no setting: the free space that is kept for the log.
const (
	Time      = "time"
	Memory    = "memory"
	Processes = "processes"
	Disk      = "disk"
	Output    = "output"
	Reserve   = "reserve"
)

// Where Kraal's own folders appear in the namespace tier.
const (
	ToolsDir   = "/.kraal/bin"
	PrivateDir = "/.kraal/run"
)

// ScriptID is the user and group of a root worker's scripts, and of every
// script as seen from within the namespace tier. Neither Debian nor systemd
// hands it out, and it lies within the range that a rootless container maps.
const ScriptID = 65530

// Setup is what holds for all of a slot's runs.
type Setup struct {
	Tier string
	View view.View
	// Sockets lie in the view, and are to be covered.
	Sockets []string
	Tools   string // the host folder of the in-sandbox tools
	// MaxABI, if not zero, caps the version of Landlock in use.
	MaxABI int

	Memory, Disk int64
	Processes    int
}

// Request is one run. It travels with stdin, stdout and stderr.
type Request struct {
	Path      string
	Args, Env []string
	Dir       string
	Folders   []Folder
	// Private is the folder to make for the run, with "home" and "tmp" in it.
	Private string
	Timeout time.Duration
	Proxy   bool
}

// Folder is a host folder that one run can reach.
type Folder struct {
	Host, At string
	Writable bool
	Weight   int64
}

// Report is news from a slot. Unless Done is set, it travels with a connection
// that the program made to the proxy.
type Report struct {
	Done     bool
	ExitCode int
	Exceeded string // the limit that ended the run
	// Failure says why the slot or the run could not start. Errno is set too
	// if it was the program itself that could not be executed.
	Failure string
	Errno   syscall.Errno
}
