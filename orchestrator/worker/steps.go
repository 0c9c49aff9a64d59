package worker

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/sandbox"
	"github.com/kraal/kraal/sandbox/script"
	"github.com/kraal/kraal/workspace"
)

// RunSteps makes the worker run jobs of the kind api.KindSteps, in a sandbox
// with these settings. The program must have called sandbox.Init.
func (w *Worker) RunSteps(config sandbox.Config) error {
	if err := os.MkdirAll(w.config.Dir, 0o700); err != nil {
		return err
	}
	config.Dir = filepath.Join(w.config.Dir, "sandbox")
	config.Hidden = append(slices.Clip(config.Hidden), w.config.Dir)
	box, err := sandbox.New(config)
	if err != nil {
		return err
	}
	if uid, gid, foreign := box.Owner(); foreign {
		w.owner = &workspace.Owner{UID: uid, GID: gid}
	}
	w.steps = &steps{Worker: w, sandbox: box, library: newLibraryView()}
	w.Register(api.KindSteps, w.steps)
	return nil
}

// steps is the Runner of jobs that are a list of steps. The leader admits each
// step as the one before is reported; the last is reported with the job's end.
type steps struct {
	*Worker
	sandbox *sandbox.Sandbox
	library *libraryView
}

func (s *steps) Run(ctx context.Context, j *Job) (any, error) {
	job := j.assigned.Job
	own, err := load(ctx, j, job.Steps)
	if err != nil {
		return nil, err
	}
	all := slices.Concat(own, job.Workflow)
	for _, done := range all[job.Origin.Skip : job.NextStep()-1] {
		if done.Ask != "" {
			j.place.Answers++
		}
	}
	for n := job.NextStep(); n <= len(all); n++ {
		finished, err := s.step(ctx, j, all[n-1])
		if err != nil {
			return nil, err
		}
		j.lastStep = finished
		switch {
		case finished.Error != nil && len(all) > 1:
			return nil, fmt.Errorf("step %d: %w", n, finished.Error)
		case finished.Error != nil:
			return nil, finished.Error
		case n == len(all):
			return nil, nil
		case s.draining.Load():
			return nil, errShutdown
		}
		j.lastStep = nil
		if err := j.report(api.Report{Step: finished}); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// step runs the step that has begun, and stores all that came of it. An error
// means that the step has not ended, and is to be run again.
func (s *steps) step(ctx context.Context, j *Job, step api.Step) (*api.StepFinished, error) {
	run, _ := j.assigned.Job.LastRun()
	out := newOutput(s.config.Dir, run)
	j.output.Swap(out).discard()
	do := s.script
	if step.Ask != "" {
		do = s.ask
	}
	result, err := do(ctx, j, step, out)
	if err != nil && ctx.Err() != nil {
		cause := context.Cause(ctx)
		if cause == errShutdown { //nolint:errorlint // a cause is never wrapped
			return nil, cause
		}
		result, err = script.Result{ExitCode: killed, Receipt: result.Receipt, Failure: failure(cause)}, nil
	}
	if err != nil {
		return nil, err
	}

	store := s.client.Store()
	finished := &api.StepFinished{Step: run.Step, ExitCode: result.ExitCode, Error: result.Failure}
	err = out.store(j.life, store, finished)
	if err == nil && result.Receipt.Tier != "" {
		finished.Report, err = events.Keep(j.life, store, runReport(result))
	}
	// What a step wrote before it hit a limit may be the very excess.
	if err == nil && len(result.Changes) > 0 && result.Receipt.Exceeded == "" {
		finished.Checkpoint, err = j.folder.Checkpoint(j.life, result.Changes)
	}
	return finished, trouble(err)
}

const killed = 128 + 9 // as a shell reports SIGKILL

// runNumber is the n of the running step's folder, runs/<n>/.
func runNumber(job *api.Record) int { return job.Origin.Runs + job.NextStep() }

// ask makes an answer the step's output, and a file for later steps.
func (s *steps) ask(ctx context.Context, j *Job, step api.Step, out *output) (result script.Result, err error) {
	answer, err := j.Ask(ctx, step.Ask)
	if err != nil {
		return result, err
	}
	folder, err := j.Workspace(ctx)
	if err != nil {
		return result, err
	}
	line := []byte(strings.TrimSuffix(answer, "\n") + "\n")
	if _, err := out.stdout.Write(line); err != nil {
		return result, err
	}
	if err := folder.WriteFile(fmt.Sprintf("runs/%d/answer.txt", runNumber(j.assigned.Job.Record)), line); err != nil {
		return result, err
	}
	result.Changes, err = folder.Scan()
	return result, err
}

func (s *steps) script(ctx context.Context, j *Job, step api.Step, out *output) (script.Result, error) {
	run, _ := j.assigned.Job.LastRun()
	grantee := ""
	if step.Script != "" {
		grantee = run.Skills[0].Name
	}
	request, err := s.request(ctx, j, step, grantee)
	if err != nil {
		return script.Result{}, err
	}
	request.Run, request.Stdout, request.Stderr = runNumber(j.assigned.Job.Record), &out.stdout, &out.stderr
	versions := make([]*library.Version, len(run.Skills))
	for i, use := range run.Skills {
		if versions[i] = j.assigned.Job.Draft; versions[i] == nil || versions[i].Name != use.Name {
			if versions[i], err = s.library.version(ctx, j.assigned.Library, use); err != nil {
				return script.Result{}, trouble(err)
			}
		}
	}
	if request.Skills, err = s.unpack(ctx, versions); err != nil {
		return script.Result{}, trouble(err)
	}
	return script.Run(ctx, s.sandbox, request)
}

// request begins the request for a step, which gets the grants of the skill grantee.
func (s *steps) request(ctx context.Context, j *Job, step api.Step, grantee string) (script.Request, error) {
	folder, err := j.Workspace(ctx)
	if err != nil {
		return script.Request{}, err
	}
	a := j.assigned
	if a.Error != nil {
		return script.Request{}, trouble(a.Error)
	}
	request := script.Request{
		Folder: folder, JobID: a.Job.ID, Script: step.Script, Args: step.Args, Shell: step.Run,
		Stdin: step.Stdin, WorkingDir: step.WorkingDir, Timeout: time.Duration(step.Timeout),
		Hosts: a.Grants[grantee].Hosts, Secrets: a.Grants[grantee].Secrets, ServerGrants: map[string]script.Grant{},
	}
	if a.Job.Timeout > 0 && a.Job.Talk == nil {
		// The job's limit stands in for the default one, and its context ends first.
		request.DefaultTimeout = time.Duration(a.Job.Timeout) + api.Grace
	}
	for skill, grant := range a.Grants {
		request.ServerGrants[skill] = script.Grant(grant)
	}
	request.Task, err = j.Task(ctx)
	return request, err
}

// unpack puts skills on disk.
func (s *steps) unpack(ctx context.Context, versions []*library.Version) ([]script.Skill, error) {
	cache, err := s.cache()
	if err != nil {
		return nil, err
	}
	skills := make([]script.Skill, len(versions))
	for i, version := range versions {
		if !filepath.IsLocal(version.Root) || !filepath.IsLocal(version.Dir) {
			return nil, problem.New(problem.Invalid, "the skill %s lies outside its package", version.Name).WithHint("add it again")
		}
		dir, err := cache.Package(ctx, version.Pack)
		if err != nil {
			return nil, err
		}
		skills[i] = script.Skill{Name: version.Name, Root: filepath.Join(dir, version.Root), Dir: version.Dir}
	}
	return skills, nil
}

func runReport(result script.Result) *api.RunReport {
	r := result.Receipt
	report := &api.RunReport{Receipt: api.Receipt{
		Tier: string(r.Tier), Interpreter: r.Interpreter, Limits: map[string]api.Bound{}, Exceeded: r.Exceeded, Allowed: r.Allowed, Denied: r.Denied,
	}}
	for name, bound := range r.Limits {
		report.Receipt.Limits[name] = api.Bound(bound)
	}
	for _, rewrite := range result.Rewrites {
		report.Rewrites = append(report.Rewrites, api.Rewrite(rewrite))
	}
	return report
}
