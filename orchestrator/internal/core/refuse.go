package core

import "github.com/kraal/kraal/orchestrator/api"

// Refuse records a request that was not admitted and whose sender waits for no
// reply. It becomes a job that has failed, and so reaches the agent's inbox.
type Refuse struct {
	ID, Agent, Title string
	Error            *api.Error
}

func (c Refuse) decide(d *decider) error {
	if job, err := d.State.Job(c.ID); job != nil || err != nil {
		return err
	}
	d.create(c.ID, &api.JobCreated{Spec: api.Spec{Agent: c.Agent, Kind: api.KindSteps, Refused: true, Title: c.Title, Policy: api.Policy{MaxAttempts: 1}}})
	d.emit(&api.JobFailed{Error: c.Error.Brief()})
	return nil
}
