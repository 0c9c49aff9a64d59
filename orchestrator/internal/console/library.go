package console

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/inspect"
)

const cardsOnPage = 48

// scope is whose library a page shows.
type scope struct {
	Agent    string   // "" for the global defaults
	Agents   []string // to choose from
	switches library.Switches
	curates  bool
}

func (v *visit) scope() (s scope, err error) {
	s.Agent, s.curates = v.word("agent"), v.may().Curate
	if caller := v.Caller(); caller.Role == api.Agent {
		s.Agent = caller.Name
	}
	if s.Agents, err = v.agents(); err != nil {
		return s, err
	} else if s.Agents != nil && s.Agent != "" && !slices.Contains(s.Agents, s.Agent) {
		s.Agents = append(s.Agents, s.Agent) // an agent exists once it is named
	}
	s.switches, err = call(v, api.ShowSwitches, api.AgentName{Agent: s.Agent})
	return s, err
}

// toggle is the state of a skill or plugin, and the switch that sets it.
type toggle struct {
	library.Status
	Name, Agent string
	Position    library.Position
	Action      string // "" if the visitor may not switch it
}

func (s scope) toggle(kind, name string, set map[string]library.Position, status library.Status) toggle {
	t := toggle{Status: status, Name: name, Agent: s.Agent, Position: cmp.Or(set[name], library.Inherit)}
	if s.curates {
		t.Action = link("library/"+kind+"/"+url.PathEscape(name)+"/switch", "agent", s.Agent)
	}
	return t
}

// SkillToggle and PluginToggle are for the templates.
func (s scope) SkillToggle(k library.SkillInfo) toggle {
	return s.toggle("skills", k.Name, s.switches.Skills, k.Status)
}

func (s scope) PluginToggle(p library.PluginInfo) toggle {
	return s.toggle("plugins", p.Name, s.switches.Plugins, p.Status)
}

type shelf[T any] struct {
	scope
	Items []T
	Paging
}

// showShelf shows a page of the items whose text has every word of the search.
// The operation skill.search would not do: it leaves out what is off.
func showShelf[T any](v *visit, name string, list func(agent string) ([]T, error), text func(T) (string, bool)) error {
	s, err := v.scope()
	offset, offsetErr := v.number("offset")
	if err := cmp.Or(err, offsetErr); err != nil {
		return err
	}
	items, err := list(s.Agent)
	if err != nil {
		return err
	}
	words, state := strings.Fields(strings.ToLower(v.word("q"))), v.word("state")
	if len(words) > 0 || state != "" {
		items = slices.DeleteFunc(items, func(item T) bool {
			text, on := text(item)
			text = strings.ToLower(text)
			return state != "" && on != (state == "on") || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
		})
	}
	p := shelf[T]{scope: s}
	p.Items, p.Paging = paged(items, offset, cardsOnPage)
	return v.show(name, "Agent Library", p)
}

func (v *visit) skills() error {
	return showShelf(v, "skills", func(agent string) ([]library.SkillInfo, error) {
		request := library.ListSkills{Viewer: library.Viewer{Agent: agent}, All: true}
		if plugin := v.word("plugin"); plugin != "" {
			request.Packages = []string{plugin}
		}
		return call(v, api.ListSkills, request)
	}, func(k library.SkillInfo) (string, bool) {
		return strings.Join(append([]string{k.Name, k.Title, k.Description, k.Category}, k.Tags...), " "), k.Enabled
	})
}

func (v *visit) plugins() error {
	return showShelf(v, "plugins", func(agent string) ([]library.PluginInfo, error) {
		return call(v, api.ListPlugins, api.AgentName{Agent: agent})
	}, func(p library.PluginInfo) (string, bool) { return p.Name + " " + p.Description, p.Enabled })
}

func (v *visit) flip() library.SwitchSkill {
	return library.SwitchSkill{Agent: v.word("agent"), Name: v.r.PathValue("name"), To: library.Position(v.word("to"))}
}

func (v *visit) switchSkill() error { return change(v, api.SwitchSkill, v.flip()) }
func (v *visit) switchPlugin() error {
	return change(v, api.SwitchPlugin, library.SwitchPlugin(v.flip()))
}

type uploadPage struct {
	*load.Result
	File, Agent string
	Refusal     *api.Error
}

func (v *visit) upload() error {
	p := uploadPage{Agent: v.word("agent")}
	if _, err := call(v, api.PlanInstall, library.Install{Agent: p.Agent}); err != nil {
		return err
	}
	var data []byte
	err := v.eachFile("package", func(name string, content io.Reader) (err error) {
		if p.File != "" {
			return problem.New(problem.Invalid, "the form has more than one package").WithHint("upload each on its own")
		}
		p.File = name
		data, err = load.ReadArchive(name, content)
		return err
	})
	if err != nil {
		return err
	} else if p.File == "" {
		return problem.New(problem.Invalid, "no file was chosen").WithHint("choose a .zip, a .skill or one .md file")
	}
	options := load.Options{Agent: p.Agent, Disabled: v.word("disabled") != "", Replace: v.word("replace") != "", Inspect: inspect.Scripts}
	p.Result, err = load.AddSent(v.ctx(), orchestrator.LibraryOf(v.invoke, v.Store()), p.File, data, options)
	if p.Refusal = problem.From(err); err != nil && len(p.Diagnostics) == 0 {
		return err
	}
	return v.show("uploaded", "Upload", p)
}

// invoke is an api.Invoker.
func (v *visit) invoke(ctx context.Context, op string, request json.RawMessage) (json.RawMessage, error) {
	response, err := v.Call(ctx, op, request, v.word("reason"))
	if err != nil {
		return nil, err
	}
	return json.Marshal(response)
}

func (v *visit) extensions() error {
	extensions, err := call(v, api.ListExtensions, api.None{})
	if err != nil {
		return err
	}
	return v.show("extensions", "Agent Library", extensions)
}

func (v *visit) switchExtension() error {
	return change(v, api.SwitchExtension, api.ExtensionSwitched{ID: v.id(), Enabled: v.word("to") == string(library.Enable)})
}

func (v *visit) configureExtension() error {
	setting := api.ExtensionSetting{ID: v.id(), Key: v.word("key")}
	if v.word("unset") == "" {
		if setting.Value = v.word("value"); setting.Value == "" { // as a secret's field always begins
			return problem.New(problem.Invalid, "no value was given for %s", setting.Key).WithHint("type one, or choose Unset")
		}
	}
	return change(v, api.ConfigureExtension, setting)
}
