package orchestrator

import (
	"context"
	"encoding/json"
	"io"

	"github.com/nats-io/nats.go"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// storeOf returns the store from which this client reads a job's files.
func (c *Client) storeOf(job api.JobAt) events.Store {
	if c.caller.Role != api.Agent {
		return c.blobs
	}
	return jobStore{c.blobs, c, job}
}

// jobStore reads one job's packs through the server, as an agent must.
type jobStore struct {
	events.Store
	client *Client
	job    api.JobAt
}

func (s jobStore) Open(ctx context.Context, b events.Blob, offset, length int64) (io.ReadCloser, error) {
	if offset < 0 || length < 0 || offset > b.Size || length > b.Size-offset {
		return nil, problem.New(problem.Invalid, "%d bytes from offset %d are not within a blob of %d", length, offset, b.Size)
	}
	r, w := io.Pipe()
	go func() {
		var err error
		for end := offset + length; offset < end && err == nil; {
			// Pieces that end where the store's chunks do cost the server one read each.
			part := api.Range{Offset: offset, Length: min(end-offset, api.MaxPiece-offset%api.MaxPiece)}
			var piece []byte
			if piece, err = s.read(ctx, api.LayerRequest{JobAt: s.job, Blob: b, Range: part}); err == nil {
				_, err = w.Write(piece)
			}
			offset += part.Length
		}
		w.CloseWithError(err)
	}()
	return r, nil
}

// read asks for bare bytes, since base64 in JSON costs more than all the rest.
func (s jobStore) read(ctx context.Context, request api.LayerRequest) ([]byte, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	header := nats.Header{api.RawHeader: {"1"}, api.PulseHeader: {"1"}}
	return s.client.request(ctx, &nats.Msg{Subject: s.client.caller.Subject(api.ReadLayer.Name), Header: header, Data: body}, true)
}
