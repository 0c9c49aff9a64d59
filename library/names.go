package library

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// DefaultAgent owns the jobs and lessons for which no agent is named.
const DefaultAgent = "default"

const (
	maxAgentName = 64
	maxName      = 128 // bytes, so that "plugin:skill" can still name a folder
)

// ValidateAgent checks an agent's name. A valid one is a single token of a
// NATS subject and a safe file name.
func ValidateAgent(name string) error {
	valid := name != "" && len(name) <= maxAgentName && name[0] != '-' && name[0] != '_' &&
		!strings.ContainsFunc(name, func(r rune) bool { return !isAlphanumeric(r) && r != '-' && r != '_' })
	if !valid {
		return invalid("%.80q is not a valid agent name", name).
			WithHint("use up to %d ASCII letters, digits, - and _, starting with a letter or digit", maxAgentName)
	}
	return nil
}

// validateAudience accepts an agent's name, or "" for everyone.
func validateAudience(agent string) error {
	if agent == "" {
		return nil
	}
	return ValidateAgent(agent)
}

func isAlphanumeric(r rune) bool {
	return r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

// CleanName makes a name that an author wrote fit to name a package, skill or
// tool. Capitals, spaces and any script stay; what would be read as syntax in
// "plugin:skill@digest", a path or a flag becomes a hyphen. The result may be empty.
func CleanName(name string) string {
	name = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) || strings.ContainsRune(`:@/\`, r) {
			return '-'
		}
		return r
	}, name)
	if len(name) >= maxName {
		name = strings.ToValidUTF8(name[:maxName-1], "")
	}
	return strings.Trim(name, "-. ")
}

// bare drops the package from a canonical name.
func bare(name string) string { return name[strings.IndexByte(name, ':')+1:] }

// packageOf gives the package that a canonical name belongs to.
func packageOf(name string) string {
	pkg, _, _ := strings.Cut(name, ":")
	return pkg
}

// short is the form of a digest that messages show.
func short(digest string) string { return digest[:min(len(digest), 12)] }

// command writes a kraal command for a hint, ready to paste into a shell.
func command(verb, name, agent string) string {
	plain := func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-_.:@", r)
	}
	if strings.ContainsFunc(name, func(r rune) bool { return !plain(r) }) {
		name = "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
	}
	if agent != "" {
		name += " --agent " + agent
	}
	return "`kraal " + verb + " " + name + "`"
}

// choices lists names for a message, the first few only.
func choices(names []string) string {
	const most = 8
	if len(names) > most {
		return strings.Join(names[:most], ", ") + " and " + strconv.Itoa(len(names)-most) + " more"
	}
	return strings.Join(names, ", ")
}
