package leader

import (
	"slices"
	"testing"
	"time"

	"github.com/kraal/kraal/orchestrator/api"
)

func TestOnlyALeaseThatIsNotRenewedRunsOut(t *testing.T) {
	var l leases
	start := time.Unix(1e9, 0)
	l.renew("healthy", start)
	l.renew("dead", start)
	lost := map[string]time.Duration{}
	for elapsed := time.Second; elapsed <= time.Hour; elapsed += time.Second {
		now := start.Add(elapsed)
		if elapsed%(10*time.Second) == 0 {
			l.renew("healthy", now)
		}
		if at, _ := l.next(); at.After(now) {
			continue // the leader sleeps until then
		}
		for _, job := range l.expired(now) {
			lost[job] = elapsed
			l.drop(job)
		}
	}
	if len(lost) != 1 || lost["dead"] != api.Lease {
		t.Errorf("in an hour, these leases ran out: %v", lost)
	}
}

func TestAStallOfTheLogCostsNoLease(t *testing.T) {
	var l leases
	start := time.Unix(1e9, 0)
	l.renew("a", start)
	resumed := start.Add(time.Minute)
	l.renewAll(resumed)
	if early, late := l.expired(resumed), l.expired(resumed.Add(api.Lease)); len(early) != 0 || !slices.Equal(late, []string{"a"}) {
		t.Errorf("expired at once: %v; a lease later: %v", early, late)
	}
}
