package events

import (
	"context"
	"io"
	"reflect"
	"time"
)

// Blob names immutable content in the blob store. The zero Blob is empty
// content, which takes no space.
type Blob struct {
	At   uint64 `json:"at"`
	Size int64  `json:"size"`
	// Digest is the SHA-256, in hex, of the chunk at At: the content itself,
	// or for content of several chunks the list of them and their digests.
	Digest string `json:"digest"`
}

// Store keeps blobs. It is safe for concurrent use.
type Store interface {
	// Put stores all that r yields, durably, holding little of it in memory.
	Put(ctx context.Context, r io.Reader) (Blob, error)
	// Open reads length bytes of b from offset. It yields only bytes that it
	// has checked against the digest. Each call costs a round trip and reads
	// whole chunks of 512 KiB, so read neighbouring ranges in one.
	Open(ctx context.Context, b Blob, offset, length int64) (io.ReadCloser, error)
}

// BlobsIn returns every blob that a payload names, however deep within it. It
// looks by reflection so that a new kind of event cannot be overlooked.
func BlobsIn(data Payload) (blobs []Blob) {
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		switch kind := v.Kind(); {
		case kind == reflect.Pointer || kind == reflect.Interface:
			walk(v.Elem())
		case kind == reflect.Struct && v.Type() == reflect.TypeFor[Blob]():
			if size := v.FieldByName("Size").Int(); size > 0 {
				blobs = append(blobs, Blob{v.FieldByName("At").Uint(), size, v.FieldByName("Digest").String()})
			}
		case kind == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
			for i := range v.NumField() {
				walk(v.Field(i))
			}
		case kind == reflect.Map || kind == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
			for _, element := range v.Seq2() {
				walk(element)
			}
		}
	}
	walk(reflect.ValueOf(data))
	return blobs
}
