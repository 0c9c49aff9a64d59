package library

import (
	"slices"
	"strings"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/hostrule"
	"github.com/kraal/kraal/internal/problem"
)

const maxAccess = 256 // hosts and secrets together, for one skill and agent

// Access is what a skill's scripts may reach beyond the sandbox. Both lists
// are sorted.
type Access struct {
	Hosts   []string `json:"hosts,omitempty"`   // as hostrule writes them
	Secrets []string `json:"secrets,omitempty"` // names only
}

func (a Access) size() int { return len(a.Hosts) + len(a.Secrets) }

func (a Access) with(b Access) Access {
	return Access{union(a.Hosts, b.Hosts), union(a.Secrets, b.Secrets)}
}

func (a Access) without(b Access) Access {
	return Access{minus(a.Hosts, b.Hosts), minus(a.Secrets, b.Secrets)}
}

func (a Access) within(b Access) Access { return a.without(a.without(b)) }

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func minus(a, b []string) (rest []string) {
	for _, item := range a {
		if !slices.Contains(b, item) {
			rest = append(rest, item)
		}
	}
	return rest
}

// canonical checks a, and writes each host in one way.
func (a Access) canonical() (Access, error) {
	if a.size() > maxAccess {
		return Access{}, tooMuchAccess()
	}
	hosts := make([]string, len(a.Hosts))
	for i, host := range a.Hosts {
		rule, err := hostrule.Parse(host)
		if err != nil {
			return Access{}, err
		}
		hosts[i] = rule.String()
	}
	for _, name := range a.Secrets {
		if err := ValidateSecret(name); err != nil {
			return Access{}, err
		}
	}
	return Access{hosts, a.Secrets}.with(Access{}), nil
}

func tooMuchAccess() error {
	return problem.New(problem.TooLarge, "a skill may be granted %d hosts and secrets at most", maxAccess).
		WithHint("one *.domain covers all of its hosts")
}

// ValidateSecret checks a secret's name, which scripts see as an environment
// variable. The error does not repeat it, in case it is a value.
func ValidateSecret(name string) error {
	if name == "" || len(name) > maxName || name[0] >= '0' && name[0] <= '9' ||
		strings.ContainsFunc(name, func(r rune) bool { return !isAlphanumeric(r) && r != '_' }) {
		return invalid("a secret's name may hold only letters, digits and _, and cannot start with a digit").
			WithHint("give the name alone, as in API_TOKEN")
	}
	return nil
}

// Grant opens hosts and secrets to a skill's scripts, for everyone or one
// agent. It covers the versions that come from the same source as the one in
// use, so a package that replaces this one starts with nothing.
type Grant struct {
	Agent string `json:"agent,omitempty"`
	Name  string `json:"name"`
	Access
}

// Decide implements Command.
func (c Grant) Decide(s *State, _ time.Time) ([]events.Payload, error) {
	f, err := s.findSkill(c.Agent, c.Name)
	if err != nil {
		return nil, err
	}
	asked, err := c.canonical()
	if err != nil {
		return nil, err
	}
	if asked.size() == 0 {
		return nil, invalid("there is nothing to grant").WithHint("add --host or --secret")
	}
	held := f.granted(func(g *SkillGranted) bool { return g.Agent == c.Agent && g.Source == f.release.Source })
	switch fresh := asked.without(held); {
	case fresh.size() == 0:
		return nil, nil
	case fresh.size()+held.size() > maxAccess:
		return nil, tooMuchAccess()
	default:
		return []events.Payload{&SkillGranted{f.entry.Owner, f.skill.Name, f.release.Source, c.Agent, fresh}}, nil
	}
}

// Revoke takes back what one agent was granted, or with no agent, takes it
// from all of them. With no hosts or secrets named, it takes back everything.
type Revoke Grant

// Decide implements Command.
func (c Revoke) Decide(s *State, _ time.Time) ([]events.Payload, error) {
	f, err := s.findKnownSkill(c.Agent, c.Name)
	if err != nil {
		return nil, err
	}
	asked, err := c.canonical()
	if err != nil {
		return nil, err
	}
	taken := f.granted(func(g *SkillGranted) bool { return c.Agent == "" || g.Agent == c.Agent })
	shared := f.granted(func(g *SkillGranted) bool { return c.Agent != "" && g.Agent == "" && g.Source == f.release.Source })
	if asked.size() > 0 {
		taken, shared = asked.within(taken), asked.within(shared)
	}
	switch {
	case taken.size() > 0:
		if asked.size() == 0 {
			taken = Access{} // everything, however much that is
		}
		return []events.Payload{&SkillRevoked{f.entry.Owner, f.skill.Name, c.Agent, taken}}, nil
	case shared.size() > 0:
		return nil, problem.New(problem.Conflict, "%s: granted to everyone, not to agent %s alone",
			choices(slices.Concat(shared.Hosts, shared.Secrets)), c.Agent).
			WithHint("revoke it without --agent, then grant it to the agents that need it")
	}
	return nil, nil
}

// granted sums the grants on f's skill that keep accepts.
func (f found) granted(keep func(*SkillGranted) bool) Access {
	var sum Access
	for i := range f.entry.Grants {
		if g := &f.entry.Grants[i]; g.Skill == f.skill.Name && keep(g) {
			sum = sum.with(g.Access)
		}
	}
	return sum
}

func (s *State) grant(data *SkillGranted) bool {
	e := s.Packages[data.Owner][packageOf(data.Skill)]
	if e != nil {
		e.Grants = append(e.Grants, *data)
	}
	return e != nil
}

func (s *State) revoke(data *SkillRevoked) bool {
	e := s.Packages[data.Owner][packageOf(data.Skill)]
	if e == nil {
		return false
	}
	var kept []SkillGranted
	for _, g := range e.Grants {
		if g.Skill == data.Skill && (data.Agent == "" || g.Agent == data.Agent) {
			if g.Access = g.without(data.Access); g.size() == 0 || data.size() == 0 {
				continue
			}
		}
		kept = append(kept, g)
	}
	e.Grants = kept
	return true
}

// Granted is what the scripts of one version of a skill may reach when a job
// of this agent runs them. A version that is not installed, such as a draft,
// has nothing; but a draft may have the bytes of an installed one, so do not ask.
func (s *State) Granted(agent, name, digest string) Access {
	f, err := s.findPinned(agent, name, digest)
	if err != nil {
		return Access{}
	}
	return f.access(agent)
}

func (f found) access(agent string) Access {
	return f.granted(func(g *SkillGranted) bool { return g.Source == f.release.Source && (g.Agent == "" || g.Agent == agent) })
}
