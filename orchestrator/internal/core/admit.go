package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
)

// admit completes a spec from the library, or says which rule bars it.
func admit(lib *library.State, spec api.Spec) (api.Spec, error) {
	if err := admitModel(lib, &spec); err != nil {
		return spec, err
	}
	if spec.Kind == api.KindSteps {
		spec.MaxAttempts = cmp.Or(spec.MaxAttempts, 1)
	}
	spec.MaxAttempts = cmp.Or(spec.MaxAttempts, defaultHandlerAttempts)
	if spec.ConcurrencyKey != "" {
		spec.ConcurrencyLimit = cmp.Or(spec.ConcurrencyLimit, 1)
	}
	spec.Plan = slices.Clone(spec.Plan)
	if spec.Template.Plugin != "" {
		if err := admitTemplate(lib, &spec); err != nil {
			return spec, err
		}
	}
	for i, names := range spec.Plan {
		spec.Plan[i] = nil
		for _, name := range names {
			version, err := admitSkill(lib, &spec, name, "")
			if err == nil {
				spec.Platforms, err = narrow(spec.Platforms, version)
			}
			if err != nil && len(spec.Plan) > 1 {
				return spec, fmt.Errorf("step %d: %w", i+1, err)
			} else if err != nil {
				return spec, err
			}
			spec.Plan[i] = append(spec.Plan[i], version.Name)
		}
	}
	return spec, nil
}

func admitTemplate(lib *library.State, spec *api.Spec) error {
	template, err := lib.Template(spec.Agent, spec.Template.Plugin)
	if err != nil {
		return err
	}
	if spec.Origin.Job == "" {
		spec.Template = api.Template{Plugin: template.Plugin, Digest: template.Digest, Pack: template.Pack}
	}
	if spec.Kind == api.KindModel {
		return admitGates(lib, spec, template.Checks)
	} else if spec.Kind != api.KindSteps || spec.Origin.Fork {
		return nil
	}
	spec.Workflow, spec.Checks = template.Checks, len(template.Checks)
	if len(spec.Plan) == 0 {
		if len(template.Steps) == 0 {
			return problem.New(problem.Invalid, "the job has no steps, and the plugin %s has no workflow.yaml to supply them", template.Plugin).
				WithHint("give the job steps, or a --skill and --script")
		}
		spec.Workflow = slices.Concat(template.Steps, template.Checks)
	}
	for _, step := range spec.Workflow {
		spec.Plan = append(spec.Plan, step.SkillNames())
	}
	return nil
}

// admitSkill returns the version of a skill that a job may use now.
func admitSkill(lib *library.State, spec *api.Spec, name, pinned string) (*library.Version, error) {
	if spec.Draft != nil && spec.Draft.Name == name {
		return spec.Draft, nil
	}
	return lib.Admit(spec.Agent, name, pinned)
}

// narrow keeps those of a job's platforms on which a skill runs too.
func narrow(platforms []string, skill *library.Version) ([]string, error) {
	if len(platforms) == 0 {
		return skill.Platforms, nil
	}
	shared := slices.DeleteFunc(slices.Clone(platforms), func(p string) bool {
		return len(skill.Platforms) > 0 && !slices.Contains(skill.Platforms, p)
	})
	if len(shared) == 0 {
		return nil, problem.New(problem.Invalid, "the skill %s needs one of %v, and earlier steps one of %v", skill.Name, skill.Platforms, platforms).
			WithHint("split the job in two, and join them with after")
	}
	return shared, nil
}

// admitModel makes spec a model's job, if it has a task, no steps of its own,
// and a profile or an agent with one.
func admitModel(lib *library.State, spec *api.Spec) error {
	if spec.Kind == api.KindSteps && len(spec.Plan) == 0 && !spec.Origin.Fork && spec.Task != (events.Spill[string]{}) {
		if spec.Model = cmp.Or(spec.Model, lib.Profile(spec.Agent).Model); spec.Model != "" {
			spec.Kind = api.KindModel
		} else if spec.Template.Plugin == "" {
			return problem.New(problem.Invalid, "the job has nothing to run its task").
				WithHint("give it --model, steps or a --template, or run `kraal agent set --model`")
		}
	}
	switch {
	case spec.Kind == api.KindDream:
		return problem.New(problem.Invalid, "only Kraal makes jobs of the kind %q", spec.Kind).WithHint("`kraal lesson dream` starts one")
	case spec.Kind != api.KindModel:
		return nil
	}
	if spec.Model = cmp.Or(spec.Model, lib.Profile(spec.Agent).Model); spec.Model == "" || spec.Task == (events.Spill[string]{}) {
		return problem.New(problem.Invalid, "a model's job needs a task and a model").WithHint("give it both, and leave the kind out")
	}
	spec.Budget = spec.Budget.Or(api.Budget{Turns: 200, Tokens: 2_000_000, Time: api.Duration(2 * time.Hour)})
	spec.Charter = &api.Charter{}
	return nil
}

// admitGates refuses a job whose checks could not run, before it spends a token.
func admitGates(lib *library.State, spec *api.Spec, checks []api.Step) error {
	spec.Charter.Gates = checks
	for _, check := range checks {
		if check.Script == "" { // a command would run what the model can overwrite
			return problem.New(problem.Invalid, "a check of the plugin %s is a command or a question, which a model's job cannot have", spec.Template.Plugin).
				WithHint("make it a skill's script")
		}
		for _, name := range check.SkillNames() {
			version, err := lib.Admit(spec.Agent, name, "")
			if err == nil {
				spec.Platforms, err = narrow(spec.Platforms, version)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
