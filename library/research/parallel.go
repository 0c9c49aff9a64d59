package research

import (
	"iter"
	"runtime"
	"slices"
	"sync"
)

// inOrder yields the result of work on each item, in order. It works on a few
// items at once, so that parsing uses several cores but holds few documents.
func inOrder[T, R any](items []T, work func(T) (R, error)) iter.Seq2[R, error] {
	type outcome struct {
		result R
		err    error
	}
	return func(yield func(R, error) bool) {
		var running sync.WaitGroup
		defer running.Wait()
		var started []chan outcome
		for len(items)+len(started) > 0 {
			if len(items) > 0 && len(started) < min(2*runtime.GOMAXPROCS(0), 8) {
				item, done := items[0], make(chan outcome, 1)
				items, started = items[1:], append(started, done)
				running.Go(func() {
					result, err := work(item)
					done <- outcome{result, err}
				})
				continue
			}
			next := <-started[0]
			if started = slices.Delete(started, 0, 1); !yield(next.result, next.err) {
				return
			}
		}
	}
}
