package tools

import (
	"context"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

type step struct {
	Run    string   `json:"run,omitempty" jsonschema:"a shell command, run in the workspace without network"`
	Skills []string `json:"skills,omitempty" jsonschema:"skills that run may read; the first is at $SKILL_DIR"`
	Skill  string   `json:"skill,omitempty" jsonschema:"instead of run: the skill whose script to run"`
	Script string   `json:"script,omitempty" jsonschema:"a path in that skill"`
	Args   []string `json:"args,omitempty" jsonschema:"the script's arguments"`
	Stdin  string   `json:"stdin,omitempty"`
	Ask    string   `json:"ask,omitempty" jsonschema:"instead of run: a question on which the job waits"`
}

func steps(given []step) (steps []api.Step) {
	for _, s := range given {
		steps = append(steps, api.Step{Run: s.Run, Skills: s.Skills, Skill: s.Skill, Script: s.Script, Args: s.Args, Stdin: s.Stdin, Ask: s.Ask})
	}
	return steps
}

type creation struct {
	Title       string            `json:"title,omitempty"`
	Task        string            `json:"task,omitempty" jsonschema:"what to do, for a template or for the model that Kraal has, if any"`
	Model       string            `json:"model,omitempty" jsonschema:"a model profile for the task; by default your own in Kraal"`
	Steps       []step            `json:"steps,omitempty" jsonschema:"run in order; these need no model"`
	Template    string            `json:"template,omitempty" jsonschema:"a plugin whose workspace and workflow to use"`
	Files       map[string]string `json:"files,omitempty" jsonschema:"text files to put in the workspace, such as code, by path"`
	Inputs      []string          `json:"inputs,omitempty" jsonschema:"files or folders of the project, of any size; each lands in the workspace under its base name"`
	Key         string            `json:"key,omitempty" jsonschema:"creating a job with this key again returns the same job"`
	Timeout     string            `json:"timeout,omitempty" jsonschema:"such as 10m"`
	MaxAttempts int               `json:"max_attempts,omitempty"`
	After       []string          `json:"after,omitempty" jsonschema:"ids of jobs that must succeed first; their artifacts are in after/1/ and so on"`
}

type jobID struct {
	ID string `json:"id" jsonschema:"the job's id, or its last 8 characters"`
}

func (s *server) addJobTools() {
	add(s, changes, "create_background_job",
		"Start a job and return at once. Give it steps, or a task. Files that it creates or changes are its artifacts.", s.create)
	add(s, changes, "send_message_to_background_job", "Answer a job's question, or steer it. Only a person can approve a tool call.",
		func(ctx context.Context, in struct {
			jobID
			Message string `json:"message"`
		}) (any, error) {
			return summarised(api.SendJob.Via(ctx, s.invoke, api.Message{ID: in.ID, Text: in.Message}))
		})
	add(s, changes, "stop_background_job", "Stop a job. What it has saved stays.", func(ctx context.Context, in jobID) (any, error) {
		return summarised(api.StopJob.Via(ctx, s.invoke, api.JobID{ID: in.ID}))
	})
	add(s, changes, "respawn_background_job", "Continue a finished job as a new one in the same workspace, with a new task or new steps.",
		func(ctx context.Context, in struct {
			jobID
			Task  string `json:"task,omitempty"`
			Steps []step `json:"steps,omitempty"`
		}) (any, error) {
			return summarised(api.RespawnJob.Via(ctx, s.invoke, api.Respawn{ID: in.ID, NewID: api.NewID(), Task: in.Task, Steps: steps(in.Steps)}))
		})
}

func (s *server) create(ctx context.Context, in creation) (_ any, err error) {
	request := api.Request{Title: in.Title, Task: in.Task, Steps: steps(in.Steps), Template: in.Template, Files: in.Files, Key: in.Key, After: in.After}
	if request.MaxAttempts, request.Model = in.MaxAttempts, in.Model; in.Timeout != "" {
		if err := request.Timeout.UnmarshalText([]byte(in.Timeout)); err != nil {
			return nil, err
		}
	}
	switch {
	case s.project != nil:
		if request.Inputs, err = s.project.inputs(in.Inputs); err != nil {
			return nil, err
		}
		return summarised(s.project.client.Submit(ctx, request))
	case len(in.Inputs) > 0:
		return nil, problem.New(problem.Forbidden, "this server is not on your machine, and cannot read your files").
			WithHint("give text in files, or connect through `kraal mcp`")
	}
	return summarised(api.SubmitJob.Via(ctx, s.invoke, request))
}
