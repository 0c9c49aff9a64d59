package worker

import "sync"

// crew runs each piece of work at once, on as few goroutines as that takes. One
// for each would spend longer on growing its stack than a short job does in all.
//
// While work waits there is always one spare goroutine on its way. If the others
// block, it takes the next piece and calls another spare; if they do not, they
// get through the work before it starts.
type crew struct {
	mu      sync.Mutex
	waiting []func()
	spare   bool
}

func (c *crew) add(work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = append(c.waiting, work)
	c.callSpare()
}

func (c *crew) callSpare() {
	if len(c.waiting) > 0 && !c.spare {
		c.spare = true
		go c.work()
	}
}

func (c *crew) work() {
	c.mu.Lock()
	for c.spare = false; len(c.waiting) > 0; c.mu.Lock() {
		next := c.waiting[0]
		c.waiting[0], c.waiting = nil, c.waiting[1:]
		c.callSpare()
		c.mu.Unlock()
		next()
	}
	c.mu.Unlock()
}
