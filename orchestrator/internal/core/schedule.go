package core

import (
	"cmp"
	"strings"
	"time"
	_ "time/tzdata" // so that zones work on a machine without them

	cron "github.com/netresearch/go-cron"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

func scheduleKey(agent, name string) string { return agent + "/" + name }

// Schedule returns an agent's schedule.
func (s *State) Schedule(agent, name string) (*api.ScheduleSet, error) {
	if schedule := s.Schedules[scheduleKey(agent, name)]; schedule != nil {
		return schedule, nil
	}
	return nil, problem.New(problem.NotFound, "the agent %s has no schedule %q", agent, name).WithHint("see `kraal schedule list`, and name its agent with --agent")
}

// SetSchedule makes or replaces a schedule. Its job is as in Submit.
type SetSchedule struct{ api.ScheduleSet }

func (c SetSchedule) decide(d *decider) (err error) {
	set := c.ScheduleSet
	set.Zone = cmp.Or(set.Zone, "UTC")
	if set.Next, err = nextTick(set.Schedule, d.now); err != nil {
		return err
	}
	if _, err := admit(d.Library, set.Job); err != nil {
		return err
	}
	d.emit(&set)
	return nil
}

// RemoveSchedule ends a schedule.
type RemoveSchedule struct{ api.ScheduleRemoved }

func (c RemoveSchedule) decide(d *decider) error {
	_, err := d.Schedule(c.Agent, c.Name)
	d.emit(&c.ScheduleRemoved)
	return err
}

// tick makes a schedule's job. The event that creates the job also moves the
// schedule on, so no tick is run twice; and it moves it past now, so the ticks
// missed while no leader was up make one job between them. A job that is barred
// by now is made and failed, which tells its agent.
func (d *decider) tick(schedule *api.ScheduleSet, wake Wake) {
	next, tickErr := nextTick(schedule.Schedule, d.now)
	spec, err := admit(d.Library, schedule.Job)
	if err = cmp.Or(wake.Refused, err, tickErr, d.room()); err != nil {
		spec = api.Spec{Agent: spec.Agent, Kind: spec.Kind, Title: spec.Title, Refused: true}
	}
	d.create(wake.NewID, &api.JobCreated{Spec: spec, Tick: api.Tick{Schedule: schedule.Name, At: schedule.Next, Next: next}})
	if err != nil {
		d.emit(&api.JobFailed{Error: problem.From(err)})
	}
}

// nextTick returns a schedule's first tick after a time. When clocks go forward
// a skipped tick comes an hour later; when they go back a tick for a set
// hour comes once.
func nextTick(schedule api.Schedule, after time.Time) (time.Time, error) {
	zone, err := time.LoadLocation(schedule.Zone)
	if err != nil || zone == time.Local {
		return never, problem.New(problem.Invalid, "%q is not a time zone", schedule.Zone).WithHint("use an IANA name, such as Europe/Paris")
	}
	const hint = "write minute, hour, day, month and weekday, as in \"30 6 * * mon-fri\", or @hourly, or \"@every 90s\""
	if strings.Contains(schedule.Cron, "TZ=") {
		return never, problem.New(problem.Invalid, "%q names a time zone", schedule.Cron).WithHint("give the zone apart, with --zone")
	}
	ticks, err := cron.ParseStandard(schedule.Cron)
	if err != nil {
		return never, problem.New(problem.Invalid, "%q is not a cron expression: %v", schedule.Cron, err).WithHint(hint)
	}
	next := ticks.Next(after.In(zone))
	if fields := strings.Fields(schedule.Cron); len(fields) == 5 && !strings.HasPrefix(fields[1], "*") {
		for !next.IsZero() && repeated(next) {
			next = ticks.Next(next)
		}
	}
	if !next.After(after) {
		return never, problem.New(problem.Invalid, "%q never comes round", schedule.Cron).WithHint(hint)
	}
	return next.UTC(), nil
}

// repeated reports whether the clocks of t's zone show this time a second time.
func repeated(t time.Time) bool {
	start, _ := t.ZoneBounds()
	_, before := start.Add(-time.Second).Zone()
	_, now := t.Zone()
	return !start.IsZero() && t.Sub(start) < time.Duration(before-now)*time.Second
}

// ticked moves on the schedule, if any, that made job.
func (s *State) ticked(job *api.Record, tick api.Tick) {
	key := scheduleKey(job.Agent, tick.Schedule)
	if tick.Schedule != "" && s.Schedules[key] != nil {
		schedule := *s.Schedules[key]
		schedule.Next, schedule.LastJob = tick.Next, job.ID
		s.putSchedule(key, &schedule)
	}
}

// putSchedule replaces a schedule and its timer; nil removes them.
func (s *State) putSchedule(key string, schedule *api.ScheduleSet) {
	if old := s.Schedules[key]; old != nil {
		s.timers.Delete(timer{at: old.Next, schedule: key})
	}
	if schedule == nil {
		delete(s.Schedules, key)
		return
	}
	if s.Schedules[key] = schedule; !schedule.Next.IsZero() {
		s.timers.ReplaceOrInsert(timer{at: schedule.Next, schedule: key})
	}
}
