// Package console is Kraal's web console: pages rendered on the server, which a
// little JavaScript keeps current.
//
// It holds no rules. All that a page shows or changes goes through the operations
// of package api as the person who signed in, and a page only hides the controls
// that their role would be refused. Text from jobs, skills and models reaches a
// browser escaped, or as Markdown without HTML, or as a file that cannot run.
// Nothing is parsed or compiled before the first request.
package console

import (
	"context"
	"embed"
	"html/template"
	"log/slog"
	"net/http"
	"sync"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/workspace"
)

const root = "/console/"

//go:embed static templates
var embedded embed.FS

// Door decides who comes in. Tickets and sessions are secrets that only it can read.
type Door interface {
	// Answers reports whether the console goes by a host's name.
	Answers(host string) bool
	// Encrypted reports whether browsers reach that host by HTTPS, though a proxy may end it.
	Encrypted(host string) bool
	// Redeem spends a ticket on a new session.
	Redeem(ctx context.Context, ticket string) (session string, err error)
	Resume(ctx context.Context, session string) (Visitor, error)
	End(ctx context.Context, session string) error
}

// Visitor is Kraal as one person reaches it.
type Visitor interface {
	Caller() api.Caller
	// Call returns the operation's response, or else that in a json.RawMessage.
	Call(ctx context.Context, op string, request []byte, reason string) (any, error)
	Files(context.Context, api.JobAt) (*workspace.Tree, error)
	// Store takes the visitor's uploads.
	Store() events.Store
	// Auditor lends a client that reads the log, to a visitor who may read all of it.
	Auditor(context.Context) (_ *orchestrator.Client, release func(), _ error)
}

// policy lets a page use the console's own script, styles and images, and nothing else.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

type console struct {
	door      Door
	logger    *slog.Logger
	templates *template.Template
	mux       *http.ServeMux
	origins   http.CrossOriginProtection
	tasks     tasks
}

// Mount serves the console below /console/, and leads there from the root.
func Mount(routes *http.ServeMux, door Door, logger *slog.Logger) {
	ready := sync.OnceValue(func() *console {
		c := &console{door: door, logger: logger, templates: parseTemplates(), mux: http.NewServeMux()}
		c.tasks.running = map[string]*task{}
		c.route()
		return c
	})
	routes.HandleFunc(root, func(w http.ResponseWriter, r *http.Request) { ready().guard(w, r) })
	routes.Handle("GET /{$}", http.RedirectHandler(root, http.StatusSeeOther))
}

func (c *console) route() {
	c.mux.HandleFunc("GET "+root+"static/{file}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=31536000") // a page names it with its digest
		http.ServeFileFS(w, r, embedded, "static/"+r.PathValue("file"))
	})
	c.mux.Handle("GET "+root+"signin", c.open((*visit).signIn))
	c.mux.Handle(root, c.signedIn(func(*visit) error {
		return problem.New(problem.NotFound, "there is no such page").WithHint("choose one from the menu")
	}))
	for path, show := range map[string]handler{
		"{$}":  func(v *visit) error { return v.goTo(link("jobs")) },
		"jobs": (*visit).jobs, "jobs/new": (*visit).newJob, "jobs/{id}": (*visit).job,
		"jobs/{id}/trajectory": (*visit).trajectory, "jobs/{id}/timeline": (*visit).timeline,
		"jobs/{id}/output": (*visit).output, "jobs/{id}/output.txt": (*visit).wholeOutput,
		"jobs/{id}/workspace": (*visit).workspace, "jobs/{id}/file": (*visit).file, "jobs/{id}/raw": (*visit).rawFile,
		"audit/bundle": (*visit).bundle, "approvals": (*visit).approvals,
		"library/plugins": (*visit).plugins, "library/skills": (*visit).skills, "library/skills/{name}": (*visit).skill,
		"library/extensions": (*visit).extensions,
		"audit":              (*visit).events, "audit/state": (*visit).pastState, "audit/impact": (*visit).impact,
		"audit/verify": (*visit).verify, "workers": (*visit).workers, "schedules": (*visit).schedules,
	} {
		c.mux.Handle("GET "+root+path, c.signedIn(show))
	}
	for path, change := range map[string]handler{
		"signout": (*visit).signOut, "jobs": (*visit).submit,
		"jobs/{id}/stop": (*visit).stop, "jobs/{id}/retry": (*visit).retry, "jobs/{id}/send": (*visit).send,
		"jobs/{id}/respawn": (*visit).respawn, "jobs/{id}/fork": (*visit).fork, "jobs/{id}/raise": (*visit).raise,
		"jobs/{id}/review": (*visit).review,
		"library/upload":   (*visit).upload, "library/plugins/{name}/switch": (*visit).switchPlugin,
		"library/skills/{name}/switch": (*visit).switchSkill, "library/skills/{name}/grant": (*visit).grant,
		"library/skills/{name}/lessons": (*visit).addLesson, "library/lessons/{id}/retire": (*visit).retireLesson,
		"library/extensions/{id}/switch": (*visit).switchExtension, "library/extensions/{id}/set": (*visit).configureExtension,
		"schedules/remove": (*visit).removeSchedule,
	} {
		c.mux.Handle("POST "+root+path, c.signedIn(change))
	}
}

// guard turns away what another site made a browser send: a form from its own
// page, or any request to its own name once that resolves to this server.
func (c *console) guard(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin",
		"Cross-Origin-Resource-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin", "Cache-Control": "no-store",
	} {
		w.Header().Set(name, value)
	}
	v := &visit{console: c, w: w, r: r}
	if host, _ := splitHost(r.Host); !c.door.Answers(host) {
		v.refuse(problem.New(problem.Forbidden, "the console does not go by the name %.100q", host).WithHint("set console_url in kraal.yaml if it should"))
	} else if c.origins.Check(r) != nil {
		v.refuse(problem.New(problem.Forbidden, "the form came from another site").WithHint("make the change on the console's own page"))
	} else {
		c.mux.ServeHTTP(w, r)
	}
}
