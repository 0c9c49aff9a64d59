package hostrule_test

import (
	"testing"

	"github.com/kraal/kraal/internal/hostrule"
	"github.com/kraal/kraal/internal/problem"
)

func TestARuleIsWrittenInOneWay(t *testing.T) {
	for typed, want := range map[string]string{
		" API.Example.com. ":  "api.example.com",
		"example.com.:0443":   "example.com:443",
		"*.Bücher.test":       "*.xn--bcher-kva.test",
		"my_db":               "my_db",
		"::ffff:192.0.2.1":    "192.0.2.1",
		"[2001:DB8:0::1]":     "2001:db8::1",
		"[2001:db8::1]:443":   "[2001:db8::1]:443",
		"192.0.2.77/24":       "192.0.2.0/24",
		"192.0.2.77/32":       "192.0.2.77",
		"*.example.test:8443": "*.example.test:8443",
	} {
		rule, err := hostrule.Parse(typed)
		if again, _ := hostrule.Parse(rule.String()); err != nil || rule.String() != want || again != rule {
			t.Errorf("%q: got %q, %v; want %q", typed, rule, err, want)
		}
	}
}

func TestMalformedRules(t *testing.T) {
	for _, host := range []string{"", "*", "*.", "a*.com", "https://a.com", "a.com/x", "a.com:0", "a.com:http", "a b", "a..com", "fe80::1%eth0"} {
		if _, err := hostrule.Parse(host); !problem.Is(err, problem.Invalid) {
			t.Errorf("%q: got %v", host, err)
		}
	}
}
