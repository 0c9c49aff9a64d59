package console

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/front"
)

// Limits on a form, in bytes. Its files are held in memory.
const (
	maxForm   = 1 << 20
	maxUpload = 100 << 20
)

// visit is one request.
type visit struct {
	*console
	Visitor // nil until the session is known
	session string
	w       http.ResponseWriter
	r       *http.Request
}

// handler returns an error only if it has written nothing.
type handler func(*visit) error

func (c *console) open(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := &visit{console: c, w: w, r: r}
		if err := handle(v); err != nil {
			v.refuse(err)
		}
	}
}

func (c *console) signedIn(handle handler) http.HandlerFunc {
	return c.open(func(v *visit) error {
		err := v.resume()
		if err == nil {
			err = v.readForm()
		}
		if err != nil {
			return err
		}
		return handle(v)
	})
}

func (v *visit) ctx() context.Context { return v.r.Context() }

func (v *visit) readForm() (err error) {
	if strings.HasPrefix(v.r.Header.Get("Content-Type"), "multipart/") && v.may().Steer {
		v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxUpload)
		err = v.r.ParseMultipartForm(maxUpload)
	} else {
		v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxForm)
		err = v.r.ParseForm()
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return problem.New(problem.TooLarge, "the form is larger than %s", size(tooLarge.Limit)).WithHint("the kraal command takes inputs of any size")
	} else if err != nil {
		return problem.New(problem.Invalid, "the form cannot be read: %v", err).WithHint("load the page again")
	}
	return nil
}

// text returns a field of the form or the query as it was typed. Browsers send
// every line's end as CRLF.
func (v *visit) text(name string) string { return strings.ReplaceAll(v.r.Form.Get(name), "\r\n", "\n") }

// word is text without the space around it.
func (v *visit) word(name string) string { return strings.TrimSpace(v.text(name)) }

// number returns a field that counts something, or 0 if it is empty.
func (v *visit) number(name string) (int64, error) {
	if v.word(name) == "" {
		return 0, nil
	}
	n, err := strconv.ParseUint(v.word(name), 10, 62)
	if err != nil {
		return 0, problem.New(problem.Invalid, "%s cannot be %.40q", name, v.word(name)).WithHint("give a whole number, in digits alone")
	}
	return int64(n), nil
}

// eachFile visits the files that were sent in a field.
func (v *visit) eachFile(field string, take func(name string, content io.Reader) error) error {
	var files []*multipart.FileHeader
	if v.r.MultipartForm != nil {
		files = v.r.MultipartForm.File[field]
	}
	for _, sent := range files {
		file, err := sent.Open()
		if err != nil {
			return err
		}
		if err := errors.Join(take(sent.Filename, file), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// call carries out an operation as the visitor, with the form's reason.
func call[Req, Resp any](v *visit, op api.Op[Req, Resp], request Req) (response Resp, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return response, err
	}
	reply, err := v.Call(v.ctx(), op.Name, body, v.word("reason"))
	if encoded, ok := reply.(json.RawMessage); ok && err == nil {
		return response, json.Unmarshal(encoded, &response)
	}
	response, _ = reply.(Resp) // an empty list is of no type in particular
	return response, err
}

// change carries out an operation, and returns to the page that the form was on.
func change[Req, Resp any](v *visit, op api.Op[Req, Resp], request Req) error {
	if _, err := call(v, op, request); err != nil {
		return err
	}
	if from, err := url.Parse(v.r.Referer()); err == nil && strings.HasPrefix(from.RequestURI(), root) {
		return v.goTo(from.RequestURI())
	}
	return v.goTo(root)
}

func (v *visit) goTo(address string) error {
	http.Redirect(v.w, v.r, address, http.StatusSeeOther)
	return nil
}

// rights say which controls and pages to offer.
type rights struct{ Steer, Review, Curate, Audit bool }

func (v *visit) may() rights {
	role := v.Caller().Role
	return rights{
		Steer: api.SubmitJob.Access.Allows(role), Review: api.ReviewJob.Access.Allows(role),
		Curate: api.SwitchSkill.Access.Allows(role), Audit: api.ShowHead.Access.Allows(role),
	}
}

// page is what every template is given.
type page struct {
	Title   string
	Section string // of the menu
	Name    string // the template's
	Caller  api.Caller
	May     rights
	Waiting int // jobs that need a person, if the visitor may count them
	Query   url.Values
	Data    any
}

// With is the page's own address with some of its query changed.
func (p page) With(pairs ...any) string { return "?" + amend(p.Query, pairs...).Encode() }

func (v *visit) show(name, title string, data any) error {
	return v.render(http.StatusOK, name, title, data)
}

func (v *visit) render(status int, name, title string, data any) error {
	p := page{Title: title, Name: name, Query: v.r.URL.Query(), Data: data}
	if p.Section, _, _ = strings.Cut(strings.TrimPrefix(v.r.URL.Path, root), "/"); v.Visitor != nil {
		p.Caller, p.May = v.Caller(), v.may()
	}
	if p.May.Audit {
		activity, _ := call(v, api.ShowActivity, api.None{}) // the page is of use without it
		p.Waiting = activity.Totals[api.WaitingOnUser]
	}
	var html bytes.Buffer
	if err := v.templates.ExecuteTemplate(&html, name, p); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = html.WriteTo(v.w) // only the browser could be told
	return nil
}

func (v *visit) refuse(err error) {
	status := front.StatusOf(err)
	if errors.Is(err, errSignedOut) || errors.Is(err, errSpent) {
		status = http.StatusUnauthorized
	} else if status >= http.StatusInternalServerError && v.ctx().Err() == nil {
		v.logger.Error("a page of the console failed", "route", v.r.Pattern, "error", err)
	}
	title := http.StatusText(status)
	if status == http.StatusUnauthorized {
		title = "Sign in"
	}
	if v.render(status, "problem", title, problem.From(err)) != nil {
		http.Error(v.w, err.Error(), status)
	}
}
