package audit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/sweep"
)

// judge applies events, having checked what Apply takes on trust because Decide
// sees to it.
type judge struct {
	*replay
	usesIn   func(events.Event) []api.SkillUse
	releases sweep.Releases // nil unless content is to be checked
}

func (j judge) step(e events.Event) error {
	objection, err := j.object(e)
	if err != nil {
		return err
	} else if objection != "" {
		return &events.Fault{Seq: e.Seq, Err: problem.New(problem.Damaged, "event %d, %s, is not legal: %s", e.Seq, e.Type, objection).
			WithHint("the log was not written by Kraal's rules; compare it with a backup")}
	}
	if j.releases != nil {
		j.releases.Apply(e)
	}
	return j.apply(e)
}

// object returns what is wrong with e, or "".
func (j judge) object(e events.Event) (string, error) {
	if e.Time.Before(j.Time) {
		return "it is older than the event before", nil
	}
	uses := j.usesIn(e)
	var pins map[string]string
	var tools []api.ToolUse
	step := 0
	switch data := e.Data.(type) {
	case *api.JobCreated:
		return j.objectToJob(e.Job, data)
	case *api.JobClaimed:
		pins = data.Pins
	case *api.StepStarted:
		step = data.Step
	case *api.TurnRecorded:
		tools = data.Tools
	}
	if len(uses)+len(pins)+len(tools) == 0 && step == 0 {
		return "", nil
	}
	job, err := j.Job(e.Job)
	if job == nil {
		return "", err // Apply says so
	}
	if 0 < step && step <= len(job.Plan) &&
		!slices.EqualFunc(job.Plan[step-1], uses, func(name string, use api.SkillUse) bool { return name == use.Name }) {
		return fmt.Sprintf("its skills are not those of step %d", step), nil
	}
	for _, tool := range tools {
		if version, err := j.Library.AdmitTool(job.Agent, tool.Name); err != nil {
			return err.Error(), nil
		} else if version.Digest != tool.Digest {
			return fmt.Sprintf("the agent had version %.12s of the tool %s", version.Digest, tool.Name), nil
		}
	}
	for name, digest := range pins {
		uses = append(uses, api.SkillUse{Name: name, Digest: digest})
	}
	for _, use := range uses {
		if objection := j.objectToUse(job, use); objection != "" {
			return objection, nil
		}
	}
	return "", nil
}

func (j judge) objectToJob(id string, created *api.JobCreated) (string, error) {
	if uuid.Validate(id) != nil {
		return fmt.Sprintf("%.64q is not an id", id), nil
	}
	if earlier, err := j.Job(id); err != nil {
		return "", err
	} else if earlier != nil {
		return "the job exists", nil
	}
	// A schedule whose plugin is barred makes its job with the name alone, and fails it.
	if created.Template == (api.Template{}) || created.Tick.Schedule != "" && created.Template == (api.Template{Plugin: created.Template.Plugin}) {
		return "", nil
	}
	if created.Charter != nil && created.Charter.Parent != "" {
		return j.objectToHeir(created, created.Charter.Parent)
	}
	template, err := j.Library.Template(created.Agent, created.Template.Plugin)
	switch {
	case err != nil:
		return err.Error(), nil
	case created.Origin.Job != "":
		return j.objectToHeir(created, created.Origin.Job)
	case template.Digest != created.Template.Digest:
		return fmt.Sprintf("the agent had version %.12s of the plugin %s", template.Digest, template.Plugin), nil
	}
	return "", nil
}

// objectToHeir is for a job that keeps another's template.
func (j judge) objectToHeir(created *api.JobCreated, id string) (string, error) {
	if from, err := j.Job(id); err != nil || from != nil && from.Template == created.Template {
		return "", err
	}
	return "its template is not that of job " + api.ShortID(id), nil
}

func (j judge) objectToUse(job *api.Record, use api.SkillUse) string {
	if job.Draft != nil && use == (api.SkillUse{Name: job.Draft.Name, Digest: job.Draft.Digest}) {
		return ""
	}
	version, err := j.Library.Admit(job.Agent, use.Name, job.Pins[use.Name])
	if err != nil {
		return err.Error()
	}
	if version.Digest != use.Digest {
		return fmt.Sprintf("the job had version %.12s of the skill %s, not %.12s", version.Digest, use.Name, cmp.Or(use.Digest, "none"))
	}
	return ""
}
