package core

import (
	"cmp"
	"hash/fnv"
	"strconv"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// maxLost ends a job that keeps killing its workers.
const maxLost = 25

// Claim gives a worker its next job, if there is one. If the job's next step is
// barred by now, the decision fails the job instead.
type Claim struct {
	Worker string
	Poll   api.Poll
}

func (c Claim) decide(d *decider) error {
	job := d.queue.next(c.Poll.Kinds, c.Poll.Platform, d.rules)
	if job == nil {
		return nil
	}
	d.about(job)
	step, err := d.nextStep()
	if err != nil {
		d.emit(&api.JobFailed{Error: problem.From(err)})
		return nil
	}
	d.emit(&api.JobClaimed{
		Claim: job.Claim.Number + 1, Attempt: job.Earlier + job.Failures + 1, Worker: c.Worker, Poll: c.Poll.ID, Pins: d.laterPins(),
	})
	if step != nil {
		d.emit(step)
	}
	return nil
}

// nextStep admits the job's next step. It returns nil if there is none.
func (d *decider) nextStep() (*api.StepStarted, error) {
	step := &api.StepStarted{Step: d.job.NextStep()}
	if step.Step > len(d.job.Plan) {
		return nil, nil
	}
	for _, name := range d.job.Plan[step.Step-1] {
		version, err := admitSkill(d.Library, d.job.Spec, name, d.job.Pins[name])
		if err != nil {
			return nil, err
		}
		step.Skills = append(step.Skills, api.SkillUse{Name: name, Digest: version.Digest})
	}
	return step, nil
}

// laterPins fixes the versions for the steps after the next, so that a job that
// has begun sees no upgrade and survives a removal.
func (d *decider) laterPins() map[string]string {
	var pins map[string]string
	for _, names := range d.job.Plan[min(d.job.NextStep(), len(d.job.Plan)):] {
		for _, name := range names {
			if version, err := admitSkill(d.Library, d.job.Spec, name, ""); err == nil && d.job.Pins[name] == "" {
				if pins == nil {
					pins = map[string]string{}
				}
				pins[name] = version.Digest
			}
		}
	}
	return pins
}

// Report records a worker's news of its claim.
type Report struct {
	Worker string
	api.Report
}

func (c Report) decide(d *decider) error {
	if err := d.find(c.Job); err != nil {
		return err
	}
	claim, running := d.job.Claim, d.job.Status == api.Running
	run, begun := d.job.LastRun()
	ofOpenStep := c.Step != nil && begun && run.Open() && run.Step == c.Step.Step
	switch {
	case claim.Number != c.Claim || claim.Worker != c.Worker:
		return stale(c.ClaimID)
	case claim.Revoked && d.job.Status.Finished() && !d.job.Erased && ofOpenStep:
		// The outcome stands, but what the step printed is worth keeping.
		d.emit(&api.StepFinished{
			Step: run.Step, ExitCode: c.Step.ExitCode, Stdout: c.Step.Stdout, Stderr: c.Step.Stderr, Report: c.Step.Report,
			Error: problem.New(problem.Failed, "the job ended during this step"),
		})
		return nil
	case claim.Revoked:
		return stale(c.ClaimID)
	case !running || c.Progress < d.job.Progress():
		return nil // a resend
	case c.Step != nil && (!ofOpenStep || c.Step.Error != nil && c.End == nil):
		return problem.New(problem.Invalid, "step %d of job %s cannot end so", c.Step.Step, c.Job)
	}
	if c.Checkpoint != nil {
		d.emit(c.Checkpoint)
	}
	if c.Step != nil {
		step := *c.Step
		step.Error = step.Error.Brief()
		d.emit(&step)
	}
	if c.End != nil {
		return d.end(c.End)
	}
	if c.Step != nil {
		if next, err := d.nextStep(); err != nil {
			d.emit(&api.JobFailed{Error: problem.From(err)})
		} else if next != nil {
			d.emit(next)
		}
	}
	return nil
}

func stale(claim api.ClaimID) error {
	return problem.New(problem.Stale, "claim %d on job %s has ended", claim.Claim, claim.Job).WithHint("drop the job")
}

func (d *decider) end(end *api.End) error {
	switch {
	case end.Error != nil:
		d.failAttempt(end.Error.Brief(), end.Final)
	case end.Park != nil && end.Park.Tool == "" && len(d.job.Messages) > end.Seen:
		d.emit(&api.JobRequeued{Cause: api.Answered})
	case end.Park != nil:
		d.emit(&api.JobParked{Question: *end.Park})
	case end.Requeue == api.Lost:
		d.lose(end.Trouble.Brief(), backoff(d.job.ID, min(d.job.Lost, 5)))
	case end.Requeue == api.Snooze, end.Requeue == api.Shutdown:
		d.emit(&api.JobRequeued{Cause: end.Requeue, ReadyAt: d.after(time.Duration(end.Delay))})
	case end.Requeue != "" || !complete(&d.job):
		return problem.New(problem.Invalid, "job %s cannot end so at step %d", d.job.ID, d.job.NextStep())
	case d.job.Kind == api.KindModel && d.job.Talk != nil && len(d.job.Messages) > d.job.Talk.Heard:
		d.emit(&api.JobRequeued{Cause: api.Answered}) // the model is to hear it first
	default:
		d.emit(&api.JobSucceeded{Result: end.Result})
	}
	return nil
}

func (d *decider) failAttempt(err *api.Error, final bool) {
	if final || d.job.Failures+1 >= d.job.MaxAttempts {
		d.emit(&api.JobFailed{Error: err})
		return
	}
	d.emit(&api.JobRequeued{Cause: api.Retry, Error: err, ReadyAt: d.after(backoff(d.job.ID, d.job.Failures))})
}

// lose ends a claim through no fault of the job's, as far as anyone can tell.
func (d *decider) lose(trouble *api.Error, delay time.Duration) {
	if d.job.Lost+1 < maxLost {
		d.emit(&api.JobRequeued{Cause: api.Lost, Error: trouble, ReadyAt: d.after(delay)})
		return
	}
	last := cmp.Or(trouble, problem.New(problem.Unavailable, "it vanished"))
	d.emit(&api.JobFailed{Error: problem.New(problem.Limit, "the job lost its worker %d times; the last time, %s", maxLost, last.Message).
		WithHint("see the worker's log for what ends it, then `kraal job retry`")})
}

func (d *decider) after(delay time.Duration) time.Time {
	if delay <= 0 {
		return never
	}
	return d.now.Add(delay)
}

// backoff doubles from a second up to an hour. Its jitter of ±25% is a hash of
// the job, which spreads jobs apart and keeps Decide pure.
func backoff(job string, failures int) time.Duration {
	hash := fnv.New32a()
	hash.Write([]byte(strconv.Itoa(failures) + job))
	base := min(time.Second<<min(failures, 12), time.Hour)
	return base / 1000 * time.Duration(750+hash.Sum32()%501)
}

// Release queues a running job again, because its lease ran out or its worker
// gave it up. It does nothing if the claim has ended.
type Release struct {
	api.ClaimID
	Lost bool
}

func (c Release) decide(d *decider) error {
	switch {
	case !d.holds(c.ClaimID):
	case c.Lost:
		d.lose(nil, 0)
	default:
		d.emit(&api.JobRequeued{Cause: api.Shutdown})
	}
	return nil
}

// Renew is a worker's word that it still runs a job. Leases are not in the log,
// so this decides only whether the job has overstayed its time limit: that is
// the worker's to report, but a handler may ignore its context.
type Renew struct{ api.ClaimID }

func (c Renew) decide(d *decider) error {
	if !d.holds(c.ClaimID) {
		return stale(c.ClaimID)
	}
	if limit := d.job.Timeout; limit > 0 && d.now.Sub(d.job.Claim.Since) > time.Duration(limit-d.job.Spent)+api.Grace {
		d.failAttempt(d.job.TimedOut(), false)
	}
	return nil
}

// holds reports whether the claim is in force, and if so turns to its job.
func (d *decider) holds(claim api.ClaimID) bool {
	job := d.jobs[claim.Job]
	if job == nil || job.Status != api.Running || job.Claim.Number != claim.Claim {
		return false
	}
	d.about(job)
	return true
}
