package egress

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/kraal/kraal/internal/problem"
)

// Nothing in this file opens a connection or asks a real resolver.

func gate(t *testing.T, hosts ...string) Gate {
	t.Helper()
	rules, err := ParseRules(hosts)
	if err != nil {
		t.Fatal(err)
	}
	return Gate{Rules: rules, Record: &Record{}}
}

// resolvingTo makes every name lead to addrs.
func (g Gate) resolvingTo(addrs ...string) Gate {
	g.lookup = func(context.Context, string, string) (found []netip.Addr, _ error) {
		for _, addr := range addrs {
			found = append(found, netip.MustParseAddr(addr))
		}
		return found, nil
	}
	return g
}

func TestWhichAddressesArePublic(t *testing.T) {
	for want, addrs := range map[bool]string{
		true: "203.0.113.7 ::ffff:203.0.113.7 64:ff9b::203.0.113.7 2001:db8::1 172.32.0.1 100.128.0.1",
		false: `127.0.0.1 127.9.9.9 ::1 0.0.0.0 0.1.2.3 :: 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1
			192.0.0.8 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 fe80::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1
			::ffff:127.0.0.1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1:: 2001::1`,
	} {
		for addr := range strings.FieldsSeq(addrs) {
			if isPublic(netip.MustParseAddr(addr)) != want {
				t.Errorf("isPublic(%s) should be %t", addr, want)
			}
		}
	}
}

func TestResolve(t *testing.T) {
	const public = "203.0.113.7"
	for _, c := range []struct{ grants, target, resolves, want string }{
		{"", "a.test:443", public, "needs a.test"},
		{"a.test", "A.Test.:443", public, "[203.0.113.7:443]"},
		{"a.test", "b.a.test:443", public, "needs b.a.test"},
		{"*.a.test", "c.b.a.test:80", public, "[203.0.113.7:80]"},
		{"*.a.test", "a.test:80", public, "needs a.test"},
		{"*.a.test", "evila.test:80", public, "needs evila.test"},
		{"a.test:443", "a.test:22", public, "needs a.test"},
		{"bücher.test", "xn--bcher-kva.test:443", public, "[203.0.113.7:443]"},
		{"my_db.test", "my_db.test:443", public, "[203.0.113.7:443]"},
		{"a.test", public + ":443", public, "needs " + public + ":443"},

		{"a.test", "a.test:80", "10.0.0.5", "needs 10.0.0.5:80"},
		{"a.test", "a.test:80", "::1 ::ffff:127.0.0.1", "needs 127.0.0.1:80"},
		{"a.test", "a.test:80", "10.0.0.5 " + public, "[203.0.113.7:80]"},
		{"a.test 10.0.0.5", "a.test:80", "10.0.0.6 10.0.0.5", "[10.0.0.5:80]"},
		{"a.test 10.0.0.5:8080", "a.test:80", "10.0.0.5", "needs 10.0.0.5:80"},
		{"10.0.0.5", "a.test:80", "10.0.0.5", "needs a.test"},
		{"10.0.0.0/24", "[::ffff:10.0.0.9]:80", "", "[10.0.0.9:80]"},
		{"[fd00::1]:80", "[fd00::1]:80", "", "[[fd00::1]:80]"},
		{"a.test", "2130706433:80", "127.0.0.1", "needs 2130706433"},

		{"a.test", "a.test", public, "invalid"},
		{"a.test", "a.test:99999", public, "invalid"},
		{"fe80::/10", "[fe80::1%eth0]:80", "", "invalid"},
	} {
		g := gate(t, strings.Fields(c.grants)...).resolvingTo(strings.Fields(c.resolves)...)
		addrs, err := g.resolve(t.Context(), c.target)
		got := fmt.Sprint(addrs)
		if _, denied := g.Record.Hosts(); problem.Is(err, problem.Forbidden) {
			got = "needs " + denied[0].Grant
		} else if err != nil {
			got = string(problem.From(err).Code)
		}
		if got != c.want {
			t.Errorf("%s with grants %q: got %s, want %s", c.target, c.grants, got, c.want)
		}
	}
}

func TestUngrantedNamesAreNotLookedUpAndTheRecordIsBounded(t *testing.T) {
	g := gate(t, "a.test")
	g.lookup = func(_ context.Context, _, name string) ([]netip.Addr, error) {
		t.Errorf("%s was looked up", name)
		return nil, nil
	}
	for i := range 4 * maxRecorded {
		_, _ = g.resolve(t.Context(), fmt.Sprintf("%d.b.test:443", i/2))
	}
	if allowed, denied := g.Record.Hosts(); allowed != nil || len(denied) != maxRecorded || denied[1].Host != "1.b.test:443" {
		t.Errorf("recorded %v and %v", allowed, denied)
	}
}
