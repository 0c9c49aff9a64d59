package console

import (
	"cmp"
	"fmt"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/front"
)

const (
	// window is how much of a step's output one page holds, so that the length
	// of the whole costs a browser nothing.
	window = 64 << 10
	// pastTheEnd is an offset that asks for a stream's size and none of its bytes.
	pastTheEnd = 1 << 50
)

// outlet is one of a step's two streams.
type outlet struct {
	v    *visit
	Step int
	Name string
}

func (v *visit) outlet() (outlet, error) {
	step, err := v.number("step")
	s := outlet{v, int(step), "stdout"}
	if v.word("stream") == "stderr" {
		s.Name = "stderr"
	}
	return s, err
}

// read returns a piece from an offset, and the stream's size.
func (s outlet) read(offset int64) ([]byte, int64, error) {
	request := api.OutputRequest{ID: s.v.id(), Step: s.Step, Stdout: offset, Stderr: pastTheEnd}
	if s.Name == "stderr" {
		request.Stdout, request.Stderr = pastTheEnd, offset
	}
	out, err := call(s.v, api.ReadOutput, request)
	if s.Name == "stderr" {
		return out.Stderr, out.StderrSize, err
	}
	return out.Stdout, out.StdoutSize, err
}

type outputPage struct {
	outlet
	Text           string
	From, To, Size int64
	Earlier        int64
	Tail           bool // it moves on as the stream grows
}

func (v *visit) output() error {
	return v.jobTab("output", true, func(api.Job) (any, error) {
		s, err := v.outlet()
		from, fromErr := v.number("from")
		if err := cmp.Or(err, fromErr); err != nil {
			return nil, err
		}
		p := outputPage{outlet: s, From: from, Tail: v.word("from") == ""}
		if p.Tail {
			_, p.Size, err = s.read(pastTheEnd)
			p.From = max(0, p.Size-window)
		}
		data, size, readErr := s.read(p.From)
		p.Text, p.Size = string(data[:min(len(data), window)]), size
		p.To, p.Earlier = p.From+int64(len(p.Text)), max(0, p.From-window)
		return p, cmp.Or(err, readErr)
	})
}

// wholeOutput sends as much as the stream held when it was asked for.
func (v *visit) wholeOutput() error {
	s, err := v.outlet()
	if err != nil {
		return err
	}
	piece, size, err := s.read(0)
	if err != nil {
		return err
	}
	front.Attach(v.w, fmt.Sprintf("%s-step%d-%s.txt", api.ShortID(v.id()), s.Step, s.Name), "text/plain")
	for sent := int64(0); ; {
		if _, err := v.w.Write(piece); err != nil {
			return nil //nolint:nilerr // the browser has gone
		} else if sent += int64(len(piece)); sent >= size {
			return nil
		}
		if piece, _, err = s.read(sent); err != nil || len(piece) == 0 {
			front.Abort()
		}
	}
}
