package slot

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestWhenFoldersAreWalked(t *testing.T) {
	for _, c := range []struct {
		name string
		free []int64 // at each look; only the last calls for a walk
		rest time.Duration
	}{
		{"the disk has given out what was left", []int64{1000, 950, 900, 899}, 0},
		{"another frees as much as the run takes", []int64{940, 1000, 5000, 4950}, 0},
		{"the disk shows nothing for long", []int64{1000, 1000, 1000}, leisure * time.Second * 2 / 5},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := diskWatch{free: 1000}
			w.walked(time.Now().Add(-time.Second), 100)
			for i, free := range c.free {
				time.Sleep(c.rest)
				if got := w.mustWalk(free); got != (i == len(c.free)-1) {
					t.Errorf("%s: at look %d, mustWalk is %t", c.name, i+1, got)
				}
			}
		})
	}
}
