package front

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
	"github.com/kraal/kraal/orchestrator/internal/service"
)

// message is a server-sent event. Its id is the cursor from which to resume.
type message struct {
	id    uint64
	value any
}

// serveEvents sends what follow finds, until that or the request ends. The client then
// resumes from its last id, so nobody is told why.
func (h *HTTP) serveEvents(w http.ResponseWriter, r *http.Request, follow func(ctx context.Context, send func(message) error) error) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	found := make(chan message, 256)
	go func() {
		defer close(found)
		err := follow(ctx, func(m message) error {
			select {
			case found <- m:
			case <-ctx.Done():
			}
			return ctx.Err()
		})
		if ctx.Err() == nil {
			h.Logger.Warn("a stream of events has ended", "route", r.Pattern, "error", err)
		}
	}()
	w.Header().Set("Content-Type", eventStream)
	w.Header().Set("Cache-Control", "no-store")
	for len(found) > 0 || flush(w) == nil {
		select {
		case m, more := <-found:
			if !more || m.write(w) != nil {
				return
			}
		case <-time.After(api.MaxWait):
		}
	}
}

func (m message) write(w io.Writer) error {
	data, err := json.Marshal(m.value) // one line, whatever the value holds
	if err == nil {
		_, err = fmt.Fprintf(w, "id: %d\ndata: %s\n\n", m.id, data)
	}
	return err
}

// flush ends with a comment, so that even an idle stream shows that it is alive.
func flush(w http.ResponseWriter) error {
	if _, err := io.WriteString(w, ":\n\n"); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}

// resumed reads the query of a stream. A client that reconnects sends the same
// URL, so its header beats the cursor in that.
func resumed[Query any](r *http.Request, cursor func(*Query) *uint64) (Query, error) {
	asked, err := query[Query](r)
	if last := r.Header.Get("Last-Event-ID"); err == nil && last != "" {
		if *cursor(&asked), err = strconv.ParseUint(last, 10, 64); err != nil {
			err = problem.New(problem.Invalid, "Last-Event-ID is %.40q", last).WithHint("send the id of an event from this stream")
		}
	}
	return asked, err
}

type noticesQuery struct {
	Agent  string `json:"agent,omitempty"`
	Cursor uint64 `json:"cursor,omitempty"`
}

func (h *HTTP) notices(w http.ResponseWriter, r *http.Request, call service.Call) error {
	asked, err := resumed(r, func(q *noticesQuery) *uint64 { return &q.Cursor })
	if err != nil {
		return err
	}
	request := api.InboxRequest{Agent: asked.Agent, Cursor: asked.Cursor}
	notices, err := api.ReadInbox.Via(r.Context(), h.caller(call), request) // so that a refusal has its status
	if err != nil {
		return err
	}
	h.serveEvents(w, r, func(ctx context.Context, send func(message) error) (err error) {
		for request.Wait = true; err == nil; notices, err = api.ReadInbox.Via(ctx, h.caller(call), request) {
			for _, notice := range notices {
				if err := send(message{notice.Cursor, notice}); err != nil {
					return err
				}
				request.Cursor = notice.Cursor
			}
			if ctx.Err() != nil {
				return ctx.Err()
			}
		}
		return err
	})
	return nil
}

type eventsQuery struct {
	Job    string `json:"job,omitempty"`
	Type   string `json:"type,omitempty"`
	Cursor uint64 `json:"cursor,omitempty"`
}

func (h *HTTP) events(w http.ResponseWriter, r *http.Request, call service.Call) error {
	asked, err := resumed(r, func(q *eventsQuery) *uint64 { return &q.Cursor })
	if err == nil && asked.Job != "" {
		var job api.Job
		job, err = api.ShowJob.Via(r.Context(), h.caller(call), api.ShowRequest{ID: asked.Job, Brief: true})
		asked.Job = job.ID
	}
	if err != nil {
		return err
	}
	h.serveEvents(w, r, func(ctx context.Context, send func(message) error) error {
		return audit.Log(ctx, h.Service.Leader.Log, audit.Filter{Job: asked.Job, Type: asked.Type, After: asked.Cursor}, true, func(e events.Event) error {
			return send(message{e.Seq, e})
		})
	})
	return nil
}
