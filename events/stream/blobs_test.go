package stream_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/events/stream/streamtest"
	"github.com/kraal/kraal/internal/problem"
)

const chunk = 512 << 10

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestAnyRangeOfABlobReadsBack(t *testing.T) {
	store, random := streamtest.Blobs(t), rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, chunk - 1, chunk, chunk + 1, 2 * chunk, 7*chunk + 9} {
		data := noise(size)
		blob := must(store.Put(t.Context(), bytes.NewReader(data)))
		if blob.Size != int64(size) {
			t.Fatalf("a blob of %d bytes has size %d", size, blob.Size)
		}
		for i := range 8 {
			from, to := 0, size
			if i > 0 {
				from = random.IntN(size + 1)
				to = from + random.IntN(size-from+1)
			}
			if got := must(events.ReadRange(t.Context(), store, blob, int64(from), int64(to-from))); !bytes.Equal(got, data[from:to]) {
				t.Errorf("bytes %d to %d of %d differ", from, to, size)
			}
		}
	}
}

func TestABlobThatIsNotAsNamedYieldsNothing(t *testing.T) {
	js := streamtest.JetStream(t)
	store := stream.NewBlobs(js)
	small := must(store.Put(t.Context(), strings.NewReader("small")))
	other := must(store.Put(t.Context(), strings.NewReader("other")))
	large := must(store.Put(t.Context(), bytes.NewReader(noise(chunk+1))))
	for seq := other.At + 1; seq < large.At; seq++ {
		if err := must(js.Stream(t.Context(), stream.BlobStream)).DeleteMsg(t.Context(), seq); err != nil {
			t.Fatal(err)
		}
	}
	for name, blob := range map[string]events.Blob{
		"other content": {At: other.At, Size: small.Size, Digest: small.Digest},
		"other size":    {At: small.At, Size: small.Size + 1, Digest: small.Digest},
		"lost chunks":   large,
	} {
		if got, err := events.ReadRange(t.Context(), store, blob, 0, blob.Size); len(got) > 0 || !problem.Is(err, problem.Damaged) {
			t.Errorf("%s: read %d bytes, with error %v", name, len(got), err)
		}
	}
}

func TestPutReportsAFailedRead(t *testing.T) {
	broken := errors.New("broken disk")
	_, err := streamtest.Blobs(t).Put(t.Context(), io.MultiReader(bytes.NewReader(noise(chunk+1)), iotest.ErrReader(broken)))
	if !errors.Is(err, broken) {
		t.Fatalf("got %v", err)
	}
}

func TestOnlyALargeValueSpills(t *testing.T) {
	store := streamtest.Blobs(t)
	for text, spills := range map[string]bool{"short": false, strings.Repeat("long", 2000): true} {
		kept := must(events.Keep(t.Context(), store, text))
		if got := must(kept.Load(t.Context(), store)); got != text || (kept.Value == "") != spills {
			t.Errorf("%d bytes came back as %d, with %d in the event", len(text), len(got), len(kept.Value))
		}
	}
}

func BenchmarkBlob(b *testing.B) {
	store, data := streamtest.Blobs(b), noise(64<<20)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		blob := must(store.Put(b.Context(), bytes.NewReader(data)))
		must(io.Copy(io.Discard, must(store.Open(b.Context(), blob, 0, blob.Size))))
	}
}
