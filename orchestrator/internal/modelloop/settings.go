package modelloop

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/extension"
)

// Settings is the part of kraal.yaml that is about models. Wherever a profile is
// named, "provider/model" will do too.
type Settings struct {
	Profiles  map[string]Profile `yaml:"models"`
	Embedding string             `yaml:"embedding_model"` // the profile for search by meaning
	Dreaming  string             `yaml:"dreaming_model"`  // the profile that reflects on jobs
	WebSearch string             `yaml:"web_search"`      // the address of a SearXNG-compatible service, or "hosted"
}

// Profile says how to reach a model.
type Profile struct {
	Provider string `yaml:"provider"`
	Model    string `yaml:"model"`
	URL      string `yaml:"url"`
	// KeyVariable holds the key in the worker's environment. The provider's usual
	// variable is the default only if URL is not set, so that no key for the
	// provider's own service goes elsewhere by accident.
	KeyVariable string            `yaml:"key_env"`
	Context     int               `yaml:"context"`    // in tokens
	MaxOutput   int               `yaml:"max_output"` // in tokens
	Timeout     userfile.Duration `yaml:"timeout"`    // of one call
}

const (
	defaultContext   = 128_000
	defaultMaxOutput = 16_000
	defaultTimeout   = 15 * time.Minute
	leastContext     = 2048
)

// The provider's usual variables are its name in capitals, and these.
const keySuffix, urlSuffix = "_API_KEY", "_BASE_URL"

// Reads reports whether a worker with these settings may read a variable.
func (s Settings) Reads(variable string) bool {
	for _, profile := range s.Profiles {
		if profile.KeyVariable == variable {
			return true
		}
	}
	return strings.HasSuffix(variable, keySuffix) || strings.HasSuffix(variable, urlSuffix)
}

func (s Settings) validate() error {
	for name, p := range s.Profiles {
		wrong := func(format string, args ...any) error {
			return problem.New(problem.Invalid, "the model profile %q %s", name, fmt.Sprintf(format, args...)).WithHint("correct it in kraal.yaml")
		}
		switch {
		case p.Provider == "" || p.Model == "":
			return wrong("needs a provider and a model")
		case p.URL != "" && !isWebAddress(p.URL):
			return wrong("has a url that does not begin with http:// or https://")
		case p.KeyVariable != "" && library.ValidateSecret(p.KeyVariable) != nil:
			return wrong("has a key_env that is not the name of a variable")
		case p.Context != 0 && p.Context < leastContext:
			return wrong("has a context of less than %d tokens", leastContext)
		case p.MaxOutput < 0 || p.MaxOutput > cmp.Or(p.Context, defaultContext)/2:
			return wrong("has a max_output that is negative, or more than half of its context")
		}
	}
	if s.WebSearch != "" && s.WebSearch != hosted && !isWebAddress(s.WebSearch) {
		return problem.New(problem.Invalid, "web_search is neither an address nor the word hosted").WithHint("correct it in kraal.yaml")
	}
	return nil
}

func isWebAddress(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}

// model is a profile, with its defaults, that has been opened.
type model struct {
	extension.Model
	name    string
	profile Profile
	key     string
}

// open finds a profile and its key.
func (s Settings) open(name string, providers []extension.ModelProvider) (*model, error) {
	p, named := s.Profiles[name]
	if !named {
		if p.Provider, p.Model, _ = strings.Cut(name, "/"); p.Model == "" {
			return nil, problem.New(problem.NotFound, "the worker has no model profile %q", name).
				WithHint("use provider/model, such as openai/gpt-5, or one of %v under models in kraal.yaml", slices.Sorted(maps.Keys(s.Profiles)))
		}
	}
	i := slices.IndexFunc(providers, func(provider extension.ModelProvider) bool { return provider.Protocol() == p.Provider })
	if i < 0 {
		return nil, problem.New(problem.NotFound, "the worker has no model provider %q", p.Provider).
			WithHint("`kraal extension list` shows those that are on; Ollama, vLLM and llama.cpp use openai")
	}
	usual := strings.ToUpper(p.Provider)
	if p.URL == "" {
		p.URL, p.KeyVariable = strings.TrimSpace(os.Getenv(usual+urlSuffix)), cmp.Or(p.KeyVariable, usual+keySuffix)
		if p.URL != "" && !isWebAddress(p.URL) {
			return nil, problem.New(problem.Invalid, "%s does not begin with http:// or https://", usual+urlSuffix).WithHint("correct it, then `kraal job retry`")
		}
	}
	key := strings.TrimSpace(os.Getenv(p.KeyVariable))
	if key == "" && (p.URL == "" || s.Profiles[name].KeyVariable != "") {
		return nil, problem.New(problem.Invalid, "the model %s needs a key, and the worker has no %s", name, p.KeyVariable).
			WithHint("export it where the worker starts, then `kraal job retry`")
	}
	p.Context = cmp.Or(p.Context, defaultContext)
	p.MaxOutput, p.Timeout = cmp.Or(p.MaxOutput, min(defaultMaxOutput, p.Context/4)), cmp.Or(p.Timeout, userfile.Duration(defaultTimeout))
	return &model{providers[i].Open(extension.Endpoint{Model: p.Model, URL: p.URL, Key: key}), name, p, key}, nil
}

// explain is a failed call as a problem. A service may quote the key that it was sent.
func (m *model) explain(code problem.Code, what string, err error) *problem.Error {
	text := strings.Join(strings.Fields(err.Error()), " ")
	if m.key != "" {
		text = strings.ReplaceAll(text, m.key, "[the key]")
	}
	return problem.New(code, "the model %s %s: %s", m.name, what, library.Clip(text, 500))
}
