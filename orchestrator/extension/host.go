package extension

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kraal/kraal/internal/problem"
)

// Host runs the extensions of one process. Start them all from one goroutine;
// after that it is safe for concurrent use.
type Host struct {
	logger   *slog.Logger
	hosted   map[string]*hosted
	life     context.Context
	end      context.CancelFunc
	services sync.WaitGroup
	mu       sync.Mutex // guards each trouble
}

type hosted struct {
	Extension
	active   bool
	adapters []any
	trouble  error
}

// NewHost returns a host that has started none of its extensions yet.
func NewHost(logger *slog.Logger, extensions ...Extension) (*Host, error) {
	h := &Host{logger: logger, hosted: map[string]*hosted{}}
	for _, e := range extensions {
		id := e.ID()
		if id == "" || strings.Trim(id, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" || h.hosted[id] != nil {
			return nil, problem.New(problem.Invalid, "the extension id %q is malformed or used twice", id).WithHint("use lower-case letters, digits and hyphens")
		}
		h.hosted[id] = &hosted{Extension: e}
	}
	h.life, h.end = context.WithCancel(context.Background())
	return h, nil
}

// IDs lists the extensions, started or not, in order.
func (h *Host) IDs() []string { return slices.Sorted(maps.Keys(h.hosted)) }

// Info describes the extension with this id.
func (h *Host) Info(id string) (Info, error) {
	if h.hosted[id] == nil {
		return Info{}, problem.New(problem.NotFound, "this build has no extension %.64q", id).WithHint("it has %v", h.IDs())
	}
	return Describe(h.hosted[id].Extension), nil
}

// Start starts one of IDs with the settings that read returns. If it fails,
// Status says why.
func (h *Host) Start(ctx context.Context, id string, read func() (Settings, error)) {
	ctx, cancel := context.WithTimeout(ctx, StartTimeout)
	defer cancel()
	e := h.hosted[id]
	var parts Parts
	e.trouble = guard(func() error {
		settings, err := read()
		if err == nil {
			settings, err = Describe(e.Extension).complete(id, settings)
		}
		if err == nil {
			parts, err = e.Start(ctx, Env{settings, h.logger.With("extension", id)})
		}
		return err
	})
	if e.trouble != nil {
		h.logger.Error("an extension failed to start", "extension", id, "error", e.trouble)
		return
	}
	e.active, e.adapters = true, parts.Adapters
	for _, service := range parts.Services {
		h.Supervise(id, service)
	}
}

// Status reports whether an extension has started, and why it has not, or else
// why one of its services is waiting to run again.
func (h *Host) Status(id string) (active bool, trouble error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.hosted[id].active, h.hosted[id].trouble
}

// Adapter is an adapter, and the id of the extension that offers it.
type Adapter[Contract any] struct {
	Extension string
	Value     Contract
}

// Adapters returns the active extensions' adapters that implement a contract.
func Adapters[Contract any](h *Host) (found []Adapter[Contract]) {
	for _, id := range h.IDs() {
		for _, adapter := range h.hosted[id].adapters {
			if value, ok := adapter.(Contract); ok {
				found = append(found, Adapter[Contract]{id, value})
			}
		}
	}
	return found
}

const firstPause, longestPause = 100 * time.Millisecond, time.Minute

// Supervise runs a service on behalf of an extension, as Service describes.
func (h *Host) Supervise(id string, service Service) {
	note := func(trouble error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.hosted[id].trouble = trouble
	}
	h.services.Go(func() {
		for pause := firstPause; ; pause = min(2*pause, longestPause) {
			began := time.Now()
			err := guard(func() error { return service(h.life) })
			if err == nil || h.life.Err() != nil {
				return
			}
			if time.Since(began) > longestPause {
				pause = firstPause
			}
			h.logger.Warn("an extension's service failed", "extension", id, "error", err, "again_in", pause)
			note(err)
			select {
			case <-h.life.Done():
				return
			case <-time.After(pause):
				note(nil)
			}
		}
	})
}

// Close ends the services and waits for them.
func (h *Host) Close() error {
	h.end()
	h.services.Wait()
	return nil
}

// guard turns a panic into an error.
func guard(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it panicked: %v", cause)
		}
	}()
	return run()
}
