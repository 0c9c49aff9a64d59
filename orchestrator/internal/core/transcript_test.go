package core_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/workspace"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the transcripts with what happens now")

// TestTranscripts plays each file in testdata. A line at the margin is a comment
// or a command, and the indented lines below it are what the command caused.
//
// Each is played twice: once straight through, and once with the state thrown
// away and restored from a snapshot before every command.
func TestTranscripts(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("no transcripts")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want := string(must(os.ReadFile(path)))
			if *rewrite {
				want = play(want, false)
				must(0, os.WriteFile(path, []byte(want), 0o644))
			}
			for _, restarts := range []bool{false, true} {
				if diff := cmp.Diff(want, play(want, restarts)); diff != "" {
					t.Errorf("with restarts %t (-want +got):\n%s", restarts, diff)
				}
			}
		})
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func play(script string, restarts bool) string {
	w := newWorld()
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, " ") {
			continue
		}
		w.out.WriteString(line)
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if restarts {
			w.restart()
		}
		if count, command, repeated := strings.Cut(line, " times "); repeated {
			w.repeat(must(strconv.Atoi(count)), strings.Split(command, "; "))
		} else {
			w.command(line)
		}
	}
	return w.out.String()
}

// world is a leader without a log, and the workers that talk to it.
type world struct {
	state *core.State
	rules core.Rules
	now   time.Time
	past  past
	held  map[string]api.Report // by worker and job: the claim, as of its last reply
	last  core.Command          // for "resend"
	ticks int
	out   strings.Builder
}

// past stands where the index does, and like it keeps records as JSON.
type past map[string][]byte

func (p past) Job(id string) (job *api.Record, err error) {
	if p[id] != nil {
		err = json.Unmarshal(p[id], &job)
	}
	return job, err
}

func (p past) JobByKey(agent, key string) (*api.Record, error) {
	return p.Job(string(p[agent+"/"+key]))
}

func newWorld() *world {
	w := &world{now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), past: past{}, held: map[string]api.Report{}}
	w.state = must(core.NewState(core.Snapshot{}, w.past))
	return w
}

func (w *world) restart() {
	var snapshot core.Snapshot
	must(0, json.Unmarshal(must(json.Marshal(must(w.state.Snapshot()))), &snapshot))
	w.state = must(core.NewState(snapshot, w.past))
}

// repeat runs commands n times, with # replaced by the round, and shows only the last round.
func (w *world) repeat(n int, commands []string) {
	before := w.out.String()
	for i := range n {
		w.out.Reset()
		for _, command := range commands {
			w.command(strings.ReplaceAll(command, "#", strconv.Itoa(i+1)))
		}
	}
	last := w.out.String()
	w.out.Reset()
	w.out.WriteString(before + last)
}

func (w *world) say(format string, args ...any) { fmt.Fprintf(&w.out, "  "+format+"\n", args...) }

// command runs "WHO VERB [NAME] [YAML]", and then whatever timers are due.
func (w *world) command(line string) {
	words, options, _ := strings.Cut(line, "{")
	options = "{" + strings.TrimSuffix(options, "}") + "}"
	f := append(strings.Fields(words), "", "")
	switch who, verb, name := f[0], f[1], f[2]; who {
	case "wait":
		w.now = w.now.Add(must(time.ParseDuration(verb)))
	case "clock":
		w.now = must(time.Parse(time.RFC3339, verb))
	case "rules":
		must(0, json.Unmarshal([]byte(options), &w.rules))
	case "why":
		w.say("%q", w.state.Why(must(w.state.Job(verb)), w.rules))
	case "view":
		w.sayView(verb)
	case "resend":
		w.decide(w.last)
	case "user":
		w.last = core.Command{Actor: who, Request: fmt.Sprint("r", w.state.Seq), Do: w.userAction(verb, name, options)}
		w.decide(w.last)
	default:
		w.work(who, verb, name, options)
	}
	for at, set := w.state.NextTimer(); set && !at.After(w.now); at, set = w.state.NextTimer() {
		w.ticks++
		w.decide(core.Command{Actor: "kraal", Do: core.Wake{NewID: fmt.Sprint("tick", w.ticks)}})
	}
}

func parse[T any](options string) (v T) {
	must(0, userfile.YAML("options", []byte(options), &v))
	return v
}

func (w *world) userAction(verb, name, options string) core.Action {
	if action := w.modelAction(verb, name, options); action != nil {
		return action
	}
	skill, version, _ := strings.Cut(name, "@")
	digest := strings.Repeat(version, 64)
	switch verb {
	case "submits":
		return submission(name, parse[api.Request](options))
	case "schedules":
		s := parse[struct {
			Cron string      `yaml:"cron"`
			Zone string      `yaml:"zone"`
			Job  api.Request `yaml:"job"`
		}](options)
		job := submission("", s.Job).Spec
		return core.SetSchedule{ScheduleSet: api.ScheduleSet{Schedule: api.Schedule{Agent: job.Agent, Name: name, Cron: s.Cron, Zone: s.Zone}, Job: job}}
	case "unschedules":
		return core.RemoveSchedule{ScheduleRemoved: api.ScheduleRemoved{Agent: api.DefaultAgent, Name: name}}
	case "installs":
		return core.ChangeLibrary{Command: library.Install{Packages: []library.Package{{
			Name: skill, Source: "test", Digest: digest, Root: ".", Pack: workspace.Pack{Blob: events.Blob{At: 1, Size: 9, Digest: digest}, Manifest: 9},
			Skills: []library.Skill{{Name: skill, Description: "A skill", Dir: ".", Platforms: parse[map[string][]string](options)["platforms"]}},
		}}}}
	case "removes":
		return core.ChangeLibrary{Command: library.Remove{Name: name}}
	case "blocks":
		return core.ChangeLibrary{Command: library.Block{Name: skill, Digest: digest}}
	case "enables", "disables":
		return core.ChangeLibrary{Command: library.SwitchSkill{Name: name, To: library.Position(strings.TrimSuffix(verb, "s"))}}
	}
	return map[string]core.Action{
		"stops": core.Stop{Job: name}, "retries": core.Retry{Job: name}, "erases": core.Erase{Job: name},
		"sends":    core.Send{Job: name, Text: events.Spill[string]{Value: "an answer"}},
		"approves": core.Review{Job: name, Approve: true}, "rejects": core.Review{Job: name},
		"edits": core.Review{Job: name, Approve: true, Args: &events.Spill[json.RawMessage]{Value: []byte(`"edited"`)}},
	}[verb]
}

// submission makes a job for the handler "task", unless it has steps.
func submission(id string, r api.Request) core.Submit {
	spec := api.Spec{Agent: r.Agent, Kind: r.Kind, Key: r.Key, Fingerprint: r.Task, After: r.After, Policy: r.Policy}
	for _, step := range r.Steps {
		spec.Kind, spec.Plan = api.KindSteps, append(spec.Plan, step.SkillNames())
	}
	if spec.Agent == "" {
		spec.Agent = api.DefaultAgent
	}
	if spec.Kind == "" {
		spec.Kind = "task"
	}
	return core.Submit{ID: id, Spec: spec, Delay: time.Duration(r.Delay), At: r.At}
}

func (w *world) work(worker, verb, id, options string) {
	report := w.held[worker+id]
	w.last = core.Command{Actor: "worker:" + worker}
	failure := problem.New(problem.Failed, "it broke")
	ends := map[string]*api.End{
		"succeeds": {}, "fails": {Error: failure}, "gives-up": {Error: failure, Final: true},
		"snoozes": {Requeue: api.Snooze, Delay: api.Duration(time.Minute)}, "shuts-down": {Requeue: api.Shutdown},
		"asks":  {Park: &api.Question{Text: events.Spill[string]{Value: "Go on?"}}},
		"calls": {Park: &api.Question{Tool: "pay", Args: events.Spill[json.RawMessage]{Value: []byte(`"asked"`)}}},
	}
	switch verb {
	case "claims":
		poll := api.Poll{Kinds: []string{"task", api.KindSteps, api.KindModel, api.KindDream}, Platform: "linux"}
		must(0, json.Unmarshal([]byte(options), &poll))
		w.last.Do = core.Claim{Worker: worker, Poll: poll}
	case "loses":
		w.last = core.Command{Actor: "kraal", Do: core.Release{ClaimID: report.ClaimID, Lost: true}}
	case "renews":
		w.last = core.Command{Actor: "kraal", Do: core.Renew{ClaimID: report.ClaimID}}
	default:
		if w.last.Do = w.modelWork(worker, verb, options, report); w.last.Do != nil {
			break
		}
		if report.End = ends[verb]; verb == "saves" {
			report.Checkpoint = &api.JobCheckpointed{}
		}
		if verb != "steps" && verb != "succeeds" && verb != "fails" {
			report.Step = nil
		} else if report.Step != nil && verb == "fails" {
			report.Step = &api.StepFinished{Step: report.Step.Step, Error: failure}
		}
		w.last.Do = core.Report{Worker: worker, Report: report}
	}
	if job := w.decide(w.last); job != nil && job.Status == api.Running {
		report = api.Report{ClaimID: api.ClaimID{Job: job.ID, Claim: job.Claim.Number}, Progress: job.Progress()}
		if run, begun := job.LastRun(); begun {
			report.Step = &api.StepFinished{Step: run.Step}
		}
		w.held[worker+job.ID] = report
	}
}

// decide commits a command, through JSON as the log would.
func (w *world) decide(cmd core.Command) *api.Record {
	decision, err := w.state.Decide(w.rules, cmd, w.now)
	if err != nil {
		w.say("refused, %s: %v", problem.From(err).Code, err)
		return nil
	} else if len(decision.Events) == 0 {
		w.say("%s", strings.TrimSuffix("nothing: "+decision.Job, ": "))
	}
	for _, e := range decision.Events {
		e = must(schema.Decode(must(json.Marshal(e))))
		must(0, w.state.Apply(e, func(job *api.Record) {
			w.past[job.ID], w.past[job.Agent+"/"+job.Key] = must(json.Marshal(job)), []byte(job.ID)
		}))
		w.say("%s", strings.Join(strings.Fields(e.Job+" "+strings.TrimPrefix(e.Type, "job.")+" "+w.describe(e)), " "))
	}
	return must(w.state.Job(decision.Job))
}

var schema = api.NewSchema()

func (w *world) describe(e events.Event) string {
	delay := func(at time.Time) string {
		if at.IsZero() {
			return ""
		}
		return "for " + at.Sub(w.now).String()
	}
	switch data := e.Data.(type) {
	case *api.JobCreated:
		if data.Tick.Schedule != "" {
			return "for " + data.Tick.At.Format(time.RFC3339) + ", next " + data.Tick.Next.Format(time.RFC3339)
		}
		return "as " + string(must(w.state.Job(e.Job)).Status) + " " + delay(data.ReadyAt)
	case *api.ScheduleSet:
		return "next " + data.Next.Format(time.RFC3339)
	case *api.JobClaimed:
		return fmt.Sprintf("claim %d attempt %d", data.Claim, data.Attempt)
	case *api.StepStarted:
		text := strconv.Itoa(data.Step)
		for _, skill := range data.Skills {
			text += " " + skill.Name + "@" + skill.Digest[:1]
		}
		return text
	case *api.StepFinished:
		if data.Error != nil {
			return fmt.Sprint(data.Step, " with: ", data.Error)
		}
		return strconv.Itoa(data.Step)
	case *api.JobDue:
		var from string
		for _, handover := range data.Handover {
			from += " with " + handover.Job
		}
		return from
	case *api.JobRequeued:
		return string(data.Cause) + " " + delay(data.ReadyAt)
	case *api.Verdict:
		return fmt.Sprintf("approved %t with %s", data.Approved, data.Args.Value)
	case *api.JobFailed:
		return "with: " + data.Error.Message
	}
	return w.describeTalk(e)
}
