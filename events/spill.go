package events

import (
	"bytes"
	"context"
	"encoding/json"
)

// inlineLimit is the most JSON that a Spill keeps in the log itself.
const inlineLimit = 4 << 10

// Spill is a value in an event that moves to the blob store when it is large,
// so that the log stays small.
type Spill[T any] struct {
	Value T    `json:"value,omitzero"`
	Blob  Blob `json:"blob,omitzero"`
}

// Keep returns v as a Spill, storing it first if it is large.
func Keep[T any](ctx context.Context, store Store, v T) (Spill[T], error) {
	kept, err := KeepJSON(ctx, store, v)
	if kept.Blob.Size > 0 {
		return Spill[T]{Blob: kept.Blob}, err
	}
	return Spill[T]{Value: v}, err
}

// KeepJSON is Keep for a value of any type, which comes back as JSON.
func KeepJSON(ctx context.Context, store Store, v any) (Spill[json.RawMessage], error) {
	data, err := json.Marshal(v)
	if err != nil || len(data) <= inlineLimit {
		return Spill[json.RawMessage]{Value: data}, err
	}
	blob, err := store.Put(ctx, bytes.NewReader(data))
	return Spill[json.RawMessage]{Blob: blob}, err
}

// Load returns the value, wherever it is kept.
func (s Spill[T]) Load(ctx context.Context, store Store) (T, error) {
	if s.Blob.Size == 0 {
		return s.Value, nil
	}
	var v T
	data, err := ReadRange(ctx, store, s.Blob, 0, s.Blob.Size)
	if err == nil {
		err = json.Unmarshal(data, &v)
	}
	return v, err
}

// ReadRange reads length bytes of b, from offset, into memory.
func ReadRange(ctx context.Context, store Store, b Blob, offset, length int64) ([]byte, error) {
	r, err := store.Open(ctx, b, offset, length)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	const usual = 1 << 20 // room for more is made only as it comes
	data := bytes.NewBuffer(make([]byte, 0, min(length, usual)+bytes.MinRead))
	_, err = data.ReadFrom(r)
	return data.Bytes(), err
}
