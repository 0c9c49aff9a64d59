package api

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/workspace"
)

// Step is one step of a job: a skill's script, a shell command or a question.
type Step = library.Step

// Duration is a time.Duration that is written "90s" or "10m".
type Duration = userfile.Duration

// Request asks for a job. It is also the shape of a job file.
type Request struct {
	// ID is a UUIDv7 that makes a resend harmless. Clients fill it in.
	ID    string `json:"id,omitempty" yaml:"-"`
	Agent string `json:"agent,omitempty" yaml:"agent"`
	Title string `json:"title,omitempty" yaml:"title"`
	// Key makes the request idempotent: the agent's next request with this key
	// returns the same job, or is a conflict if it asks for something else.
	Key string `json:"key,omitempty" yaml:"key"`

	Task     string `json:"task,omitempty" yaml:"task"`
	Template string `json:"template,omitempty" yaml:"template"` // a plugin
	Steps    []Step `json:"steps,omitempty" yaml:"steps"`
	// Kind names a Go handler, which receives Args.
	Kind string `json:"kind,omitempty" yaml:"kind"`
	Args any    `json:"args,omitempty" yaml:"args"`

	// Inputs are files and folders on the client's machine, and Files are
	// inputs given inline. The client turns both into Upload.
	Inputs []string          `json:"-" yaml:"inputs"`
	Files  map[string]string `json:"files,omitempty" yaml:"files"`
	Upload Upload            `json:"upload,omitzero" yaml:"-"`
	// Draft is a skill for this job alone. Only an admin may send one.
	Draft *library.Version `json:"draft,omitempty" yaml:"-"`

	Policy `yaml:",inline"`
	// The job starts no sooner than Delay from now, or than At, and only once
	// the jobs in After have succeeded. It gets their artifacts in after/<n>/.
	Delay Duration  `json:"delay,omitempty" yaml:"delay"`
	At    time.Time `json:"at,omitzero" yaml:"at"`
	After []string  `json:"after,omitempty" yaml:"after"`
}

// Policy says which model a job gets, how it competes for slots, and when it is given up.
type Policy struct {
	// Model is the profile that carries out a task that has no steps. It defaults
	// to the agent's. What Budget leaves out is 200 turns, two million tokens and two hours.
	Model  string `json:"model,omitempty" yaml:"model"`
	Budget Budget `json:"budget,omitzero" yaml:"budget"`
	// Timeout bounds the running time of one attempt. Zero means no bound.
	Timeout Duration `json:"timeout,omitempty" yaml:"timeout"`
	// MaxAttempts defaults to 1 for steps and 3 for a model or a handler.
	MaxAttempts int `json:"max_attempts,omitempty" yaml:"max_attempts"`
	// Priority orders one agent's jobs, highest first.
	Priority int `json:"priority,omitempty" yaml:"priority"`
	// The job starts only while fewer than ConcurrencyLimit (default 1) of the
	// agent's jobs with this ConcurrencyKey are running.
	ConcurrencyKey   string `json:"concurrency_key,omitempty" yaml:"concurrency_key"`
	ConcurrencyLimit int    `json:"concurrency_limit,omitempty" yaml:"concurrency_limit"`
}

// Upload is a request's inputs in the blob store.
type Upload struct {
	Pack   workspace.Pack `json:"pack"`
	Digest string         `json:"digest,omitempty"` // of the files; set if the request has a key
}

// Limits on one request.
const (
	MaxSteps    = 500
	MaxSkills   = 2000 // summed over the steps
	MaxAfter    = 1000
	MaxAttempts = 1000
	MaxName     = 256       // bytes in a title, key or kind
	MaxText     = 120 << 10 // bytes in a task or message; the kernel allows a variable 128 KiB
)

// Validate checks all that can be checked without the library.
func (r *Request) Validate() error {
	invalid := func(format string, args ...any) *Error { return problem.New(problem.Invalid, format, args...) }
	skills := 0
	for _, step := range r.Steps {
		skills += len(step.Skills)
	}
	for _, limit := range []struct {
		what      string
		size, max int
	}{
		{"bytes in the title", len(r.Title), MaxName}, {"bytes in the key", len(r.Key), MaxName},
		{"bytes in the kind", len(r.Kind), MaxName}, {"bytes in the concurrency key", len(r.ConcurrencyKey), MaxName},
		{"bytes in the model's name", len(r.Model), MaxName}, {"bytes in the task", len(r.Task), MaxText}, {"steps", len(r.Steps), MaxSteps},
		{"skills in its steps", skills, MaxSkills}, {"jobs in after", len(r.After), MaxAfter}, {"attempts", r.MaxAttempts, MaxAttempts},
	} {
		if limit.size > limit.max {
			return problem.New(problem.TooLarge, "the job has %d %s; the limit is %d", limit.size, limit.what, limit.max).
				WithHint("shorten it; long text can go in an input file")
		}
	}
	handler := cmp.Or(r.Kind, KindSteps) != KindSteps
	switch {
	case handler && len(r.Steps) > 0:
		return invalid("the job has both steps and the kind %q", r.Kind).WithHint("a handler's job takes args, not steps")
	case !handler && r.Args != nil:
		return invalid("the job has args but no kind").WithHint("a script's args belong in its step")
	case r.Model != "" && (len(r.Steps) > 0 || handler && r.Kind != KindModel):
		return invalid("the job has both a model and steps or a kind").WithHint("a model chooses its own steps, so keep one")
	case r.Model != "" && strings.TrimSpace(r.Task) == "":
		return invalid("the job has a model but no task").WithHint("say what it is to do")
	case !handler && len(r.Steps) == 0 && r.Template == "" && strings.TrimSpace(r.Task) == "":
		return invalid("the job has nothing to run").WithHint("give it steps, a --skill and --script, a --template, or a task and a --model")
	case r.MaxAttempts < 0 || r.ConcurrencyLimit < 0 || r.Timeout < 0 || r.Delay < 0:
		return invalid("a count or a time in the job is negative").WithHint("leave it out for the default")
	case r.ConcurrencyLimit > 0 && r.ConcurrencyKey == "":
		return invalid("the job has a concurrency_limit but no concurrency_key").WithHint("name what the limit applies to")
	case r.Delay > 0 && !r.At.IsZero():
		return invalid("the job has both delay and at").WithHint("keep one")
	case strings.ContainsRune(r.Task, 0):
		return invalid("the task holds a NUL byte").WithHint("pass binary data as an input file")
	}
	for i, step := range r.Steps {
		if err := step.Validate(); err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return cmp.Or(r.Budget.Validate(), library.ValidateAgent(cmp.Or(r.Agent, DefaultAgent)))
}

// HasFiles reports whether r has inputs that are not uploaded yet.
func (r *Request) HasFiles() bool { return len(r.Inputs)+len(r.Files) > 0 }

// TakeFiles takes Inputs and Files out of r and, if r has a key, sets
// Upload.Digest. The caller uploads them and sets Upload.Pack.
func (r *Request) TakeFiles() (files *workspace.Builder, err error) {
	if r.Upload != (Upload{}) {
		return nil, problem.New(problem.Invalid, "the job has both an upload and files").WithHint("put all files in the upload")
	}
	files = workspace.NewBuilder()
	for _, input := range r.Inputs {
		path, err := filepath.Abs(input) // so that "." has a base name
		if err != nil {
			return nil, err
		}
		if err := files.AddPath(input, filepath.Base(path)); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Files)) {
		if err := files.AddBytes(name, []byte(r.Files[name])); err != nil {
			return nil, err
		}
	}
	if r.Inputs, r.Files = nil, nil; r.Key != "" {
		r.Upload.Digest, err = files.Digest(".")
	}
	return files, err
}
