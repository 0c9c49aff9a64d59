package sandbox

import (
	"cmp"
	"strconv"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/sandbox/internal/wire"
)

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

// resolved fills in the defaults, and refuses limits that no program could meet.
func (l Limits) resolved() (Limits, error) {
	const most = 1 << 50 // keeps sums of sizes from overflowing
	l = Limits{
		Time:      cmp.Or(l.Time, userfile.Duration(10*time.Minute)),
		Memory:    min(cmp.Or(l.Memory, 2<<30), most),
		Processes: cmp.Or(l.Processes, 512),
		Disk:      min(cmp.Or(l.Disk, 2<<30), most),
		Output:    cmp.Or(l.Output, 16<<20),
	}
	if l.Time < 0 || l.Processes < 0 || l.Disk < 0 || l.Output < 0 {
		return l, problem.New(problem.Invalid, "a limit is negative").WithHint("correct it under limits in kraal.yaml")
	}
	if l.Memory < 8<<20 {
		return l, problem.New(problem.Invalid, "limits.memory is %s, too little to start a program", l.Memory).
			WithHint("set it to 8MiB or more in kraal.yaml, with a unit")
	}
	return l, nil
}

// bounds returns those of l that the tier keeps, for a receipt.
func (s *site) bounds(l Limits) map[string]Bound {
	bounds := map[string]Bound{wire.Time: {Value: l.Time.String()}, wire.Output: {Value: l.Output.String()}}
	if s.tier != None {
		bounds[wire.Memory] = Bound{Value: l.Memory.String(), Polled: s.slots.cgroup == ""}
		bounds[wire.Processes] = Bound{Value: strconv.Itoa(l.Processes), Polled: true}
		bounds[wire.Disk] = Bound{Value: l.Disk.String(), Polled: true}
	}
	return bounds
}

// exceeded explains the limit that ended a run.
func (r *Result) exceeded(limit string, ownTimeout bool) {
	if limit == wire.Reserve {
		r.Receipt.Exceeded = wire.Disk
		r.Exceeded = problem.New(problem.Limit, "the script was stopped because the worker's disk is nearly full").
			WithHint("free some space on the disk that holds the data folder")
		return
	}
	hint := "raise limits." + limit + " in kraal.yaml"
	if limit == wire.Time && ownTimeout {
		hint = "raise the timeout of the step, or the one in the skill's skill.runtime.json"
	}
	r.Receipt.Exceeded = limit
	r.Exceeded = problem.New(problem.Limit, "the script passed its %s limit of %s", limit, r.Receipt.Limits[limit].Value).
		WithHint("%s", hint)
}
