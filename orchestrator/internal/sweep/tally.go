package sweep

import (
	"slices"
	"sync"
)

// maxTallied is how many requests a Tally remembers. Resends come within seconds.
const maxTallied = 64

// Tally counts what recent requests have erased or freed. A request that is sent
// again finds its work done, and would otherwise report none. The zero Tally is ready.
type Tally struct {
	mu     sync.Mutex
	recent []tallied // oldest first
}

type tallied struct {
	request string
	count   int64
}

// Add does work, one call at a time, and returns its count together with that of
// earlier calls for the same request. Work that fails counts as far as it came.
func (t *Tally) Add(request string, work func() (int64, error)) (int64, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	count, err := work()
	if i := slices.IndexFunc(t.recent, func(old tallied) bool { return old.request == request }); i >= 0 {
		t.recent[i].count += count
		return t.recent[i].count, err
	}
	if request != "" && count > 0 {
		t.recent = append(t.recent[max(0, len(t.recent)+1-maxTallied):], tallied{request, count})
	}
	return count, err
}
