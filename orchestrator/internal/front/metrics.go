package front

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/projection"
	"github.com/kraal/kraal/orchestrator/internal/service"
)

// metrics counts commits as they happen, and reads the rest when it is scraped.
// No label holds anything that a caller chose, so the number of series is fixed.
type metrics struct {
	service      *service.Service
	handler      http.Handler
	events       prometheus.Counter
	outcomes     *prometheus.CounterVec
	commits, run prometheus.Histogram

	jobs                *prometheus.GaugeVec
	age, lag, unindexed prometheus.Gauge
}

func newMetrics(s *service.Service) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	made := promauto.With(registry)
	gauge := func(name, help string) prometheus.Gauge {
		return made.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	seconds := func(name, help string, least, factor float64) prometheus.Histogram {
		return made.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(least, factor, 15)})
	}
	m := &metrics{
		service: s, handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		events:    made.NewCounter(prometheus.CounterOpts{Name: "kraal_events_total", Help: "Events committed."}),
		outcomes:  made.NewCounterVec(prometheus.CounterOpts{Name: "kraal_job_outcomes_total", Help: "Jobs that ended, by status."}, []string{"status"}),
		commits:   seconds("kraal_commit_seconds", "From deciding a frame's events to applying them, synced.", 0.00025, 2),
		run:       seconds("kraal_job_run_seconds", "From a job's first start to its end.", 0.001, 3),
		jobs:      made.NewGaugeVec(prometheus.GaugeOpts{Name: "kraal_jobs", Help: "Jobs by status. Those queued are the queue's depth."}, []string{"status"}),
		age:       gauge("kraal_queue_age_seconds", "Age of the oldest queued job that is not delayed."),
		lag:       gauge("kraal_projection_lag_frames", "Frames in the log that this node has not applied."),
		unindexed: gauge("kraal_index_lag_jobs", "Changes to jobs that are not in the index yet."),
	}
	for _, status := range []api.Status{api.Succeeded, api.Failed, api.Stopped} {
		m.outcomes.WithLabelValues(string(status))
	}
	s.Projection.Observe(m)
	return m
}

// Noticed implements projection.Observer.
func (m *metrics) Noticed(_ uint64, job *api.Record) {
	if job.Status.Finished() {
		if m.outcomes.WithLabelValues(string(job.Status)).Inc(); !job.StartedAt.IsZero() {
			m.run.Observe(job.FinishedAt.Sub(job.StartedAt).Seconds())
		}
	}
}

// Committed implements projection.Observer.
func (m *metrics) Committed(f *events.Frame) {
	if m.events.Add(float64(len(f.Events))); len(f.Events) > 0 {
		m.commits.Observe(time.Since(f.Events[0].Time).Seconds())
	}
}

func (m *metrics) serve(w http.ResponseWriter, r *http.Request, _ service.Call) error {
	end, err := m.service.Leader.Log.End(r.Context())
	if err != nil {
		return err
	}
	p, now := m.service.Projection, time.Now()
	m.lag.Set(float64(end - min(end, p.Head().Frame)))
	m.unindexed.Set(float64(p.Unsaved()))
	oldest, _ := projection.Read(p, func(state *core.State) (time.Time, error) {
		for _, status := range api.Statuses() {
			m.jobs.WithLabelValues(string(status)).Set(float64(state.Totals[status]))
		}
		oldest := now
		for job := range state.Unfinished() {
			if job.Status == api.Queued && job.ReadyAt.IsZero() && job.CreatedAt.Before(oldest) {
				oldest = job.CreatedAt
			}
		}
		return oldest, nil
	})
	m.age.Set(now.Sub(oldest).Seconds())
	m.handler.ServeHTTP(w, r)
	return nil
}
