package cli

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension"
)

// choicesOf makes a choice of each item. Those without a word are never offered.
func choicesOf[T any](items []T, one func(T) choice) []choice {
	choices := make([]choice, len(items))
	for i, item := range items {
		choices[i] = one(item)
	}
	return choices
}

func bare(word string) choice { return choice{word: word} }

// onlyIf is c, or else a choice that is never offered.
func onlyIf(wanted bool, c choice) choice {
	if !wanted {
		return choice{}
	}
	return c
}

// jobIDs lists the newest jobs that have one of these statuses; "" is any.
func jobIDs(statuses ...api.Status) func(query) []choice {
	return func(q query) []choice {
		limit := 20
		if q.typed != "" { // few of them will match
			limit = 500
		}
		var jobs []api.Job
		for _, status := range statuses {
			jobs = append(jobs, ask(q, api.ListJobs, api.ListRequest{Filter: api.Filter{Agent: q.agent, Status: status}, Brief: true, Limit: limit})...)
		}
		slices.SortFunc(jobs, func(a, b api.Job) int { return cmp.Compare(b.ID, a.ID) })
		return choicesOf(jobs[:min(limit, len(jobs))], func(job api.Job) choice {
			return choice{api.ShortID(job.ID), string(job.Status) + ": " + title(job)}
		})
	}
}

func allSkills(q query) []library.SkillInfo {
	return ask(q, api.ListSkills, library.ListSkills{Viewer: library.Viewer{Agent: q.viewer()}, All: true})
}

func skillNames(q query) []choice {
	return choicesOf(allSkills(q), func(s library.SkillInfo) choice {
		if strings.HasPrefix(s.Name, q.typed) {
			return choice{s.Name, s.Description}
		}
		return choice{strings.TrimPrefix(s.Name, s.Plugin+":"), s.Description}
	})
}

func allPlugins(q query) []library.PluginInfo {
	return ask(q, api.ListPlugins, api.AgentName{Agent: q.viewer()})
}

func pluginNames(q query) []choice {
	return choicesOf(allPlugins(q), func(p library.PluginInfo) choice { return choice{p.Name, p.Description} })
}

func templateNames(q query) []choice {
	return choicesOf(allPlugins(q), func(p library.PluginInfo) choice { return onlyIf(p.Template, choice{p.Name, p.Description}) })
}

// packageNames lists the plugins, and the skills that stand alone.
func packageNames(q query) []choice {
	return append(pluginNames(q), choicesOf(allSkills(q), func(s library.SkillInfo) choice {
		return onlyIf(s.Plugin == "", choice{s.Name, s.Description})
	})...)
}

// versionNames lists skills, and after an @ that skill's versions.
func versionNames(q query) []choice {
	name, _, versioned := strings.Cut(q.typed, "@")
	if !versioned {
		return append(pluginNames(q), skillNames(q)...)
	}
	choices := choicesOf(ask(q, api.ListVersions, api.Named{Agent: q.agent, Name: name}), func(v library.VersionInfo) choice {
		return choice{name + "@" + shortDigest(v.Digest), "added " + clock(v.Added)}
	})
	if q.cmd.Name() == "use" {
		choices = append(choices, choice{name + "@latest", "the newest"}, choice{name + "@inherit", "no pin"})
	}
	return choices
}

// skillFiles lists the files of the skill that --skill or the first argument names.
func skillFiles(q query) []choice {
	name := optional(q.args, 0)
	if flag := q.cmd.Flag("skill"); flag != nil {
		name = flag.Value.String()
	}
	var files []string
	if isPath(name) {
		_ = doublestar.GlobWalk(os.DirFS(name), "**", func(path string, _ fs.DirEntry) error {
			files = append(files, path)
			return q.ctx.Err()
		}, doublestar.WithFilesOnly(), doublestar.WithNoFollow())
	} else if view := ask(q, api.ViewSkill, library.ViewSkill{Viewer: library.Viewer{Agent: q.viewer()}, Name: name}); view != nil {
		files = view.Files
	}
	return choicesOf(files, bare)
}

func agentNames(q query) []choice {
	return choicesOf(ask(q, api.ListAgents, api.None{}), func(a library.AgentInfo) choice { return choice{a.Name, a.Nickname} })
}

func lessonIDs(q query) []choice {
	return choicesOf(ask(q, api.ListLessons, api.Named{Agent: q.viewer()}), func(l library.Lesson) choice {
		return onlyIf(l.RetiredReason == "", choice{api.ShortID(l.ID), l.Skill + ": " + l.Text})
	})
}

func scheduleNames(q query) []choice {
	return choicesOf(ask(q, api.ListSchedules, api.AgentName{Agent: q.viewer()}), func(s api.Schedule) choice { return choice{s.Name, s.Cron} })
}

func tokenIDs(q query) []choice {
	return choicesOf(ask(q, api.ListTokens, api.None{}), func(t api.Token) choice {
		return onlyIf(t.RevokedAt.IsZero(), choice{t.ID, string(t.Role) + " " + t.Name})
	})
}

func secretNames(q query) []choice { return choicesOf(ask(q, api.ListSecrets, api.None{}), bare) }

func extensionIDs(q query) []choice {
	return choicesOf(q.extensions, func(e extension.Extension) choice { return bare(e.ID()) })
}

func extensionKeys(q query) []choice {
	for _, e := range ask(q, api.ListExtensions, api.None{}) {
		if e.ID == q.args[0] {
			return choicesOf(e.Settings, func(s api.SettingInfo) choice { return choice{s.Key, s.Description} })
		}
	}
	return nil
}

func modelNames(q query) []choice {
	_, settings, _ := q.settings()
	return choicesOf(slices.Sorted(maps.Keys(settings.Models.Profiles)), bare)
}

// eventTypes lists each type of event, after the word that selects it with its kin.
func eventTypes(query) []choice {
	var words []string
	for _, name := range api.NewSchema().Types() {
		kin, _, _ := strings.Cut(name, ".")
		words = append(words, kin, name)
	}
	slices.Sort(words)
	return choicesOf(slices.Compact(words), bare)
}

// isPath reports whether a skill is named by its folder.
func isPath(skill string) bool { return skill == "." || skill == ".." || strings.Contains(skill, "/") }
