package sweep

import (
	"testing"
	"time"

	"github.com/kraal/kraal/orchestrator/api"
)

func TestAPauseLapsesAndThenStaysBroken(t *testing.T) {
	var p Pauses
	at := func(leases float64) time.Time { return time.Unix(0, int64(leases*float64(api.BackupLease))) }
	p.Begin("a", 1, at(0))
	for _, step := range []struct {
		what string
		ok   bool
	}{
		{"it is in force", p.InForce(at(0.9))},
		{"no other epoch can renew it", !p.Renew("a", 2, at(0.9))},
		{"a late renewal holds if no sweep came", p.Renew("a", 1, at(5)) && p.InForce(at(5.9))},
		{"it lapses", !p.InForce(at(6.1))},
		{"it cannot be renewed after a sweep", !p.Renew("a", 1, at(6.2))},
	} {
		if !step.ok {
			t.Errorf("not so: %s", step.what)
		}
	}
}
