package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/kraal/kraal/orchestrator/audit"
)

// progress returns what shows on stderr how a long task goes, and what clears
// that away. A task that ends within a second shows nothing.
func (a *app) progress() (show audit.Progress, done func()) {
	pause, start, end := 5*time.Second, "", "\n"
	terminal := isTerminal(os.Stderr)
	if terminal {
		pause, start, end = 200*time.Millisecond, "\r", "      "
	}
	next, shown := time.Now().Add(time.Second), false
	show = func(task string, done, total uint64) {
		if now := time.Now(); now.After(next) {
			next, shown = now.Add(pause), true
			_, _ = fmt.Fprintf(a.stderr, "%s%s: %d%%%s", start, task, 100*done/max(total, 1), end)
		}
	}
	return show, func() {
		if shown && terminal {
			_, _ = fmt.Fprintf(a.stderr, "\r%30s\r", "")
		}
	}
}

// progressBar redraws a line of stderr, for work that is large enough to wait for.
func (a *app) progressBar(done, total int64) {
	const width, large = 30, 2 << 20
	if total < large {
		return
	}
	bar := strings.Repeat("#", int(width*min(done, total)/total))
	_, _ = fmt.Fprintf(a.stderr, "\r[%-*s] %.1f of %.1f MB", width, bar, float64(done)/1e6, float64(total)/1e6)
	if done >= total {
		a.note("")
	}
}
