package api

import "time"

// Schedule makes one job at each tick of a cron expression.
type Schedule struct {
	Agent string    `json:"agent"`
	Name  string    `json:"name"`
	Cron  string    `json:"cron"`
	Zone  string    `json:"zone"`
	Next  time.Time `json:"next,omitzero"`
	// LastJob is the job that the latest tick made.
	LastJob string `json:"last_job,omitempty"`
}

// ScheduleSet makes or replaces a schedule. Job is admitted anew at each tick.
type ScheduleSet struct {
	Schedule
	Job Spec `json:"job"`
}

// ScheduleRemoved ends a schedule. The jobs that it made go on.
type ScheduleRemoved struct {
	Agent string `json:"agent"`
	Name  string `json:"name"`
}

// ScheduleRequest asks for Job at each tick of Cron in Zone, which is an IANA
// name and defaults to UTC. The schedule belongs to the job's agent.
type ScheduleRequest struct {
	Name string  `json:"name"`
	Cron string  `json:"cron"`
	Zone string  `json:"zone,omitempty"`
	Job  Request `json:"job"`
}

// The operations on schedules.
var (
	SetSchedule    = Op[ScheduleRequest, Schedule]{"schedule.set", Agents}
	RemoveSchedule = Op[ScheduleRemoved, ScheduleRemoved]{"schedule.remove", Agents}
	ListSchedules  = Op[AgentName, []Schedule]{"schedule.list", Readers}
)

// AgentName selects one agent, or all if it is empty.
type AgentName struct {
	Agent string `json:"agent,omitempty"`
}
