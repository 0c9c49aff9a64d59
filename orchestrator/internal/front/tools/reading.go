package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
)

const (
	rowsInPage = 20
	// A wait ends before the minute after which MCP clients commonly give up.
	defaultWait, longestWait = 30, 50
)

func (s *server) addReadingTools() {
	add(s, reads, "show_background_job_details", "Show a job's status, steps, result and artifacts.", func(ctx context.Context, in struct {
		jobID
		position
	}) (any, error) {
		job, err := api.ShowJob.Via(ctx, s.invoke, api.ShowRequest{ID: in.ID})
		return detail(job, in.position), err
	})
	add(s, reads, "wait_for_background_job", "Wait until a job ends or asks something, or the time is up, and show it.", s.wait)
	add(s, reads, "list_background_jobs", "List your jobs, newest first.", s.list)
	add(s, reads, "read_inbox", "List the jobs that ended or asked something since a cursor, oldest first.", s.inbox)
}

func (s *server) wait(ctx context.Context, in struct {
	jobID
	Seconds int `json:"seconds,omitempty" jsonschema:"30 by default, 50 at most"`
}) (any, error) {
	waiting, cancel := context.WithTimeout(ctx, time.Duration(min(max(cmp.Or(in.Seconds, defaultWait), 0), longestWait))*time.Second)
	defer cancel()
	for {
		job, err := api.WaitJob.Via(waiting, s.invoke, api.WaitRequest{ShowRequest: api.ShowRequest{ID: in.ID}})
		if waiting.Err() != nil {
			job, err = api.ShowJob.Via(ctx, s.invoke, api.ShowRequest{ID: in.ID})
		}
		if err != nil || job.Status.Settled() || waiting.Err() != nil {
			return detail(job, position{}), err
		}
	}
}

func (s *server) list(ctx context.Context, in struct {
	Status string `json:"status,omitempty" jsonschema:"queued, running, waiting, waiting_on_user, succeeded, failed or stopped"`
	Before string `json:"before,omitempty" jsonschema:"from the previous page"`
}) (any, error) {
	jobs, err := api.ListJobs.Via(ctx, s.invoke, api.ListRequest{Filter: api.Filter{Status: api.Status(in.Status)}, Before: in.Before, Brief: true, Limit: rowsInPage + 1})
	reply := struct {
		Jobs   []summary `json:"jobs"`
		Before string    `json:"before,omitempty"`
	}{Jobs: []summary{}}
	if len(jobs) > rowsInPage {
		jobs, reply.Before = jobs[:rowsInPage], jobs[rowsInPage-1].ID
	}
	for _, job := range jobs {
		reply.Jobs = append(reply.Jobs, summarise(job, rowText))
	}
	return reply, err
}

func (s *server) inbox(ctx context.Context, in struct {
	Cursor uint64 `json:"cursor,omitempty" jsonschema:"from the previous reply; leave it out to start at the first notice"`
}) (any, error) {
	notices, err := api.ReadInbox.Via(ctx, s.invoke, api.InboxRequest{Cursor: in.Cursor, Limit: rowsInPage + 1})
	reply := struct {
		Jobs   []summary `json:"jobs"`
		Cursor uint64    `json:"cursor"`
		More   bool      `json:"more,omitempty"`
	}{[]summary{}, in.Cursor, len(notices) > rowsInPage}
	for _, notice := range notices[:min(rowsInPage, len(notices))] {
		reply.Jobs, reply.Cursor = append(reply.Jobs, summarise(notice.Job, rowText)), notice.Cursor
	}
	return reply, err
}

// How much of a text is shown in a row of a list, and of one job.
const rowText, jobText = 200, 4000

type summary struct {
	ID       string     `json:"id"`
	Status   api.Status `json:"status"`
	Title    string     `json:"title,omitempty"`
	Why      string     `json:"why,omitempty"`
	Question string     `json:"question,omitempty"`
	Error    string     `json:"error,omitempty"`
}

func summarise(job api.Job, limit int) summary {
	if job.Approval != nil {
		job.Why = fmt.Sprintf("a person must approve its call of %s, with `kraal job approve %s`", job.Approval.Tool, api.ShortID(job.ID))
	}
	return summary{job.ID, job.Status, library.Clip(cmp.Or(job.Title, job.Task), rowText), job.Why, library.Clip(job.Question, limit), library.Clip(problem.Explain(job.Error), limit)}
}

func summarised(job api.Job, err error) (any, error) { return summarise(job, jobText), err }

type details struct {
	summary
	Step      string     `json:"step,omitempty"`
	Result    string     `json:"result,omitempty"`
	Stdout    string     `json:"stdout,omitempty"`
	Stderr    string     `json:"stderr,omitempty"`
	Artifacts []artifact `json:"artifacts,omitempty"`
	Next      string     `json:"next,omitempty"`
}

type artifact struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
}

// position is where a reply takes up the parts of a job that are paged.
type position struct {
	Offset        int64 `json:"offset,omitempty" jsonschema:"from the previous page of the result"`
	SkipArtifacts int   `json:"skip_artifacts,omitempty" jsonschema:"how many artifacts to skip"`
}

// detail gives a job's latest step, which is the one that explains its status.
func detail(job api.Job, at position) details {
	d := details{summary: summarise(job, jobText)}
	if json.Unmarshal(job.Result, &d.Result) != nil {
		d.Result = string(job.Result) // a handler's, which is not just text
	}
	if n := len(job.Steps); n > 0 {
		last := job.Steps[n-1]
		d.Step, d.Stderr = fmt.Sprintf("%d of %d", last.Number, job.StepCount), tail(last.Stderr, jobText)
		if d.Result == "" {
			d.Stdout = tail(last.Stdout, jobText)
		}
	}
	longResult := int64(len(d.Result))-max(at.Offset, 0) > pageSize
	d.Result = pageOf(d.Result, at.Offset)
	skipped := min(max(at.SkipArtifacts, 0), len(job.Artifacts))
	for _, a := range job.Artifacts[skipped:min(skipped+rowsInPage, len(job.Artifacts))] {
		d.Artifacts = append(d.Artifacts, artifact{a.Path, a.Size})
	}
	switch shown := skipped + len(d.Artifacts); {
	case job.Question != "":
		d.Next = "answer with send_message_to_background_job"
	case !job.Status.Settled():
		d.Next = "it goes on without you; call wait_for_background_job, or read_inbox later"
	case shown < len(job.Artifacts):
		d.Next = fmt.Sprintf("%d more artifacts: call show_background_job_details with skip_artifacts %d", len(job.Artifacts)-shown, shown)
	case longResult:
		d.Next = "for more of the result, call show_background_job_details with the offset at its end"
	}
	return d
}
