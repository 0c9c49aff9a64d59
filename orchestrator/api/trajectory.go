package api

import (
	"context"
	"encoding/json"
	"time"

	"github.com/kraal/kraal/events"
)

// EntryKind is what an entry of a trajectory records.
type EntryKind string

// The kinds of entry.
const (
	TaskEntry    EntryKind = "task"
	MessageEntry EntryKind = "message" // from a person
	ReplyEntry   EntryKind = "reply"   // from the model
	ResultEntry  EntryKind = "result"  // of one call
	CheckEntry   EntryKind = "check"   // the outcome of the template's checks
	NoteEntry    EntryKind = "note"    // from Kraal to the model
	SummaryEntry EntryKind = "summary" // which stands in for all before it
)

// Entry is one step of a trajectory: only what was new at that point.
type Entry struct {
	Number int       `json:"number"` // from 1
	Time   time.Time `json:"time"`
	Kind   EntryKind `json:"kind"`
	Text   string    `json:"text"`

	Calls []ToolCall `json:"calls,omitempty"`
	Usage Usage      `json:"usage,omitzero"`

	Tool    string   `json:"tool,omitempty"`
	Call    string   `json:"call,omitempty"` // the ID that a result answers
	Failed  bool     `json:"failed,omitempty"`
	Receipt *Receipt `json:"receipt,omitempty"`
	Sources []Source `json:"sources,omitempty"` // that it brought into the workspace
}

// ToolCall is a model's request to use a tool. Args is what the model wrote.
type ToolCall struct {
	ID   string `json:"id"`
	Tool string `json:"tool"`
	Args string `json:"args"`
}

// Source is a file that came from outside the job: an input, or a fetched page.
type Source struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
	URL    string `json:"url,omitempty"`
}

// Link is an entry as it is stored, in a blob that names the one before.
type Link struct {
	Entry
	Native   json.RawMessage `json:"native,omitempty"` // as in extension.Message
	Previous events.Blob     `json:"previous,omitzero"`
}

// Trajectory yields links from head backwards, until visit returns false.
func Trajectory(ctx context.Context, store events.Store, head events.Blob, visit func(Link) bool) error {
	for head.Size > 0 {
		link, err := events.Spill[Link]{Blob: head}.Load(ctx, store)
		if err != nil || !visit(link) {
			return err
		}
		head = link.Previous
	}
	return nil
}
