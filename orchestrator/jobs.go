package orchestrator

import (
	"context"
	"slices"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/workspace"
)

// Submit uploads a request's inputs and returns its job, once that is on disk.
// Calls from many goroutines share their trips to the server.
func (c *Client) Submit(ctx context.Context, request api.Request) (api.Job, error) {
	if err := c.Prepare(ctx, &request); err != nil {
		return api.Job{}, err
	}
	body, err := encode(request)
	if err != nil {
		return api.Job{}, err
	}
	if len(body) > gatherLimit || reasonOf(ctx) != "" {
		return invoke(ctx, c, api.SubmitJob, body)
	}
	return c.gather(ctx, body)
}

// Prepare gives a request its id and uploads its inputs, unless the server
// would refuse it or already has the job of its key. Submit does this itself.
func (c *Client) Prepare(ctx context.Context, request *api.Request) error {
	return c.upload(ctx, request, func() (api.JobID, error) { return Call(ctx, c, api.CheckJob, *request) })
}

func (c *Client) upload(ctx context.Context, request *api.Request, check func() (earlier api.JobID, _ error)) error {
	if request.HasFiles() {
		files, err := request.TakeFiles()
		if err != nil {
			return err
		}
		earlier, err := check()
		if err == nil && earlier.ID == "" {
			request.Upload.Pack, err = files.Upload(ctx, c.blobs)
		}
		if err != nil {
			return err
		}
	}
	if request.ID == "" {
		request.ID = api.NewID() // last, since jobs are listed in the order of their ids
	}
	return nil
}

// SubmitBatch submits requests in order, far faster than one by one. Each is
// admitted or refused on its own. After an error, the results are those of the
// requests that are known to have been decided.
func (c *Client) SubmitBatch(ctx context.Context, requests []api.Request) ([]api.Submitted, error) {
	requests = slices.Clone(requests)
	for i := range requests {
		err := c.upload(ctx, &requests[i], func() (earlier api.JobID, _ error) {
			if requests[i].Key != "" {
				earlier, _ = Call(ctx, c, api.CheckJob, requests[i]) // a refusal comes again with the batch
			}
			return earlier, nil
		})
		if err != nil {
			return nil, err
		}
	}
	results := make([]api.Submitted, 0, len(requests))
	for size := 1000; len(requests) > 0; {
		part := requests[:min(size, len(requests))]
		decided, err := Call(ctx, c, api.SubmitJobs, part)
		switch tooLarge := problem.Is(err, problem.TooLarge); {
		case tooLarge && len(part) > 1:
			size = len(part) / 2
			continue
		case tooLarge:
			decided = []api.Submitted{{Error: problem.From(err)}}
		case err != nil:
			return results, err
		}
		results, requests = append(results, decided...), requests[len(part):]
	}
	return results, nil
}

// Job returns a job, given its id or a unique suffix of it.
func (c *Client) Job(ctx context.Context, id string) (api.Job, error) {
	return Call(ctx, c, api.ShowJob, api.ShowRequest{ID: id})
}

// Wait returns a job once it has finished or waits for a person.
func (c *Client) Wait(ctx context.Context, id string) (api.Job, error) {
	for {
		job, err := Call(ctx, c, api.WaitJob, api.WaitRequest{ShowRequest: api.ShowRequest{ID: id}})
		if err != nil || job.Status.Settled() {
			return job, err
		}
		id = job.ID
	}
}

// Stop ends a job, unless it has ended, and returns it.
func (c *Client) Stop(ctx context.Context, id string) (api.Job, error) {
	return Call(ctx, c, api.StopJob, api.JobID{ID: id})
}

// Send answers a job's question, or its next one.
func (c *Client) Send(ctx context.Context, id, text string) (api.Job, error) {
	return Call(ctx, c, api.SendJob, api.Message{ID: id, Text: text})
}

// Workspace is a job's files at one moment. An entry's Layer indexes Layers.
type Workspace struct {
	*workspace.Tree
	Layers []api.Layer
}

// Workspace returns a job's files as they were just after the event at, or as
// they are if at is zero.
func (c *Client) Workspace(ctx context.Context, id string, at uint64) (Workspace, error) {
	layers, err := Call(ctx, c, api.ReadLayers, api.JobAt{ID: id, At: at})
	if err != nil {
		return Workspace{}, err
	}
	tree, err := workspace.Load(ctx, c.storeOf(api.JobAt{ID: id, At: at}), api.Packs(layers)...)
	return Workspace{tree, layers}, err
}
