package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/workspace"
)

func (s *Service) serveFiles() {
	serve(s, api.ListFiles, func(ctx context.Context, call Call, r api.JobAt) ([]workspace.Entry, error) {
		tree, err := s.Files(ctx, call, r)
		if err != nil {
			return nil, err
		}
		return tree.Entries(), nil
	})
	serve(s, api.ReadFile, func(ctx context.Context, call Call, r api.FileRequest) (api.Piece, error) {
		tree, err := s.Files(ctx, call, r.JobAt)
		if err != nil {
			return api.Piece{}, err
		}
		entry, _ := tree.Lookup(r.Path)
		return piece(r.Range, entry.Size, func(offset, length int64) ([]byte, error) { return tree.ReadRange(ctx, r.Path, offset, length) })
	})
	serve(s, api.ReadLayer, func(ctx context.Context, call Call, r api.LayerRequest) (api.Piece, error) {
		job, layers, err := s.layers(call, r.JobAt, (*api.Record).Files)
		if err != nil {
			return api.Piece{}, err
		} else if !slices.ContainsFunc(layers, func(l api.Layer) bool { return l.Blob == r.Blob }) {
			return api.Piece{}, problem.New(problem.NotFound, "job %s has no such layer", api.ShortID(job.ID)).WithHint("ask for its layers again")
		}
		return piece(r.Range, r.Blob.Size, func(offset, length int64) ([]byte, error) {
			return events.ReadRange(ctx, s.Store, r.Blob, offset, length)
		})
	})
}

func piece(r api.Range, size int64, read func(offset, length int64) ([]byte, error)) (api.Piece, error) {
	if r.Offset < 0 || r.Length < 0 {
		return api.Piece{}, problem.New(problem.Invalid, "the offset or the length is negative").WithHint("count bytes from 0")
	}
	offset := min(r.Offset, size)
	data, err := read(offset, min(cmp.Or(r.Length, api.MaxPiece), api.MaxPiece, size-offset))
	return api.Piece{Data: data, Size: size}, err
}

// Files returns the files of a job, if the caller may read them.
func (s *Service) Files(ctx context.Context, call Call, r api.JobAt) (*workspace.Tree, error) {
	if err := call.May(api.ReadFile.Name, api.ReadFile.Access); err != nil {
		return nil, err
	}
	_, layers, err := s.layers(call, r, (*api.Record).Files)
	if err != nil {
		return nil, err
	}
	return s.trees.Load(ctx, s.Store, api.Packs(layers)...)
}

// checkUpload refuses an agent any upload but its own. Otherwise it could read
// another's files by naming them as its inputs.
func (s *Service) checkUpload(ctx context.Context, call Call, upload api.Upload) error {
	if call.Role != api.Agent || upload.Pack.Size == 0 {
		return nil
	}
	own, err := s.Store.UploadedBy(ctx, upload.Pack.Blob, call.Actor())
	if err == nil && !own {
		err = problem.New(problem.Forbidden, "the agent %s has made no such upload", call.Name).WithHint("upload the files again; an unused upload is kept for a day")
	}
	if err != nil {
		return err
	}
	// The log will name this pack for good, so it must be what it claims to be.
	if err = events.Check(ctx, s.Store, upload.Pack.Blob); err == nil {
		_, err = workspace.Load(ctx, s.Store, upload.Pack)
	}
	if problem.Is(err, problem.Damaged) {
		return problem.New(problem.Invalid, "the upload is not as it is described: %v", err).WithHint("name it exactly as the server gave it")
	}
	return err
}
