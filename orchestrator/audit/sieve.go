package audit

import (
	"reflect"
	"slices"
	"strings"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
)

// sieve applies a filter. To go by agent or skill it must know each event's job,
// either because there is only one or from a replay.
type sieve struct {
	Filter
	schema  *events.Schema
	visit   func(events.Event) error
	usesIn  func(events.Event) []api.SkillUse
	lessons map[string]*library.LessonAdded // by id, since their later events give only that
	only    *api.Record
	replay  *replay
}

func newSieve(schema *events.Schema, f Filter, visit func(events.Event) error) (*sieve, error) {
	if types := schema.Types(); !slices.ContainsFunc(types, f.hasType) {
		return nil, problem.New(problem.Invalid, "no event has the type %.64q", f.Type).WithHint("the types are %s", strings.Join(types, ", "))
	}
	if strings.Contains(f.Skill, "@") {
		return nil, problem.New(problem.Invalid, "the log is filtered by a skill's name alone").WithHint("`kraal audit impact %s` follows one version", f.Skill)
	}
	return &sieve{Filter: f, schema: schema, visit: visit, usesIn: skillsAndTools(schema), lessons: map[string]*library.LessonAdded{}}, nil
}

// sift takes the events of a decoded frame.
func (s *sieve) sift(f *events.Frame) error {
	for _, e := range f.Events {
		if err := s.take(e); err != nil {
			return err
		}
	}
	return nil
}

// skim decodes only the lines that may pass, and the first, which tells the time.
func (s *sieve) skim(f *events.Frame) error {
	for seq, line := range f.Lines() {
		if seq > f.First && !s.mayPass(line) {
			continue
		}
		e, err := decodeLine(s.schema, f, seq, line)
		if err == nil {
			err = s.take(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *sieve) mayPass(line []byte) bool {
	return mayHold(line, s.Type) && mayHold(line, s.Job) && mayHold(line, s.Actor)
}

func (s *sieve) take(e events.Event) error {
	if s.ended(e) {
		return errEnough
	}
	passes, err := s.passes(e)
	if passes {
		return s.visit(e)
	}
	return err
}

func (s *sieve) passes(e events.Event) (bool, error) {
	job := s.only
	if s.replay != nil {
		if err := s.replay.apply(e); err != nil {
			return false, err
		}
		job = s.replay.Remembered(e.Job) // its latest record has not been archived yet
	}
	if added, ok := e.Data.(*library.LessonAdded); ok && s.Agent+s.Skill != "" {
		s.lessons[added.ID] = added
	}
	if s.Job != "" && e.Job != s.Job || s.Actor != "" && !isActor(e.Actor, s.Actor) || !s.hasType(e.Type) || !s.begun(e) {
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
	if lesson := s.lessons[id]; lesson != nil {
		return []string{lesson.Agent}, []string{lesson.Skill}
	}
	return nil, nil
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
