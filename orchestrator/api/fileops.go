package api

import (
	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/workspace"
)

// The operations on a job's files. Each names the job, since an agent has no
// other way into the blob store.
var (
	ListFiles = Op[JobAt, []workspace.Entry]{"job.files", Readers}
	ReadFile  = Op[FileRequest, Piece]{"job.read", Readers}
	// ReadLayer lets a client check out a whole workspace in few requests.
	ReadLayer = Op[LayerRequest, Piece]{"job.read_layer", Readers}
)

// MaxPiece is the most bytes in a Piece, which then fits in one NATS message.
const MaxPiece = 512 << 10

// Range is up to Length bytes, by default MaxPiece, from Offset.
type Range struct {
	Offset int64 `json:"offset,omitempty"`
	Length int64 `json:"length,omitempty"`
}

// FileRequest asks for part of a file in a job's workspace.
type FileRequest struct {
	JobAt
	Path string `json:"path"`
	Range
}

// LayerRequest asks for part of one of the packs that ReadLayers gives.
type LayerRequest struct {
	JobAt
	Blob events.Blob `json:"blob"`
	Range
}

// Piece is part of something that has Size bytes in all.
type Piece struct {
	Data []byte `json:"data"`
	Size int64  `json:"size"`
}
