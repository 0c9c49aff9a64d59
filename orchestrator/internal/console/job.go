package console

import (
	"cmp"
	"encoding/json"
	"math"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
)

// jobPage is one tab of a job.
type jobPage struct {
	api.Job
	Tab any
}

func (v *visit) id() string { return v.r.PathValue("id") }

// jobTab shows the tab that fill makes for a job.
func (v *visit) jobTab(name string, brief bool, fill func(api.Job) (any, error)) error {
	job, err := call(v, api.ShowJob, api.ShowRequest{ID: v.id(), Brief: brief})
	if err != nil {
		return err
	}
	tab, err := fill(job)
	if err != nil {
		return err
	}
	return v.show(name, jobTitle(job), jobPage{job, tab})
}

type overview struct {
	Steps    []api.JobStep
	Omitted  int // earlier steps
	Waiting  *waiting
	Reply    string // a model's last, or a handler's result if that is text
	Result   string // any other result, as JSON
	Previews []preview
}

// What a job's first tab shows. The others have the rest.
const (
	stepsShown    = 50
	previewsShown = 3
)

func (v *visit) job() error {
	return v.jobTab("job", false, func(job api.Job) (_ any, err error) {
		o := overview{Steps: job.Steps}
		if v.word("steps") != "all" {
			o.Omitted = max(0, len(job.Steps)-stepsShown)
			o.Steps = job.Steps[o.Omitted:]
		}
		if n := len(o.Steps); n > 0 && job.Status == api.Running && o.Steps[n-1].FinishedAt.IsZero() {
			if err := v.addLiveOutput(job.ID, &o.Steps[n-1]); err != nil {
				return nil, err
			}
		}
		if job.Status == api.WaitingOnUser {
			o.Waiting = new(v.waiting(job))
		}
		if job.Kind != api.KindSteps && len(job.Result) > 0 && json.Unmarshal(job.Result, &o.Reply) != nil {
			o.Result, err = pretty(job.Result)
		}
		previews, previewErr := v.previews(job)
		o.Previews = previews
		return o, cmp.Or(err, previewErr)
	})
}

// addLiveOutput gives a running step the tails that it will have once it has ended.
func (v *visit) addLiveOutput(job string, step *api.JobStep) error {
	request := api.OutputRequest{ID: job, Step: step.Number, Run: step.StartedAt, Stdout: pastTheEnd, Stderr: pastTheEnd}
	out, err := call(v, api.ReadOutput, request)
	if err == nil && out.StdoutSize+out.StderrSize > 0 {
		request.Stdout, request.Stderr = max(0, out.StdoutSize-api.TailSize), max(0, out.StderrSize-api.TailSize)
		out, err = call(v, api.ReadOutput, request)
	}
	tail := func(data []byte) string { return string(data[max(0, len(data)-api.TailSize):]) }
	step.Stdout, step.Stderr = tail(out.Stdout), tail(out.Stderr)
	return err
}

const entriesShown = 40

type trajectory struct {
	Entries []api.Entry
	Earlier int // the After of the page before, if Entries does not start at the first
	Later   int // likewise for the page after, or 0
}

func (v *visit) trajectory() error {
	return v.jobTab("trajectory", true, func(job api.Job) (any, error) {
		after, err := v.number("after")
		if err != nil {
			return nil, err
		} else if v.word("after") == "" {
			after = int64(max(0, job.Entries-entriesShown))
		}
		t := trajectory{Earlier: max(0, int(after)-entriesShown)}
		if t.Entries, err = call(v, api.ReadTrajectory, api.TrajectoryRequest{ID: job.ID, After: int(after)}); len(t.Entries) > entriesShown {
			t.Entries, t.Later = t.Entries[:entriesShown], int(after)+entriesShown
		}
		return t, err
	})
}

func (v *visit) timeline() error {
	return v.jobTab("timeline", true, func(job api.Job) (any, error) {
		client, release, err := v.Auditor(v.ctx())
		if err != nil {
			return nil, err
		}
		defer release()
		before, err := v.number("before")
		if err != nil {
			return nil, err
		}
		found, err := audit.Recent(v.ctx(), client, audit.Filter{Job: job.ID}, cmp.Or(uint64(before), math.MaxUint64), eventsOnPage, nil)
		return newEventList(found), err
	})
}

func (v *visit) stop() error  { return change(v, api.StopJob, api.JobID{ID: v.id()}) }
func (v *visit) retry() error { return change(v, api.RetryJob, api.JobID{ID: v.id()}) }

func (v *visit) raise() error {
	turns, turnsErr := v.number("turns")
	tokens, tokensErr := v.number("tokens")
	time, timeErr := v.duration("time")
	if err := cmp.Or(turnsErr, tokensErr, timeErr); err != nil {
		return err
	}
	return change(v, api.RaiseBudget, api.Raise{ID: v.id(), Budget: api.Budget{Turns: int(turns), Tokens: tokens, Time: time}})
}

func (v *visit) respawn() error {
	request := api.Respawn{ID: v.id(), NewID: api.NewID(), Task: v.word("task")}
	if run := v.word("run"); run != "" {
		request.Steps = []api.Step{{Run: run}}
	}
	return v.goToJob(call(v, api.RespawnJob, request))
}

func (v *visit) fork() error {
	at, err := v.number("at")
	if err != nil {
		return err
	}
	return v.goToJob(call(v, api.ForkJob, api.Fork{JobAt: api.JobAt{ID: v.id(), At: uint64(at)}, NewID: api.NewID()}))
}

func (v *visit) goToJob(job api.Job, err error) error {
	if err != nil {
		return err
	}
	return v.goTo(jobLink(job.ID, ""))
}
