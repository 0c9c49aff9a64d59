package orchestrator

import (
	"context"
	"io"

	"github.com/kraal/kraal/events"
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
	r, w := io.Pipe()
	go func() {
		var err error
		for end := offset + length; offset < end && err == nil; {
			// Pieces that end where the store's chunks do cost the server one read each.
			part := api.Range{Offset: offset, Length: min(end-offset, api.MaxPiece-offset%api.MaxPiece)}
			var piece api.Piece
			if piece, err = Call(ctx, s.client, api.ReadLayer, api.LayerRequest{JobAt: s.job, Blob: b, Range: part}); err == nil {
				_, err = w.Write(piece.Data)
			}
			offset += part.Length
		}
		w.CloseWithError(err)
	}()
	return r, nil
}
