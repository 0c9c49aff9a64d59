package sandbox

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/sandbox/internal/cgroup"
	"github.com/kraal/kraal/sandbox/internal/wire"
)

// Refusal says why a tier does not start on this machine, and what would help.
type Refusal struct {
	Tier   Tier   `json:"tier"`
	Reason string `json:"reason"`
	Fix    string `json:"fix"`
}

func tiersOf(mode string) ([]Tier, error) {
	switch tier := Tier(mode); tier {
	case "", "auto":
		return []Tier{Namespace, Landlock}, nil
	case Namespace, Landlock, None:
		return []Tier{tier}, nil
	}
	return nil, problem.New(problem.Invalid, "there is no sandbox called %q", mode).
		WithHint("choose auto, namespace, landlock or none")
}

// noTierError is the problem of a machine where every tier was refused.
type noTierError struct{ refused []Refusal }

func (e noTierError) Error() string { return e.Unwrap().Error() }

func (e noTierError) Unwrap() error {
	var reasons []string
	for _, r := range e.refused {
		reasons = append(reasons, fmt.Sprintf("%s: %s", r.Tier, r.Reason))
	}
	return problem.New(problem.Unavailable, "no sandbox starts on this machine (%s)", strings.Join(reasons, "; ")).
		WithHint("%s; or pass --sandbox=none to run scripts unconfined", e.refused[0].Fix)
}

// chooseTier settles on the first of tiers in which a shell really runs.
func (s *site) chooseTier(tiers []Tier, maxABI int) error {
	for _, s.tier = range tiers {
		s.slots = &pool{cgroup: s.cgroup(), setup: wire.Setup{
			Tier: string(s.tier), View: s.view, Tools: s.tools(), MaxABI: maxABI,
			Memory: int64(s.limits.Memory), Disk: int64(s.limits.Disk), Processes: s.limits.Processes,
		}}
		result, err := s.run(context.Background(), Command{Args: []string{"/bin/sh", "-c", ""}, Timeout: patience})
		if err == nil && result.ExitCode != 0 && result.Exceeded == nil {
			err = fmt.Errorf("a shell exits with status %d", result.ExitCode)
		}
		if err == nil {
			return nil
		}
		s.slots.close()
		s.refused = append(s.refused, Refusal{s.tier, err.Error(), fix(s.tier)})
	}
	return noTierError{s.refused}
}

// cgroup returns the one in which slots get their own, or "".
func (s *site) cgroup() string {
	if s.tier == None {
		return ""
	}
	return cgroup.Delegated()
}

// fix looks for the usual causes of a tier's refusal.
func fix(tier Tier) string {
	sysctl := func(name string) string {
		value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
		return strings.TrimSpace(string(value))
	}
	switch {
	case tier == None:
		return "check that /bin/sh runs, and that the data folder's disk allows executing files"
	case runtime.GOOS != "linux":
		return "run the worker on Linux"
	case tier == Landlock:
		return "use Linux 6.2 or later, with landlock in the kernel's lsm= list"
	case sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1" && os.Geteuid() != 0:
		return "AppArmor restricts user namespaces: install kraal in /usr/local/bin, copy deploy/apparmor/kraal " +
			"to /etc/apparmor.d, and run: sudo apparmor_parser -r /etc/apparmor.d/kraal"
	case sysctl("user.max_user_namespaces") == "0":
		return "allow user namespaces: sudo sysctl user.max_user_namespaces=15000"
	case sysctl("kernel.unprivileged_userns_clone") == "0" && os.Geteuid() != 0:
		return "allow user namespaces: sudo sysctl kernel.unprivileged_userns_clone=1"
	}
	return "use Linux 5.14 or later, and let the worker make user namespaces and mount /proc, " +
		"which Docker's defaults and systemd's RestrictNamespaces forbid"
}
