package modelloop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/worker"
)

// maxOutput is how much of a command's output is kept.
const maxOutput = 8 << 20

// output is both streams of a command, in the order of their writes.
type output struct {
	mu      sync.Mutex
	text    strings.Builder
	dropped int
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	kept := min(len(p), maxOutput-o.text.Len())
	o.text.Write(p[:kept])
	o.dropped += len(p) - kept
	return len(p), nil
}

// execute runs a command, and tells the model all that came of it.
func (l *loop) execute(ctx context.Context, command worker.Command) (result, error) {
	var out output
	command.Output = &out
	ran, receipt, err := l.job.Execute(ctx, command)
	if err != nil {
		return result{}, err
	}
	r := success("%s", &out.text)
	r.Receipt, r.Wrote = receipt, len(ran.Changes) > 0 || ran.Failure != nil
	if out.dropped > 0 {
		r.Text += fmt.Sprintf("\n[%d more bytes were not kept]", out.dropped)
	}
	const listed = 20
	var written []string
	for _, change := range ran.Changes {
		if !change.Artifact {
			r.Aside = append(r.Aside, change.Path)
		} else if len(written) < listed {
			written = append(written, change.Path)
		}
	}
	if len(written) > 0 {
		r.Text = strings.TrimSuffix(r.Text, "\n") + "\n[wrote " + strings.Join(written, ", ") + "]"
	}
	if ran.Failure != nil {
		r.Text, r.Failed = strings.TrimSuffix(r.Text, "\n")+"\n["+ran.Failure.Message+"]", true
		if command.Grantee != "" {
			r.Fault = &api.Fault{Skill: command.Grantee, Error: ran.Failure.Brief(), Denied: receipt.Denied}
		}
	}
	return r, nil
}

// boundTool is a tool that a plugin or a skill defines.
func (l *loop) boundTool(ctx context.Context, info library.ToolInfo) (tool, error) {
	spec, err := l.content.Tool(ctx, info)
	if err != nil {
		return tool{}, err
	}
	t := tool{Tool: extension.Tool{Name: toolName(info.Name), Description: spec.Description, Parameters: spec.Parameters}, skill: info.Holder}
	if info.Holder == "" {
		t.loose = info.Name
	}
	var schema jsonschema.Schema
	if json.Unmarshal(spec.Parameters, &schema) == nil {
		t.schema, _ = schema.Resolve(nil) // of a dialect that cannot be checked, the script checks
	}
	t.run = func(ctx context.Context, args json.RawMessage) (result, error) {
		version := *info.Version
		if info.Holder != "" { // the tool is of the version of its skill that the job keeps
			holder, err := l.admitted(ctx, info.Holder)
			if err != nil {
				return orRefusal(ctx, err)
			}
			version.Digest, version.Pack, version.Root = holder.Digest, holder.Pack, holder.Root
		} else if !slices.Contains(l.job.Record().Talk.Tools, api.ToolUse{Name: info.Name, Digest: version.Digest}) {
			return refusal(fmt.Errorf("the tool %s has changed or been switched off since you chose it; call it again if you still have it", t.Name)), nil
		}
		var edited string
		if info.Permission != "allow" {
			approved, err := worker.Approve(ctx, l.job.Job, info.Name, args)
			if rejected, ok := errors.AsType[*worker.Rejected](err); ok {
				return refusal(rejected), nil
			} else if err != nil {
				return result{}, err
			}
			if !sameJSON(args, approved) {
				edited = fmt.Sprintf("[a person changed the arguments to %s]\n", approved)
			}
			if args, err = t.parse(string(approved)); err != nil {
				return refusal(fmt.Errorf("%s%w", edited, err)), nil
			}
		}
		r, err := l.execute(ctx, worker.Command{
			Step: api.Step{Script: info.Script, Stdin: string(args)}, Skills: []*library.Version{&version}, Grantee: info.Holder,
		})
		r.Text = edited + r.Text
		return r, err
	}
	return t, nil
}

func sameJSON(a, b json.RawMessage) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}
