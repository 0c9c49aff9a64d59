package audit_test

import (
	"bytes"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/extension/bundled/openai"
	"github.com/kraal/kraal/orchestrator/internal/modeltest"
	"github.com/kraal/kraal/orchestrator/node"
)

func TestAModelsJobIsTracedAndBundled(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.install("hello")
	must(load.AddFS(t.Context(), s.Library(), fstest.MapFS{
		"plugin.json":                 {Data: []byte(`{"name": "desk"}`)},
		"workspace-template/name.txt": {Data: []byte("ann")},
	}, "desk", load.Options{}))
	replies := make(chan modeltest.Reply, 5)
	for _, reply := range []modeltest.Reply{
		modeltest.Use("skill_view", "skill", "greeter"),
		modeltest.Use("run_script", "skill", "greeter", "script", "greet.sh"),
		modeltest.Use("delegate", "tasks", []string{"Think"}),
		modeltest.Finish("I have thought."),
		modeltest.Finish("All greeted."),
	} {
		replies <- reply
	}
	server := modeltest.Start(t, func(modeltest.Request) modeltest.Reply {
		// A child inherits its parent's template, even one that is off by then.
		do(s, api.SwitchPlugin, library.SwitchPlugin{Name: "desk", To: library.Disable})
		return <-replies
	})
	s.Restart(func() {
		s.Config.Extensions = []extension.Extension{openai.Provider{}}
		s.Config.Settings.Models.Profiles = map[string]node.ModelProfile{"test": {Provider: "openai", Model: "m", URL: server.URL("openai")}}
	})
	job := s.run(api.Succeeded, api.Request{Task: "Greet", Template: "desk", Policy: api.Policy{Model: "test"}})

	if v := s.verify(audit.WithContent()); !v.OK {
		t.Error(v.Error)
	}
	if jobs := must(audit.SkillImpact(t.Context(), s.Client, "greeter", "", nil)).Jobs; len(jobs) != 1 || len(jobs[0].Uses) != 2 || len(jobs[0].Artifacts) != 1 {
		t.Errorf("the skill's impact: %+v", jobs)
	}
	if jobs := must(audit.SkillImpact(t.Context(), s.Client, "desk", "", nil)).Jobs; len(jobs) != 2 {
		t.Errorf("the plugin's impact: %+v", jobs)
	}
	p := must(audit.JobProvenance(t.Context(), s.Client, job))
	if p.Template.Name != "desk" || len(p.Receipts) != 1 || len(p.Children) != 1 {
		t.Errorf("the provenance: %+v", p)
	}
	bundle := s.export(job)
	verdict, opened := verifyBundle(t, bundle, do(s, api.ShowSealKey, api.None{}).Key)
	if !verdict.OK || !bytes.Contains(bundle, []byte(`"tool":"skill_view"`)) || strings.Contains(member(bundle, "events.jsonl"), `"job":"`+p.Children[0]) {
		t.Fatalf("the bundle: %+v", verdict)
	}
	must(0, opened.Unpack(t.Context(), t.TempDir()))
}
