package console

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
	"github.com/kraal/kraal/orchestrator/internal/front"
)

const eventsOnPage = 100

// eventList is a page of events, newest first.
type eventList struct {
	Events []events.Event
	Before uint64 // where the next page starts, or 0
}

func newEventList(found []events.Event) eventList {
	if len(found) == eventsOnPage {
		return eventList{found, found[len(found)-1].Seq}
	}
	return eventList{Events: found}
}

// moment returns the first and last instants of a time in UTC, or zero ones for an empty field.
func (v *visit) moment(name string) (first, last time.Time, err error) {
	text := v.word(name)
	first, last, ok := userfile.Period(text, time.Now().UTC())
	if !ok && text != "" {
		err = problem.New(problem.Invalid, "%.40q is not a time", text).WithHint("write it in UTC, as %s", userfile.PeriodForms)
	}
	return first, last, err
}

type auditPage struct {
	outcome
	Choices []string
}

// showReading shows what comes of reading the log, or only the form if read is nil.
func (v *visit) showReading(name string, choices []string, read reading) (err error) {
	p := auditPage{Choices: choices}
	if read != nil {
		p.outcome, err = v.await(read)
	} else {
		_, err = call(v, api.ShowHead, api.None{})
	}
	if err != nil {
		return err
	}
	return v.show(name, "Audit", p)
}

func (v *visit) events() error {
	since, _, sinceErr := v.moment("since")
	_, until, untilErr := v.moment("until")
	before, err := v.number("before")
	if err := cmp.Or(sinceErr, untilErr, err); err != nil {
		return err
	}
	filter := audit.Filter{
		Job: v.word("job"), Agent: v.word("agent"), Skill: v.word("skill"), Actor: v.word("actor"), Type: v.word("type"), Since: since, Until: until,
	}
	return v.showReading("events", api.NewSchema().Types(), func(ctx context.Context, client *orchestrator.Client, progress audit.Progress) (any, error) {
		found, err := audit.Recent(ctx, client, filter, cmp.Or(uint64(before), math.MaxUint64), eventsOnPage, progress)
		return newEventList(found), err
	})
}

func (v *visit) pastState() error {
	agents, err := v.agents()
	if err != nil {
		return err
	} else if v.word("at") == "" {
		return v.showReading("state", agents, nil)
	}
	request := audit.StateRequest{Agent: v.word("agent"), Finished: 20}
	if seq, notNumber := strconv.ParseUint(v.word("at"), 10, 64); notNumber == nil && seq > 0 {
		request.At.Seq = seq
	} else if _, request.At.Time, err = v.moment("at"); err != nil {
		return err
	}
	search := strings.ToLower(v.word("q"))
	return v.showReading("state", agents, func(ctx context.Context, client *orchestrator.Client, progress audit.Progress) (any, error) {
		request.Progress = progress
		state, err := audit.StateAt(ctx, client, request)
		state.Skills = slices.DeleteFunc(state.Skills, func(k library.SkillInfo) bool { return !strings.Contains(strings.ToLower(k.Name), search) })
		state.Lessons = slices.DeleteFunc(state.Lessons, func(l library.Lesson) bool { return !strings.Contains(strings.ToLower(l.Skill), search) })
		slices.Reverse(state.Jobs)
		return state, err
	})
}

func (v *visit) impact() error {
	skill, agent := v.word("skill"), v.word("agent")
	if skill == "" {
		return v.showReading("impact", nil, nil)
	}
	return v.showReading("impact", nil, func(ctx context.Context, client *orchestrator.Client, progress audit.Progress) (any, error) {
		impact, err := audit.SkillImpact(ctx, client, skill, agent, progress)
		slices.Reverse(impact.Jobs)
		slices.Reverse(impact.Changes)
		return impact, err
	})
}

func (v *visit) verify() error {
	depth := v.word("check")
	if depth == "" {
		return v.showReading("verify", nil, nil)
	}
	return v.showReading("verify", nil, func(ctx context.Context, client *orchestrator.Client, progress audit.Progress) (any, error) {
		options := []audit.Option{audit.WithProgress(progress)}
		if depth == "content" {
			options = append(options, audit.WithContent())
		}
		return audit.Verify(ctx, client, options...)
	})
}

// bundle streams a job's bundle. A refusal can be a page only until its first byte.
func (v *visit) bundle() error {
	client, release, err := v.Auditor(v.ctx())
	if err != nil {
		return err
	}
	defer release()
	out := &download{visit: v, name: "job-" + api.ShortID(v.word("id")) + ".tar"}
	if _, err = audit.Export(v.ctx(), client, v.word("id"), out, func(string, uint64, uint64) {}); err != nil && out.begun {
		front.Abort()
	}
	return err
}

type download struct {
	*visit
	name  string
	begun bool
}

func (d *download) Write(p []byte) (int, error) {
	if !d.begun {
		d.begun = true
		front.Attach(d.w, d.name, "application/x-tar")
	}
	return d.w.Write(p)
}
