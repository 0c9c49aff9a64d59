package tools

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

type jobFile struct {
	jobID
	Path string `json:"path" jsonschema:"the file's path in the job's workspace"`
}

// withFileHint points to the tools that can find what was not found.
func withFileHint(err error) error {
	if !problem.Is(err, problem.NotFound) {
		return err
	}
	return problem.New(problem.NotFound, "%s", problem.From(err).Message).
		WithHint("list_background_jobs gives jobs' ids, and show_background_job_details their artifacts' paths")
}

func (s *server) addArtifactTools() {
	add(s, reads, "read_artifact", "Read a text file from a job's workspace, a page at a time.", func(ctx context.Context, in struct {
		jobFile
		Offset int64 `json:"offset,omitempty" jsonschema:"from the previous page"`
	}) (any, error) {
		piece, err := api.ReadFile.Via(ctx, s.invoke, api.FileRequest{JobAt: api.JobAt{ID: in.ID}, Path: in.Path, Range: api.Range{Offset: in.Offset, Length: pageSize}})
		if err != nil {
			return nil, withFileHint(err)
		}
		text := page(piece.Data, in.Offset, piece.Size)
		if utf8.ValidString(text) && !strings.ContainsRune(text, 0) {
			return text, nil
		}
		how := "Use save_artifact."
		if s.project == nil {
			how = fmt.Sprintf("Download it from this server with GET /v1/jobs/%s/files/PATH.", in.ID)
		}
		return fmt.Sprintf("%s is not UTF-8 text (%d bytes). %s", in.Path, piece.Size, how), nil
	})
	if s.project == nil {
		return
	}
	add(s, changes, "save_artifact", "Copy a file of any size from a job's workspace into the project.", func(ctx context.Context, in struct {
		jobFile
		To        string `json:"to,omitempty" jsonschema:"its path in the project; by default the same as path"`
		Overwrite bool   `json:"overwrite,omitempty" jsonschema:"replace a file that is there"`
	}) (any, error) {
		files, err := s.project.client.Workspace(ctx, in.ID, 0)
		if err != nil {
			return nil, err
		}
		content, err := files.Open(ctx, in.Path)
		if err != nil {
			return nil, withFileHint(err)
		}
		defer content.Close()
		return s.project.save(cmp.Or(in.To, in.Path), content, in.Overwrite)
	})
}
