package load

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/workspace"
)

const (
	// A shared pack stays within one chunk of the store, and is quick for a
	// worker to unpack for the sake of one skill.
	sharedBytes = 256 << 10
	sharedFiles = 300

	uploads   = 4   // at once
	skillPage = 50  // skills in one reply
	packSize  = 512 // more JSON than a package's packs and root add to it
)

// adder is one run of AddPath or AddFS.
type adder struct {
	Library
	Options
	report

	mu          sync.Mutex
	result      Result
	done, total int64
}

// install uploads and installs packages in groups, each with one pack and,
// unless it is a very large plugin, one command.
func (a *adder) install(ctx context.Context, fresh, known []*candidate) error {
	for _, c := range fresh {
		a.total += c.size
	}
	a.advance(0)
	work, ctx := errgroup.WithContext(ctx)
	work.SetLimit(uploads)
	for _, group := range groups(fresh) {
		work.Go(func() error {
			if err := upload(ctx, a.Store, group); err != nil {
				return err
			}
			for _, command := range a.commands(group) {
				if err := a.Install(ctx, command); err != nil {
					return err
				}
			}
			for _, c := range group {
				a.advance(c.size)
			}
			return a.record(ctx, group)
		})
	}
	for group := range slices.Chunk(known, library.MaxInstallPackages) {
		work.Go(func() error {
			if err := a.Install(ctx, a.command(references(group))); err != nil {
				return err
			}
			return a.record(ctx, slices.DeleteFunc(group, func(c *candidate) bool { return slices.Contains(a.result.Unchanged, c.Name) }))
		})
	}
	return work.Wait()
}

func (a *adder) advance(bytes int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.done += bytes; a.Progress != nil {
		a.Progress(a.done, a.total)
	}
}

func encodedSize(v any) int {
	encoded, _ := json.Marshal(v) // the library's types always encode
	return len(encoded)
}

// groups puts small lone skills together, and leaves every other package alone.
func groups(packages []*candidate) (all [][]*candidate) {
	var (
		shared         []*candidate
		bytes          int64
		files, encoded int
	)
	for _, c := range packages {
		if !c.held || c.Plugin {
			all = append(all, []*candidate{c})
			continue
		}
		size := encodedSize(c.Package) + packSize
		full := bytes+c.size > sharedBytes || files+c.count > sharedFiles || encoded+size > library.MaxInstall
		if len(shared) > 0 && full || len(shared) == library.MaxInstallPackages {
			all, shared, bytes, files, encoded = append(all, shared), nil, 0, 0, 0
		}
		shared, bytes, files, encoded = append(shared, c), bytes+c.size, files+c.count, encoded+size
	}
	if len(shared) > 0 {
		all = append(all, shared)
	}
	return all
}

// upload stores a group as one pack, and tells each package where it is.
func upload(ctx context.Context, store events.Store, group []*candidate) error {
	builder := group[0].builder // which notices a file that has changed since its digest
	if group[0].held {
		builder = workspace.NewBuilder()
	}
	for i, c := range group {
		if c.Root = "."; len(group) > 1 {
			c.Root = strconv.Itoa(i)
		}
		if c.held {
			if err := builder.AddFS(c.files(), c.Root, nil); err != nil {
				return err
			}
		}
	}
	pack, err := builder.Upload(ctx, store)
	if err != nil {
		return err
	}
	for _, c := range group {
		c.Pack = pack
		if template := c.dir.at(templateDir); c.Workflow != nil && template != nil {
			builder, _, err := collect(nodeFS{root: template})
			if err != nil {
				return err
			}
			if c.Workflow.Pack, err = builder.Upload(ctx, store); err != nil {
				return err
			}
		}
	}
	return nil
}

// commands returns the Installs of an uploaded group: one, or for a plugin too
// large for that, several with some of its skills each.
func (a *adder) commands(group []*candidate) (commands []library.Install) {
	var packages []library.Package
	for _, c := range group {
		packages = append(packages, c.Package)
	}
	if len(group) > 1 || encodedSize(packages) <= library.MaxInstall {
		return []library.Install{a.command(packages)}
	}
	whole := packages[0]
	rest := whole
	rest.Skills = nil
	room := library.MaxInstall - encodedSize(rest) - packSize
	// Tools name skills, so they wait for the last part.
	head := library.Package{Name: whole.Name, Source: whole.Source, Digest: whole.Digest, Plugin: true, Pack: whole.Pack, Root: whole.Root}
	for start := 0; start < len(whole.Skills); {
		end, size := start+1, encodedSize(whole.Skills[start])
		for ; end < len(whole.Skills); end++ {
			if size += encodedSize(whole.Skills[end]) + 1; size > room {
				break
			}
		}
		part, more := rest, end < len(whole.Skills)
		if more {
			part = head
		}
		part.Skills = whole.Skills[start:end]
		command := a.command([]library.Package{part})
		command.Offset, command.More = start, more
		commands, start = append(commands, command), end
	}
	return commands
}

// record adds an installed group to the result.
func (a *adder) record(ctx context.Context, group []*candidate) error {
	listed := map[string]library.SkillInfo{}
	query := library.ListSkills{Viewer: library.Viewer{Agent: a.Agent}, All: true, Limit: skillPage}
	for _, c := range group {
		query.Packages = append(query.Packages, c.Name)
	}
	for more := a.Skills != nil && len(group) > 0; more; query.Offset += skillPage {
		page, err := a.Skills(ctx, query)
		if err != nil {
			return err
		}
		for _, info := range page {
			listed[info.Name] = info
		}
		more = len(page) == skillPage
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	for _, c := range group {
		plugin := ""
		if c.Plugin {
			plugin, a.result.Plugins = c.Name, append(a.result.Plugins, c.Name)
		}
		for _, k := range c.Skills {
			info := listed[k.Name]
			if info.Digest != c.Digest {
				info = library.SkillInfo{Name: k.Name, Description: k.Description, Plugin: plugin, Digest: c.Digest}
				if a.Skills != nil {
					info.Reason = "another version is pinned"
				}
			}
			a.result.Added = append(a.result.Added, info)
		}
	}
	return nil
}
