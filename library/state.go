package library

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
)

// Command is a request to change the library. Commands are JSON-tagged structs
// that double as the API's requests.
type Command interface {
	// Decide returns the events that carry out the command: none if nothing
	// would change. Together they fit one frame. It does not change s.
	Decide(s *State, now time.Time) ([]events.Payload, error)
}

// State is the projection of the library's events. Any number of goroutines
// may query it and decide on it while none applies an event. What a query
// returns stays valid afterwards, and must not be changed.
//
// It round-trips through encoding/json.
type State struct {
	stored

	holders map[string][]*entry // by bare name, the packages that ever had such a skill
	definer map[string][]*entry // by agent, the packages that ever had a role for it
	lessons map[string]*Lesson  // by id
	taught  map[SkillSwitch][]*Lesson
	shelves func() map[string][]*entry // by owner, sorted by name; made on first use
	finder  func() *finder             // updates indexed on first use
	indexed *finder
}

// stored is the part of a State that the rest is derived from.
type stored struct {
	Packages map[string]map[string]*entry `json:"packages"` // by owner, then name
	Staged   map[string]staging           `json:"staged"`
	Blocked  map[string]bool              `json:"blocked"`  // by "name@digest"
	Settings map[string]*settings         `json:"settings"` // by agent
	History  []*Lesson                    `json:"lessons"`
}

// entry is a package's whole history. It outlives the package's removal.
type entry struct {
	Owner    string            `json:"owner,omitempty"`
	Name     string            `json:"name"`
	Releases []*release        `json:"releases"`       // the newest last; never empty
	Pins     map[string]string `json:"pins,omitempty"` // digests, by agent
	Grants   []SkillGranted    `json:"grants,omitempty"`
	Removed  bool              `json:"removed,omitempty"`
}

// release is an installed version.
type release struct {
	Package
	Added time.Time `json:"added"`
	Actor string    `json:"actor"`
}

// settings is what operators have set for one agent, or for everyone.
type settings struct {
	Skills  switches `json:"skills,omitempty"`
	Plugins switches `json:"plugins,omitempty"`
	Profile
}

func (e *entry) newest() *release { return e.Releases[len(e.Releases)-1] }

func (e *entry) release(digest string) *release {
	for _, r := range slices.Backward(e.Releases) {
		if r.Digest == digest {
			return r
		}
	}
	return nil
}

// current is the version that agent uses: its pin, else everyone's, else the newest.
func (e *entry) current(agent string) *release {
	if digest := cmp.Or(e.Pins[agent], e.Pins[""]); digest != "" {
		return e.release(digest)
	}
	return e.newest()
}

// NewState returns an empty library.
func NewState() *State {
	s := &State{stored: stored{
		Packages: map[string]map[string]*entry{},
		Staged:   map[string]staging{},
		Blocked:  map[string]bool{},
		Settings: map[string]*settings{},
	}}
	s.derive()
	return s
}

// UnmarshalJSON restores a snapshot.
func (s *State) UnmarshalJSON(data []byte) error {
	s.stored = NewState().stored
	if err := json.Unmarshal(data, &s.stored); err != nil {
		return fmt.Errorf("reading the library's snapshot: %w", err)
	}
	s.derive()
	return nil
}

func (s *State) derive() {
	s.indexed = newFinder()
	s.holders, s.definer = map[string][]*entry{}, map[string][]*entry{}
	s.lessons, s.taught = map[string]*Lesson{}, map[SkillSwitch][]*Lesson{}
	for _, owned := range s.Packages {
		for _, e := range owned {
			for _, r := range e.Releases {
				s.indexRelease(e, r)
			}
		}
	}
	for _, lesson := range s.History {
		s.indexLesson(lesson)
	}
	s.packagesChanged()
}

func (s *State) indexRelease(e *entry, r *release) {
	add := func(index map[string][]*entry, key string) {
		if at, found := slices.BinarySearchFunc(index[key], e, compareEntries); !found {
			index[key] = slices.Insert(index[key], at, e)
		}
	}
	for _, k := range r.Skills {
		add(s.holders, bare(k.Name))
	}
	for _, role := range r.Roles {
		add(s.definer, role.Agent)
	}
}

func compareEntries(a, b *entry) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Owner, b.Owner))
}

// packagesChanged drops what is too costly to keep up to date event by event.
func (s *State) packagesChanged() {
	s.shelves = sync.OnceValue(func() map[string][]*entry {
		shelves := map[string][]*entry{}
		for owner, owned := range s.Packages {
			shelves[owner] = slices.SortedFunc(maps.Values(owned), compareEntries)
		}
		return shelves
	})
	s.finder = sync.OnceValue(func() *finder { return s.indexed.update(s) })
}

// settingsOf is for reading: an agent with no settings has the zero ones.
func (s *State) settingsOf(agent string) settings {
	if set := s.Settings[agent]; set != nil {
		return *set
	}
	return settings{}
}

func (s *State) editSettings(agent string) *settings {
	if s.Settings[agent] == nil {
		s.Settings[agent] = &settings{}
	}
	return s.Settings[agent]
}

// Apply projects one event of the library family. It fails only for an event
// that no Decide on this history could have made.
func (s *State) Apply(event events.Event) error {
	fits := true
	switch data := event.Data.(type) {
	case *PackageStaged:
		fits = s.stage(data, event.Time)
	case *PackageInstalled:
		fits = s.install(data, event)
	case *PackageRemoved:
		fits = s.remove(data)
	case *SkillEnabled:
		s.editSettings(data.Agent).Skills.set(data.Skill, true)
	case *SkillDisabled:
		s.editSettings(data.Agent).Skills.set(data.Skill, false)
	case *SkillInherited:
		delete(s.editSettings(data.Agent).Skills, data.Skill)
	case *PluginEnabled:
		s.editSettings(data.Agent).Plugins.set(data.Plugin, true)
	case *PluginDisabled:
		s.editSettings(data.Agent).Plugins.set(data.Plugin, false)
	case *PluginInherited:
		delete(s.editSettings(data.Agent).Plugins, data.Plugin)
	case *SkillPinned:
		fits = s.pin(data)
	case *SkillBlocked:
		s.Blocked[blockKey(data.Skill, data.Digest)] = true
	case *SkillUnblocked:
		delete(s.Blocked, blockKey(data.Skill, data.Digest))
	case *SkillGranted:
		fits = s.grant(data)
	case *SkillRevoked:
		fits = s.revoke(data)
	case *LessonAdded:
		s.addLesson(data, event)
	case *LessonRenewed:
		fits = s.renewLesson(data)
	case *LessonRetired:
		fits = s.retireLesson(data, event.Time)
	case *AgentChanged:
		s.editSettings(data.Agent).Profile = data.Profile
	default:
		fits = false
	}
	if !fits {
		return problem.New(problem.Damaged, "event %d (%s) does not fit the library's history", event.Seq, event.Type).
			WithHint("`kraal audit verify` checks the log")
	}
	return nil
}
