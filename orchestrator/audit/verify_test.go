package audit_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
	"github.com/kraal/kraal/orchestrator/internal/index"
	"github.com/kraal/kraal/orchestrator/node"
)

func TestChangedLinesAreLocated(t *testing.T) {
	t.Parallel()
	s := tell(t)
	sound, all := s.dump(stream.LogStream), s.events(audit.Filter{})
	if v := s.verify(audit.WithContent()); !v.OK || v.Events != uint64(len(all)) || v.Root != s.seal().Root || v.Content.Intact == 0 {
		t.Fatalf("the sound log: %+v", v)
	}
	// A claim and the start of its step are one decision, and so in one frame.
	claim := s.first(s.other, "job.claimed").Seq
	frame := slices.IndexFunc(sound, func(m message) bool { return strings.Contains(m.Text, `"job":"`+s.other+`","count":2`) })
	stored := slices.Collect(strings.Lines(sound[frame].Text))
	at := slices.IndexFunc(stored, func(line string) bool { return strings.Contains(line, "job.claimed") })
	for name, test := range map[string]struct {
		change func([]string) []string
		bad    uint64
	}{
		"edit":    {func(l []string) []string { l[at+1] = strings.Replace(l[at+1], s.v2, s.v1, 1); return l }, claim + 1},
		"drop":    {func(l []string) []string { return slices.Delete(l, at+1, at+2) }, claim + 1},
		"reorder": {func(l []string) []string { l[at], l[at+1] = l[at+1], l[at]; return l }, claim},
		"insert":  {func(l []string) []string { return slices.Insert(l, at+1, l[at]) }, claim + 1},
	} {
		t.Run(name, func(t *testing.T) {
			changed := slices.Clone(sound)
			changed[frame].Text = strings.Join(test.change(slices.Clone(stored)), "")
			s.replace(stream.LogStream, changed)
			wantFault(t, s.verify(), test.bad, "is not the one that was recorded")
			if _, err := audit.JobProvenance(t.Context(), s.Client, s.other); !problem.Is(err, problem.Damaged) {
				t.Errorf("reading the job from the index: %v", err)
			}
		})
	}
	s.replace(stream.LogStream, slices.Delete(slices.Clone(sound), frame, frame+1))
	wantFault(t, s.verify(), claim-uint64(at), "it starts at event")
}

func TestForgedHistoriesAreLocated(t *testing.T) {
	t.Parallel()
	s := tell(t)
	sound := s.events(audit.Filter{})
	step, created, succeeded := s.first(s.other, "job.step_started"), s.first(s.other, "job.created"), s.first(s.other, "job.succeeded")
	last := sound[len(sound)-1]
	// Each forgery puts events in place of so many from the number at on, and the last that it puts is illegal.
	with := func(e events.Event, data events.Payload) events.Event { e.Data = data; return e }
	late := func(e events.Event, count int) events.Event { e.Time, e.Count = last.Time, count; return e }
	operator := func(data events.Payload) events.Event {
		return events.Event{Time: step.Time, Actor: "mallory", Data: data}
	}
	early := step
	early.Time = step.Time.Add(-time.Hour)
	for words, forgery := range map[string]struct {
		at, drop uint64
		put      []events.Event
	}{
		"disabled by an override": {step.Seq, 1, []events.Event{operator(&library.SkillDisabled{Skill: "greeter", Agent: "scout"}), step}},
		"blocked at version":      {step.Seq, 1, []events.Event{operator(&library.SkillBlocked{Skill: "greeter", Digest: s.v2}), step}},
		"the job had version":     {step.Seq, 1, []events.Event{with(step, &api.StepStarted{Step: 1, Skills: []api.SkillUse{{Name: "greeter", Digest: s.v1}}})}},
		"not those of step 1":     {step.Seq, 1, []events.Event{with(step, &api.StepStarted{Step: 1})}},
		"older than the event":    {step.Seq, 1, []events.Event{early}},
		"the job is running":      {step.Seq, 1, []events.Event{with(step, succeeded.Data)}},
		"the job is succeeded":    {last.Seq + 1, 0, []events.Event{with(late(succeeded, succeeded.Count+1), &api.JobRetried{})}},
		"no plugin":               {created.Seq, 1, []events.Event{with(created, &api.JobCreated{Spec: api.Spec{Template: api.Template{Plugin: "x", Digest: s.v1}}, Tick: api.Tick{Schedule: "x"}})}},
		"the job exists":          {last.Seq + 1, 0, []events.Event{late(created, 1)}},
	} {
		s.forge(slices.Replace(slices.Clone(sound), int(forgery.at-1), int(forgery.at-1+forgery.drop), forgery.put...))
		wantFault(t, s.verify(), forgery.at+uint64(len(forgery.put))-1, words)
	}
}

func TestOnlyASealExposesACutTail(t *testing.T) {
	t.Parallel()
	s := tell(t)
	frames, kept := s.dump(stream.LogStream), s.seal()
	do(s, api.SwitchSkill, library.SwitchSkill{Name: "greeter", To: library.Disable})
	cut := s.seal()
	s.replace(stream.LogStream, frames)
	wantFault(t, s.verify(), cut.Events, "it is missing")

	s.Restart(func() {
		if _, err := node.Start(t.Context(), s.Config); !problem.Is(err, problem.Damaged) || !strings.Contains(err.Error(), "has been cut") {
			t.Errorf("starting with an index that knows better: %v", err)
		}
		must(0, os.Remove(s.index()))
	})
	if v := s.verify(audit.Against(kept)); !v.OK || v.Seals != 1 {
		t.Errorf("against the seal from before the cut: %+v", v)
	}
	wantFault(t, s.verify(audit.Against(cut, kept)), cut.Events, "has been cut")
	do(s, api.SwitchSkill, library.SwitchSkill{Name: "greeter", To: library.Enable})
	wantFault(t, s.verify(audit.Against(cut, kept)), cut.Events, "has been rewritten")
}

func TestOnlyASealExposesARewrite(t *testing.T) {
	t.Parallel()
	s := tell(t)
	all, seal := s.events(audit.Filter{}), s.seal()
	for i := range all {
		all[i].Actor = strings.Replace(all[i].Actor, "alice", "bob", 1)
	}
	s.forge(all)
	if s.verify().OK {
		t.Error("the server's state is that of the old log, yet it passes")
	}
	s.reindex()
	if v := s.verify(audit.WithContent()); !v.OK {
		t.Errorf("the rewritten log is consistent: %v", v.Error)
	}
	wantFault(t, s.verify(audit.Against(seal)), 1, "has been rewritten")
}

func TestContentIsIntactErasedOrDamaged(t *testing.T) {
	t.Parallel()
	s := tell(t)
	chunks, before := s.dump(stream.BlobStream), s.verify(audit.WithContent()).Content
	step := s.first(s.other, "job.step_finished")
	chunk := &chunks[step.Data.(*api.StepFinished).Checkpoint.At-1]
	chunk.Data[0] ^= 1
	s.replace(stream.BlobStream, chunks)
	if !s.verify().OK {
		t.Error("content was read unasked")
	}
	wantFault(t, s.verify(audit.WithContent()), step.Seq, "does not match its digest")

	do(s, api.EraseJobs, api.Erase{ID: s.other})
	if do(s, api.Sweep, api.SweepRequest{}).Bytes == 0 {
		t.Fatal("nothing was swept")
	}
	v := s.verify(audit.WithContent())
	if !v.OK || v.Content.Erased == 0 || v.Content.Intact+v.Content.Erased != before.Intact {
		t.Errorf("after erasure: %v, %+v; before, %+v", v.Error, v.Content, before)
	}

	created := s.first(s.report, "job.created")
	must(0, stream.NewBlobs(s.jetStream()).Erase(t.Context(), created.Data.(*api.JobCreated).Base[0].At))
	wantFault(t, s.verify(audit.WithContent()), created.Seq, "is missing")
}

func TestContentErasedDuringTheCheckIsErased(t *testing.T) {
	t.Parallel()
	s := tell(t)
	v := s.verify(audit.WithContent(), audit.WithProgress(func(task string, done, total uint64) {
		if task == "replaying" && done == total && !must(s.Job(t.Context(), s.other)).Erased {
			do(s, api.EraseJobs, api.Erase{ID: s.other})
			do(s, api.Sweep, api.SweepRequest{})
		}
	}))
	if !v.OK || v.Content.Erased == 0 {
		t.Errorf("%v, %+v", v.Error, v.Content)
	}
}

// JetStream has checksums of its own, and drops what fails them without a word.
func TestAChangedByteOnDiskIsCaught(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ stream, text string }{
		"a library frame": {stream.LogStream, "Be brief."},
		"a job frame":     {stream.LogStream, "Publish?"},
		"the last frame":  {stream.LogStream, "Last words."},
		"a file":          {stream.BlobStream, "hello ann"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := tell(t)
			do(s, api.AddLesson, library.AddLesson{ID: api.NewID(), Skill: "greeter", Text: "Last words."})
			must(0, s.Node.Close())
			block := must(filepath.Glob(filepath.Join(s.Config.Data, "jetstream", "*", "streams", test.stream, "msgs", "1.blk")))[0]
			data := must(os.ReadFile(block))
			data[bytes.Index(data, []byte(test.text))] ^= 1
			must(0, os.WriteFile(block, data, 0o600))

			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			var v audit.Verdict
			n, err := node.Start(ctx, s.Config)
			if err == nil {
				if s.Node = n; test.stream == stream.LogStream {
					t.Error("the node started on a damaged log")
				}
				v, err = audit.Verify(ctx, s.Client, audit.WithContent())
			}
			if err != nil {
				v = must(v.Conclude(err))
			}
			if v.OK || !strings.Contains(v.Error.Message, "event ") || !strings.Contains(v.Error.Hint, "`kraal restore`") {
				t.Errorf("not caught and located: %+v", v)
			}
		})
	}
}

func TestAnIndexThatDiffersIsCaught(t *testing.T) {
	t.Parallel()
	s := tell(t)
	s.Restart(func() {
		x, snapshot, head, err := index.Open(s.index(), nil)
		must(0, err)
		job := must(x.Job(s.failed))
		job.Status, job.Error = api.Succeeded, nil
		must(0, x.Write(index.Batch{Head: head, Ledger: snapshot.Ledger, Jobs: []index.Changed{{Record: job}}}))
		must(0, x.Close())
	})
	wantFault(t, s.verify(), 0, "the server's finished jobs are not what the log adds up to")
}

func TestArchivedJobsCanStillChange(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.handle()
	failed := s.run(api.Failed, api.Request{Kind: "task", Args: true})
	erased := s.run(api.Succeeded, api.Request{Kind: "task"})
	queued := must(s.Submit(t.Context(), api.Request{Kind: "nobody's"})).ID
	do(s, api.StopJob, api.JobID{ID: queued})
	for range 13 { // which pushes those out of a replay's memory
		s.fill(1000)
	}
	do(s, api.RetryJob, api.JobID{ID: failed})
	s.await(failed, api.Failed)
	do(s, api.EraseJobs, api.Erase{ID: erased})
	do(s, api.RetryJob, api.JobID{ID: queued})
	var reached uint64
	v := s.verify(audit.WithProgress(func(_ string, done, total uint64) { reached = 100 * done / total }))
	if !v.OK || reached != 100 {
		t.Errorf("%v, after %d%%", v.Error, reached)
	}

	all := s.events(audit.Filter{})
	again := s.first(erased, "job.created")
	again.Time = all[len(all)-1].Time
	s.forge(append(all[:len(all)-5], again))
	wantFault(t, s.verify(), uint64(len(all)-4), "the job exists")
}

// fill runs n empty jobs.
func (s *story) fill(n int) {
	for _, submitted := range must(s.SubmitBatch(s.t.Context(), slices.Repeat([]api.Request{{Kind: "task"}}, n))) {
		if submitted.Error != nil {
			s.t.Fatal(submitted.Error)
		}
	}
	for _, status := range []api.Status{api.Queued, api.Running} {
		for _, job := range do(s, api.ListJobs, api.ListRequest{Filter: api.Filter{Status: status}, Limit: 1000}) {
			s.await(job.ID, api.Succeeded)
		}
	}
}

func TestFramesBehindTheServersBackAreCaught(t *testing.T) {
	t.Parallel()
	s := tell(t)
	head := do(s, api.ShowHead, api.None{})
	framer, off := events.NewFramer(api.NewSchema(), head, "forger"), &library.SkillDisabled{Skill: "greeter"}
	must(0, framer.Add([]events.Event{{Seq: head.Events + 1, Time: time.Now(), Type: off.EventType(), Data: off}}))
	log := stream.NewLog(s.jetStream(), api.NewSchema())
	for range 2 {
		f, _, err := framer.Next()
		must(0, log.Append(t.Context(), must(f, err)))
	}
	wantFault(t, s.verify(), head.Events+1, "the server did not write it")
}
