package console

import (
	"time"

	"github.com/kraal/kraal/orchestrator/api"
)

const jobsOnPage = 50

type jobsPage struct {
	api.Page
	Totals map[api.Status]int
	Charts []chart
}

func (v *visit) jobs() (err error) {
	if id := v.word("id"); id != "" {
		return v.goTo(jobLink(id, ""))
	}
	var p jobsPage
	filter := api.Filter{Agent: v.word("agent"), Status: api.Status(v.word("status")), Skill: v.word("skill")}
	if p.Page, err = call(v, api.PageJobs, api.ListRequest{Filter: filter, Before: v.word("before"), Brief: true, Limit: jobsOnPage}); err != nil {
		return err
	}
	if v.may().Audit {
		activity, err := call(v, api.ShowActivity, api.None{})
		if err != nil {
			return err
		}
		p.Totals, p.Charts = activity.Totals, charts(activity.Minutes)
	}
	return v.show("jobs", "Jobs", p)
}

// chart is a bar for each minute that is known, in a box 100 high and 10 wide for each.
type chart struct {
	Title, Class string
	Figure       int
	Caption      string
	Peak, Span   int // the tallest bar; how many minutes are known
	Bars         []bar
}

type bar struct {
	X, Y, Height int
	Tip          string
}

func charts(minutes []api.Minute) []chart {
	period := "in 60 min"
	if len(minutes) < 60 {
		period = "since " + minutes[0].Start.Format(time.TimeOnly)
	}
	depth := newChart(minutes, func(m api.Minute) int { return m.Unfinished })
	depth.Title, depth.Class, depth.Figure, depth.Caption = "Queue depth", "depth", minutes[len(minutes)-1].Unfinished, "unfinished now"
	ended := newChart(minutes, func(m api.Minute) int { return m.Ended })
	ended.Title, ended.Class, ended.Caption = "Throughput", "ended", "ended "+period
	failed := newChart(minutes, func(m api.Minute) int { return m.Failed })
	failed.Title, failed.Class, failed.Caption = "Failures", "failures", "failed "+period
	return []chart{depth, ended, failed}
}

// newChart makes the sum of the values its figure.
func newChart(minutes []api.Minute, value func(api.Minute) int) (c chart) {
	for _, m := range minutes {
		c.Figure, c.Peak = c.Figure+value(m), max(c.Peak, value(m))
	}
	c.Span = len(minutes)
	for i, m := range minutes {
		if n := value(m); n > 0 {
			height := max(4, 100*n/c.Peak)
			c.Bars = append(c.Bars, bar{X: 10 * i, Y: 100 - height, Height: height, Tip: m.Start.Format("15:04 UTC: ") + count(n)})
		}
	}
	return c
}

func (v *visit) workers() error {
	workers, err := call(v, api.ListWorkers, api.None{})
	if err != nil {
		return err
	}
	return v.show("workers", "Workers", workers)
}

func (v *visit) schedules() error {
	schedules, err := call(v, api.ListSchedules, api.AgentName{})
	if err != nil {
		return err
	}
	return v.show("schedules", "Schedules", schedules)
}

func (v *visit) removeSchedule() error {
	return change(v, api.RemoveSchedule, api.ScheduleRemoved{Agent: v.word("agent"), Name: v.text("name")})
}
