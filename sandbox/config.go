package sandbox

import "github.com/kraal/kraal/internal/userfile"

// Config sets up a [Sandbox].
type Config struct {
	// Mode is a tier's name, or "auto" or "" for the best that really starts.
	Mode string
	// Dir is a scratch folder for this Sandbox alone. It is made if missing.
	Dir string
	// Hidden lists folders that no program may see, even if they lie below a
	// system or interpreter folder: the data folder, above all. Dir is always
	// hidden. A Command's own Folders may lie inside them.
	Hidden []string
	Limits Limits
	// Interpreters are programs, or virtual environments, to put first on the
	// sandbox's PATH. Python and Node are otherwise found on the worker's.
	Interpreters []string
}

// Limits bounds each run. It is the limits: section of kraal.yaml, and a zero
// field takes its default.
type Limits struct {
	// Time is how long a run may last. The default is 10m.
	Time userfile.Duration `json:"time,omitempty" yaml:"time"`
	// Memory is what all its processes may hold. The default is 2GiB.
	Memory userfile.Size `json:"memory,omitempty" yaml:"memory"`
	// Processes counts processes and threads. The default is 512.
	Processes int `json:"processes,omitempty" yaml:"processes"`
	// Disk is how much it may add to its folders. The default is 2GiB.
	Disk userfile.Size `json:"disk,omitempty" yaml:"disk"`
	// Output is what it may write to stdout and stderr. The default is 16MiB.
	Output userfile.Size `json:"output,omitempty" yaml:"output"`
}
