package library_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/kraal/kraal/library"
)

func anyCommand(t *rapid.T) library.Command {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }
	flag := func() bool { return rapid.IntRange(0, 3).Draw(t, "") == 0 }
	agent, name, version := pick("", "", "ann", "bob"), pick("a", "b", "p", "p:a"), pick("1", "2", "3")
	digest := pick(newPackage(pick("a", "p"), version).Digest, library.Latest)
	to := library.Position(pick("enable", "disable", "inherit"))
	p := lone(skill(pick("a", "p")), version)
	if p.Name == "p" && version != "3" {
		p = plugin("p", version, skill("a"), skill("b"))
		p.Skills = p.Skills[:int(version[0]-'0')]
	}
	install := library.Install{Agent: agent, Replace: flag(), Disabled: flag(), Shipped: flag(), Packages: []library.Package{from(pick("/x", "/y"), p)}}
	return rapid.SampledFrom([]library.Command{
		install, install, install,
		library.Remove{Agent: agent, Name: name},
		library.SwitchSkill{Agent: agent, Name: name, To: to},
		library.SwitchPlugin{Agent: agent, Name: name, To: to},
		library.Use{Agent: agent, Name: name, Digest: digest},
		library.Block{Agent: agent, Name: name, Digest: digest, Lift: flag()},
		library.Grant{Agent: agent, Name: name, Access: hosts("h" + version)},
		library.Revoke{Agent: agent, Name: name, Access: hosts("h" + version)},
		library.AddLesson{ID: version, Agent: agent, Skill: name, Text: "Note."},
		library.RetireLesson{ID: version},
		library.SetAgent{Agent: agent, Model: &version},
	}).Draw(t, "command")
}

// answers is all that the queries say of a state.
func answers(l *lib) string {
	all := []any{l.Agents()}
	say := func(v any, err error) { all = append(all, v, fmt.Sprint(err)) }
	for _, agent := range []string{"", "ann", "bob"} {
		viewer := library.Viewer{Agent: agent}
		say(l.Skills(library.ListSkills{Viewer: viewer, All: true}))
		say(l.Search(library.SearchSkills{Viewer: viewer, Query: "about b p"}))
		say(l.Plugins(agent))
		for _, name := range []string{"a", "b", "p", "p:a"} {
			say(l.Admit(agent, name, ""))
			say(l.View(library.ViewSkill{Viewer: viewer, Name: name}))
			say(l.Skill(viewer, name))
			say(l.Versions(agent, name))
			say(l.Lessons(agent, name))
		}
	}
	return string(must(json.Marshal(all))(l.t))
}

// Deciding changes nothing, a command sent twice acts once, the list and
// admission agree, and a state restored after every event answers as one that
// never was.
func TestAnyHistory(t *testing.T) {
	history := rapid.Custom(func(t *rapid.T) []library.Command {
		return rapid.SliceOfN(rapid.Custom(anyCommand), 30, 30).Draw(t, "history")
	})
	for seed := range 40 {
		kept, restored := newLib(t), newLib(t)
		for i, c := range history.Example(seed) {
			before := must(json.Marshal(kept.State))(t)
			_, refusal := c.Decide(kept.State, kept.now)
			equal(t, "the state after Decide", string(must(json.Marshal(kept.State))(t)), string(before))
			if refusal != nil {
				continue
			}
			equal(t, "events", restored.do(c), kept.do(c))
			restored.restart()
			equal(t, "answers", answers(restored), answers(kept))
			// After a removal, the same name may reach another package.
			if _, isRemove := c.(library.Remove); !isRemove {
				again, _ := c.Decide(kept.State, kept.now)
				equal(t, "events of a resend", len(again), 0)
			}
			for _, info := range must(kept.Skills(library.ListSkills{Viewer: library.Viewer{Agent: "ann"}, All: true}))(t) {
				version, err := kept.Admit("ann", info.Name, "")
				equal(t, info.Name+" is admitted", err == nil && version.Digest == info.Digest, info.Enabled)
			}
			if t.Failed() {
				t.Fatalf("seed %d, command %d: %#v", seed, i, c)
			}
		}
	}
}
