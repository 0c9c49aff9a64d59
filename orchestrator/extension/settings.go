package extension

import (
	"errors"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/orchestrator/api"
)

// Setting declares a key that an operator may set.
type Setting struct {
	// Key is fixed, as "url", or a pattern that ends in "*", as "header.*".
	Key         string
	Description string
	// Default and Required apply to a fixed key.
	Default  string
	Required bool
	// Secret keeps the value encrypted, out of the log and out of every reply.
	Secret bool
	// Validate, if set, refuses a value when the operator sets it.
	Validate func(value string) error
}

// Settings are an extension's values by key, with defaults filled in.
type Settings map[string]string

// Under returns the values whose keys start with prefix, by the rest of the key.
func (s Settings) Under(prefix string) map[string]string {
	found := map[string]string{}
	for key, value := range s {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			found[rest] = value
		}
	}
	return found
}

// List returns the items of a value that has commas or spaces between them.
func (s Settings) List(key string) []string {
	return strings.Fields(strings.ReplaceAll(s[key], ",", " "))
}

// SecureURL is a Setting's Validate for a URL that no network in between can read.
func SecureURL(value string) error {
	u, err := url.Parse(value)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return errors.New("it is not an http or https URL")
	case u.Scheme == "http" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback():
		return errors.New("it would send plain text beyond loopback")
	}
	return nil
}

// Setting returns the declaration that covers a key. A fixed key beats a pattern.
func (i Info) Setting(key string) (Setting, error) {
	keys := make([]string, len(i.Settings))
	for n, s := range i.Settings {
		if keys[n] = s.Key; s.Key == key && !strings.HasSuffix(key, "*") {
			return s, nil
		}
	}
	for _, s := range i.Settings {
		prefix, pattern := strings.CutSuffix(s.Key, "*")
		if pattern && strings.HasPrefix(key, prefix) && len(key) > len(prefix) && len(key) <= api.MaxName && !strings.Contains(key, "*") {
			return s, nil
		}
	}
	refusal := problem.New(problem.Invalid, "the extension has no setting %.64q", key)
	if near := userfile.Suggest(key, keys); near != "" {
		return Setting{}, refusal.WithHint("did you mean %s?", near)
	}
	return Setting{}, refusal.WithHint("its settings are %v", keys)
}

// complete adds the defaults to what an operator has set.
func (i Info) complete(id string, set Settings) (Settings, error) {
	all := Settings{}
	maps.Copy(all, set)
	for _, s := range slices.DeleteFunc(slices.Clone(i.Settings), func(s Setting) bool { return all[s.Key] != "" }) {
		if s.Required {
			return nil, problem.New(problem.Invalid, "its setting %s is not set", s.Key).WithHint("use `kraal extension set %s %s`", id, s.Key)
		} else if s.Default != "" {
			all[s.Key] = s.Default
		}
	}
	return all, nil
}
