package modelloop

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/worker"
)

// tool is something that the model may call. What goes wrong with a call is its
// result; an error from run is the job's, and leaves the call to be made again.
type tool struct {
	extension.Tool
	schema *jsonschema.Resolved // nil if it cannot be checked here
	run    func(context.Context, json.RawMessage) (result, error)
	skill  string // whose grants it runs with
	loose  string // its name in the library, if it lies in no skill's folder
}

type result = worker.Addition

func success(format string, args ...any) result {
	return result{Link: api.Link{Entry: api.Entry{Text: fmt.Sprintf(format, args...)}}}
}

const refusalMark = "Error: "

func refusal(err error) result {
	p := problem.From(err)
	r := success(refusalMark+"%s", strings.TrimSuffix(p.Message+"; "+p.Hint, "; "))
	r.Failed = true
	return r
}

// define makes a tool whose arguments are the fields of Args.
func define[Args any](name, description string, run func(context.Context, Args) (result, error)) tool {
	schema, _ := jsonschema.For[Args](nil) // every Args is a plain struct
	requireLists(schema)
	parameters, _ := json.Marshal(schema)
	resolved, _ := schema.Resolve(nil)
	return tool{
		Tool: extension.Tool{Name: name, Description: description, Parameters: parameters}, schema: resolved,
		run: func(ctx context.Context, data json.RawMessage) (result, error) {
			var args Args
			if err := json.Unmarshal(data, &args); err != nil {
				return refusal(err), nil
			}
			return run(ctx, args)
		},
	}
}

// requireLists drops "null" from the types of lists, since some servers take
// only one type for a property.
func requireLists(schema *jsonschema.Schema) {
	for _, property := range schema.Properties {
		if property.Items != nil {
			property.Type, property.Types = "array", nil
			requireLists(property.Items)
		}
	}
}

// toolName makes name one that both protocols allow.
func toolName(name string) string {
	name = strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
	return cmp.Or(name[max(0, len(name)-64):], "_")
}

// tools lists what the model may call now. A child has nobody to ask.
func (l *loop) tools(ctx context.Context, agent library.AgentInfo, bound []library.ToolInfo) ([]tool, error) {
	charter := l.job.Record().Charter
	tools := slices.Concat(l.fileTools(), l.skillTools())
	tools = append(tools, define(finishTool, aboutFinish, l.finish))
	if charter.Parent == "" {
		tools = append(tools, define("ask_user", "Ask the person who gave you the task, and wait for the answer. Only for what you cannot find out or decide.", l.askUser))
	}
	if charter.Depth < api.MaxDepth {
		tools = append(tools, define("delegate", aboutDelegate, l.delegate))
	}
	if agent.Web != nil {
		tools = append(tools, l.webTools()...)
	}
	for _, info := range bound {
		viewed := len(info.Skills) == 0 || slices.ContainsFunc(info.Skills, func(skill string) bool { return slices.Contains(l.memo.Viewed, skill) })
		if !viewed || info.Permission != "allow" && charter.Parent != "" {
			continue
		}
		t, err := l.boundTool(ctx, info)
		if err != nil {
			return nil, err
		}
		for n := 2; findTool(tools, t.Name) != nil; n++ {
			t.Name = toolName(fmt.Sprint(info.Name, n))
		}
		tools = append(tools, t)
	}
	return tools, nil
}

func findTool(tools []tool, name string) *tool {
	if i := slices.IndexFunc(tools, func(t tool) bool { return t.Name == name }); i >= 0 {
		return &tools[i]
	}
	return nil
}

// parse returns a call's arguments, or what is wrong with them.
func (t *tool) parse(args string) (json.RawMessage, error) {
	args = cmp.Or(strings.TrimSpace(args), "{}")
	var object map[string]any
	if err := json.Unmarshal([]byte(args), &object); err != nil || object == nil {
		return nil, fmt.Errorf("the arguments of %s are not a JSON object: %.200s", t.Name, args)
	}
	if t.schema != nil {
		if err := t.schema.Validate(object); err != nil {
			return nil, fmt.Errorf("the arguments of %s do not fit its schema: %.500w", t.Name, err)
		}
	}
	return json.RawMessage(args), nil
}

// answer carries out a call and records its result.
func (l *loop) answer(ctx context.Context, call api.ToolCall) error {
	if l.setting == nil {
		if err := l.refresh(ctx); err != nil {
			return err
		}
	}
	var args json.RawMessage
	t, malformed := findTool(l.setting.tools, call.Tool), fmt.Errorf("there is no tool %q", call.Tool)
	if t != nil {
		args, malformed = t.parse(call.Args)
	}
	var r result
	var err error
	if malformed != nil {
		r = refusal(malformed)
	} else if r, err = t.run(ctx, args); err != nil {
		return err
	}

	r.Kind, r.Tool, r.Call = api.ResultEntry, call.Tool, call.ID
	l.weigh(call, r, malformed != nil)
	return l.addResult(ctx, r)
}

// weigh notes whether a call got anywhere. To finish is no work, and no fault
// unless it is refused.
func (l *loop) weigh(call api.ToolCall, r result, malformed bool) {
	finishing := call.Tool == finishTool
	switch first := l.links[len(l.links)-1].Kind == api.ReplyEntry; {
	case finishing && (!r.Failed || l.verdict != nil):
	case !finishing && !malformed && l.memo.learn(call, r.Text):
		l.memo.Strikes = 0
	case !first: // a turn counts once
	case finishing || malformed:
		l.strike(library.Clip(strings.TrimPrefix(r.Text, refusalMark), 200))
	default:
		l.strike("it made the same call of " + call.Tool + " again, with the same result")
	}
	if !finishing {
		l.memo.Unread = l.memo.Unread && (r.Failed || blind(call.Tool))
		l.memo.Tried, l.memo.Acted = true, l.memo.Acted || !r.Failed || r.Receipt != nil
	}
}

// blind reports whether a tool shows nothing of the workspace's files.
func blind(tool string) bool {
	return slices.Contains([]string{"skill_search", "skill_view", "write_file", "ask_user", "fetch", "web_search"}, tool)
}

// resultLimit is the most bytes of one result that go into the conversation.
func (l *loop) resultLimit() int { return min(l.model.profile.Context/2, 24<<10) }

// addResult records a result, of which a long one goes to a file.
func (l *loop) addResult(ctx context.Context, r result) error {
	if limit := l.resultLimit(); len(r.Text) > limit {
		folder, err := l.job.Workspace(ctx)
		if err != nil {
			return err
		}
		name := fmt.Sprintf("runs/results/%d.txt", l.job.Record().Talk.Entries+1)
		where := "the whole is in " + name
		if err := folder.WriteFile(name, []byte(r.Text)); err != nil {
			where = "the whole could not be saved: " + err.Error()
		}
		r.Text = fmt.Sprintf("%s\n[%d bytes are left out here; %s]\n%s", r.Text[:limit*2/3], len(r.Text)-limit*11/12, where, r.Text[len(r.Text)-limit/4:])
		r.Wrote, r.Aside = true, append(r.Aside, name)
	}
	if strings.TrimSpace(r.Text) == "" {
		r.Text = "(nothing)"
	}
	return l.add(r)
}

type askArgs struct {
	Question string `json:"question"`
}

func (l *loop) askUser(ctx context.Context, args askArgs) (result, error) {
	if strings.TrimSpace(args.Question) == "" {
		return refusal(errors.New("the question is empty")), nil
	}
	if l.job.Steered() {
		return success("Not asked, since the person has just written. Read that, and ask again if you still need to."), nil
	}
	answer, err := l.job.Ask(ctx, args.Question)
	return success("%s", answer), err
}
