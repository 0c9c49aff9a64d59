package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/workspace"
)

// prepare checks a request and stores what is too large for the log.
func (s *Service) prepare(ctx context.Context, call Call, r api.Request) (submit core.Submit, err error) {
	if r.Agent, err = call.owner(r.Agent); err != nil {
		return submit, err
	}
	r.Kind = cmp.Or(r.Kind, api.KindSteps)
	if err := cmp.Or(call.mayRun(r.Draft), r.Validate()); err != nil {
		return submit, err
	}
	if submit.ID, err = newID(call.jobID(r.ID, 0)); err != nil {
		return submit, err
	}
	for i, id := range r.After {
		if r.After[i], err = s.resolve(call, id); err == nil && call.Role == api.Agent {
			_, err = s.job(call, id) // another's does not exist
		}
		if err != nil {
			return submit, err
		}
	}
	var files *workspace.Builder
	if r.HasFiles() {
		if files, err = r.TakeFiles(); err != nil {
			return submit, err
		}
	}
	submit.Delay, submit.At = time.Duration(r.Delay), r.At
	submit.Spec = api.Spec{
		Agent: r.Agent, Kind: r.Kind, Title: r.Title, Key: r.Key, Draft: r.Draft,
		Template: api.Template{Plugin: r.Template}, After: r.After, Policy: r.Policy,
	}
	if r.Key != "" {
		if submit.Spec.Fingerprint, err = fingerprint(r); err != nil {
			return submit, err
		}
	}
	room := s.Node.Room()
	if (room != nil || r.Key != "") && s.repeats(submit) {
		return submit, nil // the leader will only find the earlier job, so nothing is stored
	}
	if err := cmp.Or(room, s.checkUpload(ctx, call, r.Upload)); err != nil {
		return submit, err
	}
	if files != nil {
		if r.Upload.Pack, err = files.Upload(ctx, s.Store); err != nil {
			return submit, err
		}
	}
	if r.Upload.Pack.Size > 0 {
		submit.Spec.Base = []api.Layer{{Pack: r.Upload.Pack, Source: "inputs"}}
	}
	return submit, s.keepWork(ctx, &submit.Spec, r)
}

// mayRun refuses a draft, if there is one, to all but admins.
func (c Call) mayRun(draft *library.Version) error {
	if draft != nil && c.Role != api.Admin {
		return problem.New(problem.Forbidden, "only an admin may run a skill that is not installed").WithHint("ask for `kraal library add`")
	}
	return nil
}

// repeats reports whether a submission's key or id already stands for a job.
func (s *Service) repeats(submit core.Submit) bool {
	var job *api.Record
	if submit.Spec.Key != "" {
		job, _ = s.Projection.JobByKey(submit.Spec.Agent, submit.Spec.Key) // the leader looks too, and reports any error
	} else {
		job, _ = s.Projection.Job(submit.ID)
	}
	return job != nil
}

// keepWork puts those of r's task, steps and args that are set into spec.
func (s *Service) keepWork(ctx context.Context, spec *api.Spec, r api.Request) (err error) {
	if r.Task != "" {
		if spec.Task, err = events.Keep(ctx, s.Store, r.Task); err != nil {
			return err
		}
	}
	if len(r.Steps) > 0 {
		spec.Plan = nil
		for _, step := range r.Steps {
			spec.Plan = append(spec.Plan, step.SkillNames())
		}
		if spec.Steps, err = events.Keep(ctx, s.Store, r.Steps); err != nil {
			return err
		}
	}
	if r.Args != nil {
		spec.Args, err = events.KeepJSON(ctx, s.Store, r.Args)
	}
	return err
}

// jobID returns the id that the caller gave the i-th job of a call. Failing that,
// if the request's own id is a UUIDv7, it returns one that every resend shares.
func (c Call) jobID(given string, i int) string {
	if given != "" {
		return given
	}
	id, err := uuid.Parse(c.Request)
	if err != nil || id.Version() != 7 {
		return ""
	}
	sum := sha256.Sum256(fmt.Append(nil, c.Request, i, c.Actor()))
	binary.BigEndian.PutUint16(id[8:], 0x8000|uint16(i)) // the variant, and the batch's order
	copy(id[10:], sum[:])
	return id.String()
}

func newID(given string) (string, error) {
	if given == "" {
		return api.NewID(), nil
	}
	id, err := uuid.Parse(given)
	if err != nil || id.Version() != 7 {
		return "", problem.New(problem.Invalid, "the id %.64q is not a UUIDv7", given).WithHint("leave it out, and use a key to make the request idempotent")
	}
	return id.String(), nil
}

// fingerprint digests what a request asks for, wherever its files were stored.
func fingerprint(r api.Request) (string, error) {
	r.ID = ""
	if r.Upload.Digest != "" {
		r.Upload = api.Upload{Digest: r.Upload.Digest}
	}
	if r.Draft != nil {
		r.Upload.Digest += r.Draft.Digest
		r.Draft = nil
	}
	data, err := json.Marshal(r)
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:]), err
}
