package stream

import (
	"cmp"
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
)

// UploaderHeader on a stored chunk says who sent it. It can be trusted because
// only a node may publish to the blob store on behalf of others.
const UploaderHeader = "Kraal-Uploader"

// As returns the same store, marking each chunk that it stores as uploader's.
func (s *Blobs) As(uploader string) *Blobs {
	return NewBlobs(diverted{s.js, BlobSubject, uploader})
}

// Via returns the same store for a client that must send its chunks to subject.
func (s *Blobs) Via(subject string) *Blobs { return NewBlobs(diverted{s.js, subject, ""}) }

type diverted struct {
	jetstream.JetStream
	subject, uploader string
}

func (d diverted) Publish(ctx context.Context, _ string, data []byte, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	return d.PublishMsg(ctx, &nats.Msg{Subject: d.subject, Data: data, Header: nats.Header{UploaderHeader: {d.uploader}}}, options...)
}

// UploadedBy reports whether b exists and every chunk of it is uploader's. It
// checks them all, since a list of chunks may name anyone's.
func (s *Blobs) UploadedBy(ctx context.Context, b events.Blob, uploader string) (bool, error) {
	errForeign := errors.New("the chunk is another's")
	check := func(ctx context.Context, at uint64) error {
		msg, err := s.stream.message(ctx, chunkSize/2, max(at, 1))
		if err == nil && (at == 0 || msg.Header.Get(UploaderHeader) != uploader) {
			return errForeign
		}
		return err
	}
	var locations []uint64
	err := check(ctx, b.At)
	if err == nil && b.Size > chunkSize {
		if err = errForeign; b.Size <= maxUpload {
			locations, err = s.Locations(ctx, b)
		}
	}
	if err == nil {
		checking, checkCtx := errgroup.WithContext(ctx)
		checking.SetLimit(window)
		for i := 0; i < len(locations) && checkCtx.Err() == nil; i++ {
			checking.Go(func() error { return check(checkCtx, locations[i]) })
		}
		err = cmp.Or(checking.Wait(), ctx.Err())
	}
	if errors.Is(err, errForeign) || errors.Is(err, jetstream.ErrMsgNotFound) || problem.Is(err, problem.Damaged) || problem.Is(err, problem.Invalid) {
		return false, nil
	}
	return err == nil, err
}

// maxUpload is more than any pack holds, and bounds the list that is read.
const maxUpload = 128 << 30
