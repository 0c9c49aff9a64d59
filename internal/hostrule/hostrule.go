// Package hostrule reads the hosts that operators grant and deny. The library
// stores rules and the sandbox's proxy enforces them; both read them here, so
// whatever can be granted can be enforced. It never asks the network.
package hostrule

import (
	"net"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"github.com/kraal/kraal/internal/problem"
)

// Rule has either a Name or Addresses.
type Rule struct {
	Name      string // "example.com", or "*.example.com" for all below it
	Addresses netip.Prefix
	Port      uint16 // 0 for any
}

// Parse reads a name, "*." and a name, an address, or a range such as
// 10.0.0.0/24. All but a range may end in a port.
func Parse(text string) (Rule, error) {
	if rule, ok := parse(strings.TrimSpace(text)); ok {
		return rule, nil
	}
	return Rule{}, problem.New(problem.Invalid, "%.100q is not a host", text).
		WithHint("write it like api.example.com, *.example.com or 10.0.0.5:8080, with no scheme or path")
}

func parse(text string) (r Rule, ok bool) {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return Rule{Addresses: prefix.Masked()}, true
	}
	if host, port, err := net.SplitHostPort(text); err == nil {
		if text, r.Port = host, Port(port); r.Port == 0 {
			return r, false
		}
	}
	if addr, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		r.Addresses = netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())
		return r, addr.Zone() == ""
	}
	text, wildcard := strings.CutPrefix(text, "*.")
	if r.Name, ok = Name(text); wildcard {
		r.Name = "*." + r.Name
	}
	return r, ok
}

// String is the one way to write r.
func (r Rule) String() string {
	host := r.Name
	if r.Addresses.IsSingleIP() {
		host = r.Addresses.Addr().String()
	} else if host == "" {
		return r.Addresses.String()
	}
	if r.Port == 0 {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(int(r.Port)))
}

// CoversName reports whether r covers a name, as Name gives it.
func (r Rule) CoversName(name string, port uint16) bool {
	domain, wildcard := strings.CutPrefix(r.Name, "*")
	return (r.Name == name || wildcard && strings.HasSuffix(name, domain)) && r.coversPort(port)
}

// CoversAddress reports whether r names addr itself.
func (r Rule) CoversAddress(addr netip.Addr, port uint16) bool {
	return r.Addresses.Contains(addr.Unmap()) && r.coversPort(port)
}

func (r Rule) coversPort(port uint16) bool { return r.Port == 0 || r.Port == port }

// Port returns 0 for what is not a port.
func Port(text string) uint16 {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return uint16(port)
}

// Name returns a host name as DNS knows it: ASCII, lower case, and without the
// final dot.
func Name(name string) (string, bool) {
	// Underscores are outside the standard, yet common in private names.
	profile := idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.VerifyDNSLength(true))
	name, err := profile.ToASCII(strings.TrimSuffix(name, "."))
	return name, err == nil && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}
