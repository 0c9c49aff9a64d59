package core

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
)

// advance is the state machine of one job. It changes job, a copy that shares
// its slices and maps with the record before, and reports whether e is legal.
func advance(job *api.Record, e events.Event) bool {
	was := job.Status
	running := was == api.Running
	switch data := e.Data.(type) {
	case *api.JobDue:
		job.Handover = append(slices.Clip(job.Handover), data.Handover...)
		job.Status, job.ReadyAt = restingStatus(job.Spec, job.Handover), never
		return len(job.Blockers) == 0 && (was == api.Waiting || was == api.Queued)

	case *api.JobClaimed:
		legal := was == api.Queued && job.ReadyAt.IsZero() && data.Claim == job.Claim.Number+1
		job.Status, job.Attempt, job.Error = api.Running, data.Attempt, nil
		job.Claim = api.Claim{Number: data.Claim, Worker: data.Worker, Poll: data.Poll, Since: e.Time}
		if job.StartedAt.IsZero() {
			job.StartedAt = e.Time
		}
		pin(job, data.Pins)
		return legal

	case *api.StepStarted:
		legal := running && data.Step == job.NextStep() && data.Step <= len(job.Plan)
		for _, skill := range data.Skills {
			pin(job, map[string]string{skill.Name: skill.Digest})
		}
		putRun(job, api.Run{StepFinished: api.StepFinished{Step: data.Step}, Skills: data.Skills, Seq: e.Seq, StartedAt: e.Time})
		return legal

	case *api.StepFinished:
		run, begun := job.LastRun()
		legal := begun && run.Open() && run.Step == data.Step && (running || job.Claim.Revoked && data.Error != nil)
		run.StepFinished, run.Seq, run.FinishedAt = *data, e.Seq, e.Time
		if putRun(job, run); run.Done() {
			checkpoint(job, e, api.Layer{Pack: data.Checkpoint, Source: fmt.Sprint("step ", data.Step)})
		}
		return legal

	case *api.JobCheckpointed:
		job.State = data.State
		checkpoint(job, e, api.Layer{Pack: data.Checkpoint, Source: data.Source})
		job.Saves++
		return running

	case *api.JobParked:
		job.Question = &data.Question
		return halt(job, e, api.WaitingOnUser, nil) && (running || data.Question.Budget)

	case *api.JobMessaged:
		job.Messages = append(slices.Clip(job.Messages), data.Text)
		if was == api.WaitingOnUser && job.Question.Tool == "" && !job.Question.Budget {
			job.Status, job.Question = api.Queued, nil
		}
		return !was.Finished()

	case *api.Verdict:
		legal := was == api.WaitingOnUser && job.Question.Tool != ""
		job.Status, job.Question, job.Verdicts = api.Queued, nil, append(slices.Clip(job.Verdicts), data)
		return legal

	case *api.JobRequeued:
		job.Status, job.ReadyAt, job.Error = api.Queued, data.ReadyAt, data.Error
		switch data.Cause {
		case api.Retry:
			job.Failures, job.Spent = job.Failures+1, 0
		case api.Snooze, api.Answered:
			spend(job, e)
		case api.ModelDown:
			if job.Talk == nil {
				return false
			}
			editTalk(job).Outages++
		case api.Lost:
			job.Lost++
		case api.Shutdown:
		}
		job.Claim.Revoked = !byHolder(job, e)
		return running

	case *api.JobSucceeded:
		job.Result = data.Result
		return finish(job, e, api.Succeeded, nil) && running && complete(job)

	case *api.JobFailed:
		return finish(job, e, api.Failed, data.Error)

	case *api.JobStopped:
		return finish(job, e, api.Stopped, nil)

	case *api.JobRetried:
		job.Status, job.Blockers = restingStatus(job.Spec, job.Handover), data.Blockers
		job.FinishedAt, job.Error, job.Pins = never, nil, nil
		if job.Talk != nil {
			talk := editTalk(job)
			talk.Outages, talk.Skills, talk.Tools = 0, nil, nil
		}
		job.Earlier, job.Failures, job.Lost, job.Spent = job.Attempt, 0, 0, 0
		return (was == api.Failed || was == api.Stopped) && !job.Erased

	case *api.JobErased:
		job.Erased = true
		return was.Finished()
	}
	return advanceTalk(job, e)
}

// complete reports whether a job has done all of its steps and passed its checks.
func complete(job *api.Record) bool {
	return job.NextStep() > len(job.Plan) && (job.Talk == nil || len(job.Charter.Gates) == 0 || job.Talk.Checked)
}

// halt makes a job wait that was running, or had come to regroup its children.
func halt(job *api.Record, e events.Event, status api.Status, blockers []string) (legal bool) {
	if job.Status == api.Running {
		spend(job, e)
	}
	legal = job.Status == api.Running || regrouping(job)
	job.Status, job.Blockers = status, blockers
	return legal
}

func finish(job *api.Record, e events.Event, status api.Status, err *api.Error) (legal bool) {
	legal = !job.Status.Finished()
	if job.Status == api.Running {
		job.Claim.Revoked = !byHolder(job, e)
	}
	job.Status, job.Error, job.FinishedAt = status, err, e.Time
	job.ReadyAt, job.Blockers, job.Question = never, nil, nil
	if children(job) != nil {
		editTalk(job).Children = nil
	}
	return legal
}

func byHolder(job *api.Record, e events.Event) bool {
	return e.Actor == api.Caller{Role: api.Worker, Name: job.Claim.Worker}.Actor()
}

func pin(job *api.Record, pins map[string]string) {
	for name, digest := range pins {
		if job.Pins[name] != digest {
			merged := maps.Clone(pins)
			maps.Copy(merged, job.Pins)
			job.Pins = merged
			return
		}
	}
}

// maxFailedRuns bounds a record. The log has them all.
const maxFailedRuns = 25

// putRun replaces the run of the same step, or adds one.
func putRun(job *api.Record, run api.Run) {
	kept := job.Runs
	if last, begun := job.LastRun(); begun && last.Step == run.Step {
		if kept = kept[:len(kept)-1]; !last.Open() {
			job.FailedRuns = append(slices.Clip(job.FailedRuns[max(0, len(job.FailedRuns)+1-maxFailedRuns):]), last)
		}
	}
	job.Runs = append(slices.Clip(kept), run)
}

// checkpoint copies the list of layers, as it must: the leader, the projection and
// a decision each advance the same record, and would write to one spare slot.
func checkpoint(job *api.Record, e events.Event, layer api.Layer) {
	if layer.Seq = e.Seq; layer.Size > 0 {
		job.Checkpoints = append(slices.Clip(job.Checkpoints), layer)
	}
	spend(job, e)
}

// spend counts the running time that will not have to be repeated.
func spend(job *api.Record, e events.Event) {
	job.Spent += api.Duration(e.Time.Sub(job.Claim.Since))
	job.Claim.Since = e.Time
}
