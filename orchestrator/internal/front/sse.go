package front

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
	"github.com/kraal/kraal/orchestrator/internal/service"
)

// sse writes server-sent events. Each one's id is the cursor from which to resume.
type sse struct{ w http.ResponseWriter }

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

func beginSSE(w http.ResponseWriter) sse {
	w.Header().Set("Content-Type", eventStream)
	w.Header().Set("Cache-Control", "no-store")
	return sse{w}
}

func (s sse) send(id uint64, value any) error {
	data, err := json.Marshal(value) // one line, whatever the value holds
	if err == nil {
		_, err = fmt.Fprintf(s.w, "id: %d\ndata: %s\n\n", id, data)
	}
	return err
}

// flush ends with a comment, so that even an idle stream shows that it is alive.
func (s sse) flush() error {
	if _, err := fmt.Fprint(s.w, ":\n\n"); err != nil {
		return err
	}
	return http.NewResponseController(s.w).Flush()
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
	notices, err := api.ReadInbox.Via(r.Context(), h.caller(call), request)
	if err != nil {
		return err
	}
	for stream := beginSSE(w); err == nil && r.Context().Err() == nil; {
		for _, notice := range notices {
			if stream.send(notice.Cursor, notice) != nil {
				return nil
			}
			request.Cursor = notice.Cursor
		}
		if request.Wait, err = true, stream.flush(); err == nil {
			notices, err = api.ReadInbox.Via(r.Context(), h.caller(call), request)
		}
	}
	return nil // the client resumes from its last id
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
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	found := make(chan events.Event, 256)
	go func() {
		defer close(found)
		err := audit.Log(ctx, h.Service.Leader.Log, audit.Filter{Job: asked.Job, Type: asked.Type}, true, func(e events.Event) error {
			if e.Seq > asked.Cursor {
				select {
				case found <- e:
				case <-ctx.Done():
				}
			}
			return ctx.Err()
		})
		if ctx.Err() == nil {
			h.Logger.Error("cannot follow the log", "error", err)
		}
	}()
	for stream := beginSSE(w); len(found) > 0 || stream.flush() == nil; {
		select {
		case e, more := <-found:
			if !more || stream.send(e.Seq, e) != nil {
				return nil
			}
		case <-time.After(api.MaxWait):
		}
	}
	return nil
}
