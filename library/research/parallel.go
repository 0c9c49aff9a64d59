package research

import (
	"iter"
	"runtime"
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
		// The workers last, since a parser grows the stack of each new goroutine.
		ahead := min(2*runtime.GOMAXPROCS(0), 8)
		tasks := make(chan func(), ahead)
		var workers sync.WaitGroup
		defer workers.Wait()
		defer close(tasks)
		done := make([]chan outcome, ahead) // item i has place i%ahead
		for place := range done {
			done[place] = make(chan outcome, 1)
			workers.Go(func() {
				for task := range tasks {
					task()
				}
			})
		}
		for i := range len(items) + ahead {
			if i >= ahead {
				if next := <-done[i%ahead]; !yield(next.result, next.err) {
					return
				}
			}
			if i < len(items) {
				tasks <- func() {
					result, err := work(items[i])
					done[i%ahead] <- outcome{result, err}
				}
			}
		}
	}
}
