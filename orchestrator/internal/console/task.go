package console

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/audit"
)

const (
	// patience is how long a page waits for its task before it shows progress instead.
	patience = 20 * time.Millisecond
	// abandoned is how long a task goes on with no page asking after it. A hidden
	// tab's timers may fire only once a minute.
	abandoned = 75 * time.Second
	quick     = 200 * time.Millisecond
	maxTasks  = 8
)

// tasks are the readings of the log that may take as long as the log is.
type tasks struct {
	mu      sync.Mutex
	running map[string]*task // by session and page
}

type task struct {
	stop    func()
	idle    *time.Timer
	percent atomic.Int64
	done    chan struct{}
	result  any
	err     error
	took    time.Duration
}

type reading func(context.Context, *orchestrator.Client, audit.Progress) (any, error)

// outcome is how a task stands.
type outcome struct {
	Pending bool
	Percent int64
	Result  any
	Quick   bool // enough to be repeated unasked
}

// await returns how the page's task stands, having started it if need be. A result
// is given once, so that loading the page again reads the log again.
func (v *visit) await(read reading) (outcome, error) {
	key := v.session + v.r.URL.RequestURI()
	t, err := v.task(key, read)
	if err != nil {
		return outcome{}, err
	}
	select {
	case <-t.done:
		t.idle.Stop()
		v.tasks.drop(key, t)
		return outcome{Result: t.result, Quick: t.took < quick}, t.err
	case <-time.After(patience):
		t.idle.Reset(abandoned)
		return outcome{Pending: true, Percent: t.percent.Load()}, nil
	}
}

func (v *visit) task(key string, read reading) (*task, error) {
	all := &v.tasks
	all.mu.Lock()
	defer all.mu.Unlock()
	if t := all.running[key]; t != nil {
		return t, nil
	} else if len(all.running) >= maxTasks {
		return nil, problem.New(problem.Limit, "the console is reading the log for %d other pages", maxTasks).WithHint("try again shortly, or use `kraal audit`")
	}
	client, release, err := v.Auditor(v.ctx())
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(v.ctx()))
	t := &task{stop: stop, done: make(chan struct{})}
	t.idle = time.AfterFunc(abandoned, func() { all.drop(key, t) })
	all.running[key] = t
	go func() {
		defer close(t.done)
		defer release()
		defer func(began time.Time) { t.took = time.Since(began) }(time.Now())
		t.result, t.err = read(ctx, client, func(_ string, done, total uint64) { t.percent.Store(int64(100 * done / max(total, 1))) })
	}()
	return t, nil
}

func (all *tasks) drop(key string, t *task) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if t.stop(); all.running[key] == t {
		delete(all.running, key)
	}
}
