package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/sandbox/script"
)

// Driver is a Job that has a model: it keeps a trajectory, reads the library,
// and runs commands in the sandbox. It serves Kraal's own model loop, and may change.
type Driver struct {
	*Job
	returned []*api.Record
}

// Drive makes w run jobs of a kind that has a trajectory. Call it after RunSteps.
func (w *Worker) Drive(kind string, run func(context.Context, *Driver) (result any, err error)) {
	w.Register(kind, driven(run))
}

type driven func(context.Context, *Driver) (any, error)

func (run driven) Run(ctx context.Context, job *Job) (any, error) {
	d := &Driver{Job: job}
	result, err := run(ctx, d)
	if _, steered := errors.AsType[*ending](err); !steered {
		err = trouble(err)
	}
	return result, err
}

// Record returns the job as of the leader's last reply, less the times that api.Claimed leaves out.
func (d *Driver) Record() *api.Record { return d.assigned.Job.Record }

// Returned returns the children that have just ended, as of that reply.
func (d *Driver) Returned() []*api.Record { return d.returned }

// Steered reports whether a message that came before the latest entry is still to be taken.
func (d *Driver) Steered() bool { return d.place.Answers < d.assigned.Job.Talk.Heard }

// Client returns the worker's client.
func (d *Driver) Client() *orchestrator.Client { return d.worker.client }

// Report sends news that adds no entry. Its error, as that of Add, ends the
// claim: the leader may have parked the job.
func (d *Driver) Report(news api.TurnReport) error {
	news.ClaimID, news.Progress = d.claim, d.assigned.Job.Progress()
	reply, err := orchestrator.Call(d.life, d.worker.client, api.ReportTurn, news)
	for err != nil && d.worker.outlast(d.life, err) == nil {
		reply, err = orchestrator.Call(d.life, d.worker.client, api.ReportTurn, news)
	}
	if err != nil && !problem.Is(err, problem.Stale) {
		return err
	} else if reply.Next == nil {
		d.cancel(ErrRevoked)
		return ErrRevoked
	}
	reply.Next.Job.Checkpoints = d.assigned.Job.Checkpoints // which replies leave out
	if d.assigned, d.returned = *reply.Next, reply.Returned; d.worker.draining.Load() {
		return errShutdown
	}
	return nil
}

// Addition is an entry, with all that is to be recorded together with it.
type Addition struct {
	api.Link
	State any // for Resume
	// Wrote means that the workspace may have changed. The files that did are
	// artifacts, but for those in Aside.
	Wrote bool
	Aside []string
	Fault *api.Fault // as in api.TurnRecorded
	Uses  []string   // as in api.TurnReport
	Tools []string
	Next  bool
	Fail  *api.Error
}

// Add numbers an entry and records it. It goes on when the job's context has
// ended, so that a call that was paid for is not made again.
func (d *Driver) Add(a *Addition) (err error) {
	store, job := d.worker.client.Store(), d.assigned.Job
	a.Number, a.Time, a.Previous = job.Talk.Entries+1, time.Now().UTC(), job.Talk.Head
	d.place.Verdicts = len(job.Verdicts) // one that was not used is for no later call
	turn := &api.TurnRecorded{Kind: a.Kind, Usage: a.Usage, Failed: a.Failed, Fault: a.Fault}
	link, err := json.Marshal(a.Link)
	if err != nil {
		return err
	}
	if turn.Link, err = store.Put(d.life, bytes.NewReader(link)); err != nil {
		return err
	}
	if turn.State, err = events.KeepJSON(d.life, store, saved{d.place, a.State}); err != nil {
		return err
	}
	if a.Receipt != nil {
		if turn.Report, err = events.Keep(d.life, store, &api.RunReport{Receipt: *a.Receipt}); err != nil {
			return err
		}
	}
	if a.Wrote {
		if turn.Checkpoint, err = d.storeChanges(d.life, func(path string) bool { return !slices.Contains(a.Aside, path) }); err != nil {
			return err
		}
	}
	if turn.Checkpoint.Size > 0 {
		turn.Source = "entry " + strconv.Itoa(a.Number)
		job.Checkpoints = append(job.Checkpoints, api.Layer{Pack: turn.Checkpoint, Source: turn.Source})
	}
	return d.Report(api.TurnReport{Turn: turn, Uses: a.Uses, Tools: a.Tools, Next: a.Next, Fail: a.Fail})
}

// Library calls read with the library, as of the leader's last reply or later.
func (d *Driver) Library(ctx context.Context, read func(*library.State) error) error {
	return d.worker.steps.library.read(ctx, d.assigned.Library, read)
}

// LibraryVersion changes when a reply shows that the library has.
func (d *Driver) LibraryVersion() uint64 { return d.assigned.Library }

// Command is a step that a runner chose.
type Command struct {
	api.Step
	Skills  []*library.Version // in place of the step's names
	Grantee string             // the admitted skill, if any, whose grants it gets
	Output  io.Writer          // of both streams, which may write at once
}

// Execute runs a command in the sandbox. If it overfills the workspace, that is
// put back as it was.
func (d *Driver) Execute(ctx context.Context, c Command) (script.Result, *api.Receipt, error) {
	request, err := d.worker.steps.request(ctx, d.Job, c.Step, c.Grantee)
	if err != nil {
		return script.Result{}, nil, err
	}
	request.Run, request.Stdout, request.Stderr = d.assigned.Job.Talk.Entries+1, c.Output, c.Output
	if request.Skills, err = d.worker.steps.unpack(ctx, c.Skills); err != nil {
		return script.Result{}, nil, err
	}
	result, err := script.Run(ctx, d.worker.steps.sandbox, request)
	if err != nil {
		return result, nil, &ending{err, api.End{Error: failure(err)}}
	}
	if result.Receipt.Exceeded == "disk" || result.Failure != nil && result.Failure.Code == problem.TooLarge {
		err, d.folder, result.Changes = d.folder.Close(), nil, nil
	}
	return result, &runReport(result).Receipt, err
}

// SkillPath returns where commands see a skill's folder.
func (d *Driver) SkillPath(ctx context.Context, version *library.Version) (string, error) {
	skills, err := d.worker.steps.unpack(ctx, []*library.Version{version})
	if err != nil {
		return "", err
	}
	layout, err := d.worker.steps.sandbox.Layout()
	if err != nil {
		return "", nil //nolint:nilerr // no command can run, but the skill can be read
	}
	return script.SkillPathIn(layout, skills[0]), nil
}
