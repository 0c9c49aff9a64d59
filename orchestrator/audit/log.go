package audit

import (
	"context"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
)

// Filter selects the events that match all of its fields that are set.
type Filter struct {
	Job string // a whole id
	// Agent selects the events of its jobs, and those that name it.
	Agent string
	// Skill, a skill's or a plugin's name, selects the events that name it, and
	// those of a job from when its plan or its events first do.
	Skill        string
	Actor        string
	Type         string    // a type, or the part of some before the dot
	Since, Until time.Time // inclusive
}

func (f Filter) hasType(name string) bool {
	return f.Type == "" || name == f.Type || strings.HasPrefix(name, f.Type+".")
}

// Log visits the events that match, in order, by reading the whole log. With
// follow it goes on to new ones until ctx ends.
func Log(ctx context.Context, log *stream.Log, f Filter, follow bool, visit func(events.Event) error) error {
	s, err := newSieve(log, f, visit)
	if err != nil {
		return err
	}
	if f.Agent+f.Skill != "" {
		if s.replay, err = newReplay(log, nil); err != nil {
			return err
		}
		defer s.replay.close()
	}
	end := uint64(math.MaxUint64)
	if !follow {
		if end, err = log.End(ctx); err != nil {
			return err
		}
	}
	_, err = log.Replay(ctx, events.Head{}, end, s.sift)
	return unlessEnough(err)
}

// JobLog is Log for a filter that names a job, here also by a unique suffix of its
// id. The job's past comes from the server's index.
func JobLog(ctx context.Context, client *orchestrator.Client, f Filter, follow bool, visit func(events.Event) error) error {
	s, err := newSieve(client.Log(), f, visit)
	if err != nil {
		return err
	}
	h, err := readHistory(ctx, client, f.Job)
	if err != nil {
		return err
	}
	s.Job, s.only = h.job.ID, h.job
	if err = s.sift(&events.Frame{Events: h.events}, h.head); err == nil && follow {
		err = client.Log().Follow(ctx, h.head, s.sift)
	}
	return unlessEnough(err)
}

// sieve applies a filter. To go by agent or skill it must know each event's job,
// either because there is only one or from a replay.
type sieve struct {
	Filter
	visit  func(events.Event) error
	usesIn func(events.Event) []api.SkillUse
	only   *api.Record
	replay *replay
}

func newSieve(log *stream.Log, f Filter, visit func(events.Event) error) (*sieve, error) {
	if types := log.Schema().Types(); !slices.ContainsFunc(types, f.hasType) {
		return nil, problem.New(problem.Invalid, "no event has the type %.64q", f.Type).WithHint("the types are %s", strings.Join(types, ", "))
	}
	if strings.Contains(f.Skill, "@") {
		return nil, problem.New(problem.Invalid, "the log is filtered by a skill's name alone").WithHint("`kraal audit impact %s` follows one version", f.Skill)
	}
	return &sieve{Filter: f, visit: visit, usesIn: skillsAndTools(log.Schema())}, nil
}

func (s *sieve) sift(f *events.Frame, _ events.Head) error {
	for _, e := range f.Events {
		if !s.Until.IsZero() && e.Time.After(s.Until) {
			return errEnough // the log's time never runs backwards
		}
		passes, err := s.passes(e)
		if passes {
			err = s.visit(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *sieve) passes(e events.Event) (bool, error) {
	job := s.only
	if s.replay != nil {
		if err := s.replay.apply(e); err != nil {
			return false, err
		}
		job = s.replay.Remembered(e.Job) // its latest record has not been archived yet
	}
	if s.Job != "" && e.Job != s.Job || s.Actor != "" && !isActor(e.Actor, s.Actor) || !s.hasType(e.Type) || e.Time.Before(s.Since) {
		return false, nil
	}
	if s.Agent+s.Skill == "" {
		return true, nil
	} else if job != nil {
		return (s.Agent == "" || job.Agent == s.Agent) && (s.Skill == "" || s.namesSkill(s.skillsOf(job, e))), nil
	}
	agents, skills := s.subjects(e.Data)
	return (s.Agent == "" || slices.Contains(agents, s.Agent)) && (s.Skill == "" || s.namesSkill(skills)), nil
}

// isActor lets the name of an agent or worker stand without its role.
func isActor(actor, name string) bool { return actor == name || strings.HasSuffix(actor, ":"+name) }

func (s *sieve) skillsOf(job *api.Record, e events.Event) []string {
	names := append(slices.Concat(job.Plan...), job.Template.Plugin)
	for name := range job.Pins {
		names = append(names, name)
	}
	for _, use := range s.usesIn(e) {
		names = append(names, use.Name)
	}
	return names
}

// subjects returns the agents, and the skills and plugins, that an event of no
// job is about. It goes by the names of fields, so as to cover new kinds of event.
func (s *sieve) subjects(data events.Payload) (agents, skills []string) {
	switch data := data.(type) {
	case *library.PackageInstalled:
		skills = append(skills, data.Name)
		for _, skill := range data.Skills {
			skills = append(skills, skill.Name)
		}
	case *library.PackageStaged:
		skills = append(skills, data.Name)
	case *library.PackageRemoved:
		skills = append(skills, data.Name)
	case *library.LessonRetired:
		return s.taught(data.ID)
	case *library.LessonRenewed:
		return s.taught(data.ID)
	case *api.ScheduleSet:
		skills = append(slices.Concat(data.Job.Plan...), data.Job.Template.Plugin)
	}
	return append(agents, texts(data, "Agent", "Owner")...), append(skills, texts(data, "Skill", "Plugin", "Package")...)
}

func (s *sieve) taught(id string) (agents, skills []string) {
	lesson, _ := s.replay.Library.Lesson("", id) // Apply has found it
	return []string{lesson.Agent}, []string{lesson.Skill}
}

func texts(data events.Payload, fields ...string) (found []string) {
	for _, name := range fields {
		if v := reflect.ValueOf(data).Elem().FieldByName(name); v.Kind() == reflect.String {
			found = append(found, v.String())
		}
	}
	return found
}

// namesSkill accepts "plugin:skill" for either part, and a plugin for its skills.
func (s *sieve) namesSkill(names []string) bool {
	wantedPlugin, _, _ := strings.Cut(s.Skill, ":")
	return slices.ContainsFunc(names, func(name string) bool {
		plugin, bare, _ := strings.Cut(name, ":")
		return name == wantedPlugin || slices.Contains([]string{name, plugin, bare}, s.Skill)
	})
}
