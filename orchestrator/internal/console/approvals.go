package console

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// waiting is the card of a job that waits for a person.
type waiting struct {
	api.Job
	May         rights
	Description string // the tool's
	Fields      []field
	// Call stands for the call on the card. The job may wait on another by the
	// time that the form comes back.
	Call string
}

func (v *visit) waiting(job api.Job) waiting {
	card := waiting{Job: job, May: v.may()}
	if job.Approval == nil {
		return card
	}
	var schema []byte
	if tool, err := call(v, api.ViewTool, api.Named{Agent: job.Agent, Name: job.Approval.Tool}); err == nil { // a Go handler's has no schema
		card.Description, schema = tool.Description, tool.Parameters
	}
	card.Fields = fieldsOf(schema, job.Approval.Args)
	card.Call = fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%d %q %s %s", job.Version, job.Approval.Tool, job.Approval.Args, schema)))
	return card
}

const (
	cardsShown  = 20
	cardsListed = 200
)

type approvalsPage struct {
	Cards []waiting
	More  bool
}

// approvals puts the oldest first, so that a new card moves none from under the pointer.
func (v *visit) approvals() error {
	jobs, err := call(v, api.ListJobs, api.ListRequest{Filter: api.Filter{Status: api.WaitingOnUser}, Brief: true, Limit: cardsListed})
	if err != nil {
		return err
	}
	slices.Reverse(jobs)
	p := approvalsPage{More: len(jobs) > cardsShown}
	for _, job := range jobs[:min(len(jobs), cardsShown)] {
		p.Cards = append(p.Cards, v.waiting(job))
	}
	return v.show("approvals", "Approvals", p)
}

var errMovedOn = &api.Error{Code: problem.Conflict, Message: "the job has moved on since this card was shown", Hint: "look again at what it waits for"}

func (v *visit) send() error {
	version, err := v.number("version")
	if err != nil {
		return err
	}
	return change(v, api.SendJob, api.Message{ID: v.id(), Version: int(version), Text: v.text("text")})
}

func (v *visit) review() error {
	job, err := call(v, api.ShowJob, api.ShowRequest{ID: v.id(), Brief: true})
	if err != nil {
		return err
	}
	card := v.waiting(job)
	if job.Approval == nil || card.Call != v.word("call") {
		return errMovedOn
	}
	review := api.Review{ID: job.ID, Version: job.Version, Approve: v.word("verdict") == "approve"}
	if !review.Approve {
		review.Text = v.word("reason")
	} else if review.Args, err = edited(card.Fields, job.Approval.Args, v.text); err != nil {
		return err
	}
	return change(v, api.ReviewJob, review)
}
