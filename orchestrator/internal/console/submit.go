package console

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
)

type newJobPage struct {
	Agents  []string
	Plugins []library.PluginInfo
}

func (v *visit) newJob() (err error) {
	if !v.may().Steer {
		return problem.New(problem.Forbidden, "the role %s cannot create jobs", v.Caller().Role).WithHint("sign in with other credentials")
	}
	var p newJobPage
	if p.Agents, err = v.agents(); err == nil {
		p.Plugins, err = call(v, api.ListPlugins, api.AgentName{})
	}
	if err != nil {
		return err
	}
	return v.show("new-job", "New job", p)
}

// agents lists those that the visitor may choose between: for an agent, none.
func (v *visit) agents() (names []string, err error) {
	if !v.may().Audit {
		return nil, nil
	}
	agents, err := call(v, api.ListAgents, api.None{})
	for _, agent := range agents {
		names = append(names, agent.Name)
	}
	tokens, tokensErr := call(v, api.ListTokens, api.None{})
	for _, token := range tokens {
		if token.Role == api.Agent && token.RevokedAt.IsZero() { // it may have had no job yet
			names = append(names, token.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), cmp.Or(err, tokensErr)
}

func (v *visit) duration(name string) (d api.Duration, err error) {
	if text := v.word(name); text != "" && d.UnmarshalText([]byte(text)) != nil {
		err = problem.New(problem.Invalid, "%s cannot be %.40q", name, text).WithHint("give a time such as 90s, 10m or 2h")
	}
	return d, err
}

// request reads the part of the form that is in use, under the fields that all parts share.
func (v *visit) request() (r api.Request, err error) {
	switch v.word("mode") {
	case "command":
		if run := v.word("run"); run != "" {
			r.Steps = []api.Step{{Run: run, Skills: strings.FieldsFunc(strings.ReplaceAll(v.word("skills"), ", ", ","), func(r rune) bool { return r == ',' })}}
		}
	case "script":
		r.Steps = []api.Step{{Skill: v.word("skill"), Script: v.word("script"), Args: strings.FieldsFunc(v.text("args"), func(r rune) bool { return r == '\n' })}}
	case "task":
		r.Task, r.Template, r.Model = v.word("task"), v.word("template"), v.word("model")
	case "file":
		if err = userfile.YAML("the job", []byte(v.text("yaml")), &r); err == nil && len(r.Inputs) > 0 {
			err = problem.New(problem.Invalid, "the job names paths under inputs, which the console cannot read").WithHint("remove that key, and attach the files instead")
		}
	}
	timeout, timeoutErr := v.duration("timeout")
	attempts, attemptsErr := v.number("attempts")
	r.Agent, r.Title = cmp.Or(v.word("agent"), r.Agent), cmp.Or(v.word("title"), r.Title)
	r.Timeout, r.MaxAttempts = cmp.Or(timeout, r.Timeout), cmp.Or(int(attempts), r.MaxAttempts)
	return r, cmp.Or(err, timeoutErr, attemptsErr)
}

func (v *visit) submit() error {
	request, err := v.request()
	if err != nil {
		return err
	}
	err = v.eachFile("inputs", func(name string, content io.Reader) error {
		if _, taken := request.Files[name]; taken {
			return problem.New(problem.Invalid, "two inputs are named %.200q", name).WithHint("rename one")
		} else if request.Files == nil {
			request.Files = map[string]string{}
		}
		var data strings.Builder
		_, err := io.Copy(&data, content)
		request.Files[name] = data.String()
		return err
	})
	if err == nil && request.HasFiles() {
		err = v.uploadInputs(&request)
	}
	if err != nil {
		return err
	}
	request.ID = api.NewID()
	return v.goToJob(call(v, api.SubmitJob, request))
}

// uploadInputs stores nothing for a job that would be refused, or that exists already.
func (v *visit) uploadInputs(request *api.Request) error {
	files, err := request.TakeFiles()
	if err != nil {
		return err
	}
	earlier, err := call(v, api.CheckJob, *request)
	if err == nil && earlier.ID == "" {
		request.Upload.Pack, err = files.Upload(v.ctx(), v.Store())
	}
	return err
}
