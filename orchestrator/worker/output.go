package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
)

// output is what one run of a step has written so far. Followers read it from
// here until the step's end is recorded, and from the blob store after.
type output struct {
	step int
	run  time.Time
	dir  string

	mu             sync.Mutex
	stdout, stderr spool
	ended          bool
	grew           chan struct{} // closed at the next write, if someone waits
}

// spool is one stream, in a file without a name that is made at the first write.
type spool struct {
	*output
	file *os.File
	size int64
}

func newOutput(dir string, run api.Run) *output {
	o := &output{step: run.Step, run: run.StartedAt, dir: dir}
	o.stdout.output, o.stderr.output = o, o
	return o
}

func (s *spool) Write(p []byte) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "output"); err != nil {
			return 0, err
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return 0, err
		}
	}
	n, err = s.file.Write(p)
	s.size += int64(n)
	s.signal()
	return n, err
}

func (o *output) signal() {
	if o.grew != nil {
		close(o.grew)
		o.grew = nil
	}
}

// store ends the output and puts it in the blob store.
func (o *output) store(ctx context.Context, store events.Store, step *api.StepFinished) error {
	o.mu.Lock()
	o.ended = true
	o.signal()
	o.mu.Unlock()
	put := func(s *spool) (events.Blob, error) {
		if s.size == 0 {
			return events.Blob{}, nil
		}
		return store.Put(ctx, io.NewSectionReader(s.file, 0, s.size))
	}
	var outErr, errErr error
	step.Stdout, outErr = put(&o.stdout)
	step.Stderr, errErr = put(&o.stderr)
	return cmp.Or(outErr, errErr)
}

// discard frees the output, which may be nil.
func (o *output) discard() {
	if o == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, s := range []*spool{&o.stdout, &o.stderr} {
		if s.file != nil {
			_ = s.file.Close() // nothing in it is wanted
		}
	}
	o.ended = true
	o.signal()
}

// read returns what lies past the offsets, and, if that is nothing and more may
// come, a channel that is closed when it has.
func (o *output) read(r api.OutputRequest) (api.Output, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	piece := func(s *spool, offset int64) []byte {
		if offset < 0 || offset >= s.size {
			return nil
		}
		data := make([]byte, min(s.size-offset, api.OutputPiece))
		n, _ := s.file.ReadAt(data, offset) // once it is discarded, the store has it
		return data[:n]
	}
	out := api.Output{Stdout: piece(&o.stdout, r.Stdout), Stderr: piece(&o.stderr, r.Stderr), StdoutSize: o.stdout.size, StderrSize: o.stderr.size}
	if len(out.Stdout)+len(out.Stderr) > 0 || o.ended || !r.Wait {
		return out, nil
	}
	if o.grew == nil {
		o.grew = make(chan struct{})
	}
	return out, o.grew
}

func (w *Worker) serveOutput(msg *nats.Msg) {
	var r api.OutputRequest
	var out api.Output
	if json.Unmarshal(msg.Data, &r) != nil {
		return
	}
	if o := w.findOutput(r); o != nil {
		var more <-chan struct{}
		if out, more = o.read(r); more != nil {
			select {
			case <-more:
				out, _ = o.read(r)
			case <-time.After(api.OutputWait):
			}
		}
	}
	if reply, err := json.Marshal(out); err == nil {
		_ = msg.Respond(reply) // the follower asks again
	}
}

func (w *Worker) findOutput(r api.OutputRequest) *output {
	w.mu.Lock()
	defer w.mu.Unlock()
	for claim, job := range w.jobs {
		if o := job.output.Load(); claim.Job == r.ID && o != nil && o.step == r.Step && o.run.Equal(r.Run) {
			return o
		}
	}
	return nil
}
