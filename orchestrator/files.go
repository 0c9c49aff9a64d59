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
	ctx, cancel := context.WithCancel(ctx)
	r, w := io.Pipe()
	go func() {
		defer cancel()
		w.CloseWithError(s.copy(ctx, w, b, offset, offset+length))
	}()
	return r, nil
}

// copy writes a blob's bytes from offset up to end, asking for a few pieces ahead.
func (s jobStore) copy(ctx context.Context, w io.Writer, b events.Blob, offset, end int64) error {
	const window = 4
	type piece struct {
		data []byte
		err  error
	}
	for ahead := []chan piece(nil); offset < end || len(ahead) > 0; ahead = ahead[1:] {
		for offset < end && len(ahead) < window {
			// Pieces that end where the store's chunks do cost the server one read each.
			part, read := api.Range{Offset: offset, Length: min(end-offset, api.MaxPiece-offset%api.MaxPiece)}, make(chan piece, 1)
			go func() {
				data, err := s.read(ctx, api.LayerRequest{JobAt: s.job, Blob: b, Range: part})
				read <- piece{data, err}
			}()
			ahead, offset = append(ahead, read), offset+part.Length
		}
		next := <-ahead[0]
		if next.err == nil {
			_, next.err = w.Write(next.data)
		}
		if next.err != nil {
			return next.err
		}
	}
	return nil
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
