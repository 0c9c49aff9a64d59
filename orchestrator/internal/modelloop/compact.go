package modelloop

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/worker"
)

const (
	// bytesPerToken is low enough for code, and for Chinese in UTF-8.
	bytesPerToken = 3

	askForSummary = "This conversation is about to be replaced by your summary of it. Call no tool. Write down what has been done, " +
		"what you found and in which files it is, what was tried and failed, what the person has asked for, and what to do next."
	summaryHeading = "\n\n# The work so far\n\nThe conversation was shortened to this. The workspace is as you left it.\n\n"
)

// crowded reports whether the next prompt would fill most of the model's
// context. It goes by the provider's count up to the latest reply.
func (l *loop) crowded() bool {
	i := l.lastReply()
	if i < 0 {
		return false
	}
	usage := l.links[i].Usage
	tokens := int(usage.Input + usage.Cached + usage.Output)
	if tokens == 0 { // the provider does not count
		i = -1
	}
	for _, link := range l.links[i+1:] {
		tokens += len(link.Text) / bytesPerToken
	}
	return tokens > (l.model.profile.Context-l.model.profile.MaxOutput)*4/5
}

// compact has the model sum up. The prompt is the usual one, so it is cached.
func (l *loop) compact(ctx context.Context) error {
	prompt := l.prompt()
	prompt.Messages = append(prompt.Messages, extension.Message{Text: askForSummary})
	link, err := l.model.call(ctx, l.job, prompt)
	if errors.Is(err, errOverflow) {
		link = api.Link{}
	} else if err != nil && !errors.Is(err, errRefused) {
		return err
	}
	if link.Failed || len(link.Calls) > 0 {
		link.Text = "" // it is no summary
	}
	return l.sumUp(ctx, api.Entry{Text: link.Text, Usage: link.Usage})
}

// sumUp replaces the conversation with the task, the person's latest messages
// word for word, and a summary. If the model gave none, that is the summary
// before and a list of the latest calls.
func (l *loop) sumUp(ctx context.Context, summary api.Entry) error {
	opening, err := l.opening(ctx)
	if err != nil {
		return err
	}
	const messagesKept = 10
	messages := l.job.Record().Messages
	for _, message := range messages[max(0, len(messages)-messagesKept):] {
		text, err := message.Load(ctx, l.job.Client().Store())
		if err != nil {
			return err
		}
		opening += "\n\nThe person has since written: " + library.Clip(text, l.resultLimit()/2)
	}
	if strings.TrimSpace(summary.Text) == "" {
		summary.Text = l.outline()
	}
	summary.Kind, summary.Text = api.SummaryEntry, opening+summaryHeading+summary.Text
	return l.add(worker.Addition{Link: api.Link{Entry: summary}})
}

func (l *loop) outline() string {
	const callsKept = 20
	var calls []string
	for _, link := range l.links {
		for _, call := range link.Calls {
			calls = append(calls, fmt.Sprintf("- %s %s\n", call.Tool, library.Clip(call.Args, 100)))
		}
	}
	_, earlier, _ := strings.Cut(l.links[0].Text, summaryHeading)
	return library.Clip(earlier, l.resultLimit()) + "\n\nYour latest calls:\n" + strings.Join(calls[max(0, len(calls)-callsKept):], "")
}
