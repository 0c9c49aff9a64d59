package core_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/workspace"
)

// modelAction is userAction for the verbs about models, or nil.
func (w *world) modelAction(verb, name, options string) core.Action {
	switch verb {
	case "tasks":
		r := parse[api.Request](options)
		return core.Submit{ID: name, Spec: api.Spec{
			Agent: api.DefaultAgent, Kind: api.KindSteps, Task: events.Spill[string]{Value: "a task"}, Template: api.Template{Plugin: r.Template}, Policy: r.Policy,
		}}
	case "raises":
		return core.Raise{Job: name, Budget: parse[api.Budget](options)}
	case "chooses":
		return core.ChangeLibrary{Command: library.SetAgent{Agent: api.DefaultAgent, Model: &name}}
	case "caps":
		return core.ChangeLibrary{Command: library.SetAgent{Agent: name, Daily: new(parse[api.Budget](options))}}
	case "installs-checked":
		digest := strings.Repeat("c", 64)
		return core.ChangeLibrary{Command: library.Install{Packages: []library.Package{{
			Name: name, Plugin: true, Source: "test", Digest: digest, Root: ".", Pack: workspace.Pack{Blob: events.Blob{At: 1, Size: 9, Digest: digest}, Manifest: 9},
			Skills:   []library.Skill{{Name: name + ":check", Description: "A check", Dir: "check"}},
			Workflow: &library.Workflow{Checks: []api.Step{parse[api.Step](options)}},
		}}}}
	case "dreams", "dreams-daily":
		return core.Dream{ID: name, Agent: api.DefaultAgent, Daily: verb != "dreams"}
	case "tidies":
		return core.ChangeLibrary{Command: library.Lapse{}}
	case "revokes":
		return core.ChangeLibrary{Command: library.RetireLesson{ID: w.lessonID(name)}}
	}
	return nil
}

// lessonID finds the latest lesson whose text is one word.
func (w *world) lessonID(text string) (id string) {
	for _, lesson := range must(w.state.Library.Lessons("", "")) {
		if lesson.Text == text {
			id = lesson.ID
		}
	}
	return id
}

// modelWork is what a worker's verb about models asks for, or nil.
func (w *world) modelWork(worker, verb, options string, held api.Report) core.Action {
	news := api.TurnReport{ClaimID: held.ClaimID, Progress: held.Progress}
	type details struct {
		Tokens   int64        `yaml:"tokens"`
		Uses     []string     `yaml:"uses"`
		Wait     api.Duration `yaml:"wait"`
		Children []string     `yaml:"children"`
	}
	switch verb {
	case "hears":
		d := parse[details](options)
		news.Turn, news.Uses = &api.TurnRecorded{Kind: api.ReplyEntry, Usage: api.Usage{Turns: 1, Input: d.Tokens, Cached: 1000}}, d.Uses
	case "answers", "errs":
		news.Turn, news.Next = &api.TurnRecorded{Kind: api.ResultEntry, Failed: verb == "errs"}, true
	case "answers-one":
		news.Turn = &api.TurnRecorded{Kind: api.ResultEntry}
	case "despairs":
		news.Turn, news.Fail = &api.TurnRecorded{Kind: api.ResultEntry}, problem.New(problem.Failed, "the model gave up")
	case "passes", "flunks":
		news.Turn = &api.TurnRecorded{Kind: api.CheckEntry, Failed: verb == "flunks"}
	case "cannot-reach":
		news.Outage = &api.Outage{Error: problem.New(problem.Unavailable, "the model is unavailable"), Wait: parse[details](options).Wait}
	case "delegates":
		news.Delegate = &api.Delegation{}
		for _, id := range parse[details](options).Children {
			news.Delegate.Children = append(news.Delegate.Children, api.Child{ID: id})
		}
	case "proposes":
		r := parse[struct {
			Skill    string   `yaml:"skill"`
			Texts    []string `yaml:"texts"`
			Evidence []string `yaml:"evidence"`
		}](options)
		learn := core.Learn{Learning: api.Learning{ClaimID: held.ClaimID}}
		for _, text := range r.Texts {
			learn.Lessons = append(learn.Lessons, library.Proposal{Skill: r.Skill, Text: text, Evidence: r.Evidence})
		}
		_, dropped := must(w.state.Learning(learn.Learning, w.now)).Judge(w.state.Library, w.now)
		for _, why := range dropped {
			w.say("dropped %s", why)
		}
		return learn
	case "judges":
		learn := core.Learn{Learning: api.Learning{ClaimID: held.ClaimID}}
		for text, verdict := range parse[map[string]string](options) {
			learn.Reviews = append(learn.Reviews, library.Review{Lesson: w.lessonID(text), Verdict: verdict})
		}
		return learn
	default:
		return nil
	}
	return core.Turn{Worker: worker, TurnReport: news}
}

// sayView shows the lessons that a job would see with a skill.
func (w *world) sayView(skill string) {
	var texts []string
	for _, lesson := range must(w.state.Library.View(library.ViewSkill{Viewer: library.Viewer{Agent: api.DefaultAgent, Surface: library.Job}, Name: skill})).Lessons {
		texts = append(texts, lesson.Text)
	}
	w.say("lessons: %q", texts)
}

func (w *world) describeTalk(e events.Event) string {
	switch data := e.Data.(type) {
	case *api.TurnRecorded:
		text := string(data.Kind)
		for _, skill := range data.Skills {
			text += " " + skill.Name + "@" + skill.Digest[:1]
		}
		return text
	case *api.JobParked:
		if data.Question.Budget {
			limit, _, _ := strings.Cut(data.Question.Text.Value, ";")
			return "as " + limit
		}
	case *api.JobRejoined:
		usage := must(w.state.Job(e.Job)).Talk.Usage
		return fmt.Sprintf("having used %d turns and %d tokens", usage.Turns, usage.Tokens())
	case *library.LessonAdded:
		return fmt.Sprintf("%q from %v, to review on %s", data.Text, data.Evidence, data.ReviewAfter.Format(time.DateOnly))
	case *library.LessonRenewed:
		return "until " + data.ReviewAfter.Format(time.DateOnly)
	case *library.LessonRetired:
		return must(w.state.Library.Lesson("", data.ID)).Text + " as " + data.Reason
	}
	return ""
}
