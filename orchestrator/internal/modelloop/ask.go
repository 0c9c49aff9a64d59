package modelloop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/worker"
)

const tryAgain = "Your last reply was empty, unreadable or cut off at the length limit, so nothing in it was done. " +
	"Go on in smaller steps: call a tool, or finish."

var errOverflow = errors.New("the conversation does not fit the model's context")

// ask has the model take a turn, or sum up if the conversation has grown long.
func (l *loop) ask(ctx context.Context) error {
	if !l.cleared {
		if err := l.job.Report(api.TurnReport{Next: true}); err != nil {
			return err
		}
	}
	if err := l.refresh(ctx); err != nil {
		return err
	}
	if l.crowded() {
		return l.compact(ctx)
	}
	link, err := l.model.call(ctx, l.job, l.prompt())
	switch {
	case errors.Is(err, errOverflow) && len(l.links) > 1:
		return l.sumUp(ctx, api.Entry{})
	case errors.Is(err, errOverflow):
		return worker.Final(problem.New(problem.TooLarge, "the task, the instructions and the tools do not fit the context of the model %s", l.model.name).
			WithHint("give its server a larger context, and set `context` in its profile to match"))
	case errors.Is(err, errRefused):
		l.verdict = problem.New(problem.Failed, "the provider of the model %s refused to go on", l.model.name).WithHint("see `kraal job logs`, and reword the task")
	case err != nil:
		return err
	case link.Failed:
		l.strike("its reply was empty, unreadable or cut off")
	}
	skills, tools := l.uses(ctx, link.Calls)
	return l.add(worker.Addition{Link: link, Uses: skills, Tools: tools})
}

var errRefused = errors.New("the provider withheld the reply")

// call makes one call of a model, and returns the reply as an entry that is
// Failed if it is of no use. After an outage the job has been queued again.
func (m *model) call(ctx context.Context, job *worker.Driver, prompt extension.Prompt) (api.Link, error) {
	calling, cancel := context.WithTimeout(ctx, time.Duration(m.profile.Timeout))
	defer cancel()
	prompt.Job, prompt.MaxOutput = job.ID(), m.profile.MaxOutput
	reply, err := m.Reply(calling, prompt)
	link := api.Link{Entry: api.Entry{
		Kind: api.ReplyEntry, Text: reply.Text, Usage: usageOf(reply),
		Failed: reply.Stop != extension.Complete || len(reply.Calls) == 0 && noAnswer(reply.Text),
	}}
	if err == nil && reply.Stop == extension.Refused {
		return link, errRefused
	} else if err == nil {
		if !link.Failed {
			link.Calls, link.Native = wellFormed(reply.Calls, job.Record().Talk.Entries), reply.Native
		}
		return link, nil
	}

	refusal, classified := errors.AsType[*extension.ModelError](err)
	if !classified {
		refusal = &extension.ModelError{Kind: extension.Outage}
	}
	switch {
	case ctx.Err() != nil:
		return link, context.Cause(ctx)
	case calling.Err() != nil: // a call that is too slow may be paid for, so it is not repeated for free
		return link, problem.New(problem.Limit, "the model %s did not reply within %s", m.name, m.profile.Timeout).WithHint("raise `timeout` in its profile")
	case refusal.Kind == extension.Garbled:
		return link, nil
	case refusal.Kind == extension.Overflow:
		return link, errOverflow
	case refusal.Kind == extension.Rejection:
		return link, worker.Final(m.explain(problem.Failed, "rejected the call", err).WithHint("check the profile and its key, then `kraal job retry`"))
	}
	outage := &api.Outage{Error: m.explain(problem.Unavailable, "is unavailable", err), Wait: api.Duration(refusal.Wait)}
	return link, cmp.Or(job.Report(api.TurnReport{Outage: outage}), worker.ErrRevoked)
}

func usageOf(reply extension.Reply) api.Usage {
	return api.Usage{Turns: 1, Input: max(0, reply.Input), Cached: reply.Cached, Output: reply.Output}
}

// noAnswer reports whether text is blank, is a call that the server did not
// recognise as one, or mimics a call's result.
func noAnswer(text string) bool {
	text = strings.TrimSpace(text)
	bare := strings.TrimLeft(strings.TrimPrefix(text, "```json"), "`[ \n")
	marked := slices.ContainsFunc([]string{"<tool_call>", "<tool_response>", "<function=", "[TOOL_CALLS]", "<|python_tag|>"}, func(mark string) bool {
		return strings.Contains("\n"+text, "\n"+mark)
	})
	return text == "" || marked || strings.HasSuffix(text, "</tool_call>") || strings.HasSuffix(text, "</function>") ||
		strings.HasPrefix(bare, "{") && strings.Contains(bare, `"name"`) && (strings.Contains(bare, `"arguments"`) || strings.Contains(bare, `"parameters"`))
}

// wellFormed gives calls ids and names that a service will take back.
func wellFormed(calls []extension.Call, entry int) (formed []api.ToolCall) {
	for i, call := range calls {
		if call.ID == "" || slices.ContainsFunc(formed, func(c api.ToolCall) bool { return c.ID == call.ID }) {
			call.ID = fmt.Sprintf("call_%d_%d", entry, i)
		}
		formed = append(formed, api.ToolCall{ID: call.ID, Tool: toolName(call.Tool), Args: call.Args})
	}
	return formed
}

// prompt is the conversation so far.
func (l *loop) prompt() extension.Prompt {
	for _, link := range l.links[len(l.messages):] {
		l.messages = append(l.messages, messageOf(link))
	}
	prompt := extension.Prompt{System: l.setting.system, Messages: slices.Clip(l.messages)}
	for _, tool := range l.setting.tools {
		prompt.Tools = append(prompt.Tools, tool.Tool)
	}
	return prompt
}

func messageOf(link api.Link) extension.Message {
	message := extension.Message{Text: link.Text}
	switch link.Kind {
	case api.ReplyEntry:
		message.From, message.Native = extension.FromModel, link.Native
		for _, call := range link.Calls {
			message.Calls = append(message.Calls, extension.Call(call))
		}
	case api.ResultEntry:
		message.From, message.Answers, message.Failed = extension.FromTool, link.Call, link.Failed
	case api.MessageEntry:
		message.Text = "The person who gave you the task writes:\n\n" + link.Text
	}
	return message
}
