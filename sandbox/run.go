package sandbox

import (
	"cmp"
	"context"
	"errors"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/sandbox/internal/wire"
)

func (s *site) run(ctx context.Context, c Command) (Result, error) {
	limits := s.limits
	limits.Time = cmp.Or(userfile.Duration(c.Timeout), limits.Time)
	request, err := s.request(c, time.Duration(limits.Time))
	if err != nil {
		return Result{}, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	streams, err := openStreams(c, int64(limits.Output), s.foreign, stop)
	if err != nil {
		return Result{}, err
	}
	report, err := s.slots.run(ctx, request, streams, c.Proxy)
	streams.finish()

	result := Result{ExitCode: report.ExitCode, Receipt: Receipt{
		Tier: s.tier, Interpreter: request.Path, Limits: s.bounds(limits),
	}}
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errTooMuchOutput):
		report.Exceeded = cmp.Or(report.Exceeded, wire.Output)
	case cause != nil:
		return result, cause
	case err != nil:
		return result, err
	case report.Failure != "":
		return result, startFailure(request, report)
	}
	if report.Exceeded != "" {
		result.exceeded(report.Exceeded, c.Timeout != 0)
	}
	return result, nil
}

func (s *site) request(c Command, timeout time.Duration) (wire.Request, error) {
	if len(c.Args) == 0 {
		return wire.Request{}, problem.New(problem.Invalid, "the command is empty")
	}
	if slices.ContainsFunc(slices.Concat(c.Args, c.Env), func(text string) bool { return strings.Contains(text, "\x00") }) {
		return wire.Request{}, problem.New(problem.Invalid, "an argument or variable holds a NUL byte").
			WithHint("pass such data in a file or on stdin")
	}
	if c.Layout.private == "" {
		c.Layout = s.layout()
	}
	r := wire.Request{
		Path: c.Args[0], Args: c.Args, Dir: cmp.Or(c.Dir, c.Layout.Home),
		Private: c.Layout.private, Timeout: timeout, Proxy: c.Proxy != nil,
		Env: slices.Concat([]string{
			"PATH=" + s.toolsInside() + ":" + strings.Join(s.path, ":"),
			"HOME=" + c.Layout.Home, "TMPDIR=" + c.Layout.Tmp, "LANG=C.UTF-8", "USER=kraal",
		}, s.env, c.Env),
	}
	for _, f := range c.Folders {
		if !filepath.IsAbs(f.Host) || !filepath.IsAbs(f.At) || f.At != filepath.Clean(f.At) || f.At == "/" {
			return r, problem.New(problem.Invalid, "cannot show the folder %q at %q: both must be absolute paths", f.Host, f.At)
		}
		if host, err := filepath.EvalSymlinks(f.Host); err != nil {
			return r, err
		} else if s.view.HidesWithin(host) {
			return r, problem.New(problem.Forbidden, "a script may not be given %s, which holds the data folder", f.Host)
		}
		r.Folders = append(r.Folders, wire.Folder(f))
	}
	var err error
	if !strings.Contains(r.Path, "/") {
		r.Path, err = s.lookPath(r.Path)
	}
	return r, err
}

// run has a slot serve one request. It keeps the slot only if all went well.
func (p *pool) run(ctx context.Context, request wire.Request, streams *streams, proxy func(net.Conn)) (wire.Report, error) {
	s, err := p.submit(request, streams.theirs())
	streams.closeTheirs()
	if err != nil {
		return wire.Report{}, err
	}
	undisturbed := context.AfterFunc(ctx, s.interrupt)
	report, err := s.await(proxy)
	switch keep := undisturbed(); {
	case err != nil:
		if err = s.failure(err); s.killedFor != "" {
			return wire.Report{ExitCode: 128 + int(syscall.SIGKILL), Exceeded: s.killedFor}, nil
		}
		return report, err
	case keep:
		p.put(s)
	default:
		s.end()
	}
	return report, nil
}

// maxConnections is how many connections of one run the proxy serves at once.
// It keeps a script from using up the worker's descriptors.
const maxConnections = 256

// await serves the run's connections to the proxy until its last report.
func (s *process) await(proxy func(net.Conn)) (wire.Report, error) {
	var calls sync.WaitGroup
	defer calls.Wait()
	running, end := context.WithCancel(context.Background())
	defer end()
	open := make(chan struct{}, maxConnections)
	for {
		var report wire.Report
		fds, err := s.Receive(&report)
		if err != nil || report.Done {
			return report, err
		}
		if len(fds) != 1 || len(open) == cap(open) {
			wire.Close(fds...)
			continue
		}
		conn, err := wire.Socket(fds[0])
		if err != nil {
			continue
		}
		open <- struct{}{}
		calls.Go(func() {
			defer func() { <-open }()
			defer conn.Close()
			defer context.AfterFunc(running, func() { _ = conn.Close() })()
			proxy(conn)
		})
	}
}

func startFailure(r wire.Request, report wire.Report) error {
	failed := func(code problem.Code) *problem.Error {
		return problem.New(code, "cannot start %s in %s: %s", r.Path, r.Dir, report.Failure)
	}
	switch report.Errno {
	case 0:
		return problem.New(problem.Unavailable, "cannot set up the sandbox: %s", report.Failure).
			WithHint("run kraal doctor")
	case syscall.ENOENT:
		return failed(problem.NotFound).WithHint("check that the folder, the program and the interpreter on its #! line exist in the sandbox")
	case syscall.E2BIG:
		return failed(problem.TooLarge).WithHint("pass long text in a file or on stdin")
	}
	return failed(problem.Failed).WithHint("check that it is an executable for this machine, or begins with a #! line")
}
