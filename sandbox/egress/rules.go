// Package egress is a sandbox's only way to the network: an HTTP proxy that lets
// through the hosts which an operator granted, and records what it was asked for.
//
// A name that was not granted is never looked up. A granted name is resolved
// once, and the address that passed the rules is the one dialled. An address
// that is not public needs a grant of its own, so that whoever controls a name
// cannot point it at the worker's network.
package egress

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"github.com/kraal/kraal/internal/problem"
)

// Rules says which hosts may be reached. The zero Rules allows none.
type Rules struct{ grants []grant }

// grant has either a name or addresses.
type grant struct {
	name      string // "example.com", or ".example.com" for all below it
	addresses netip.Prefix
	port      uint16 // 0 for any
}

// ParseRules reads granted hosts. Each is a name, "*." and a name for all below
// it, an address, or a range such as 10.0.0.0/24. All but a range may end in a
// port, and otherwise cover every port.
func ParseRules(hosts []string) (Rules, error) {
	var rules Rules
	for _, host := range hosts {
		g, ok := parseGrant(host)
		if !ok {
			return Rules{}, problem.New(problem.Invalid, "%.100q is not a host", host).
				WithHint("write it like api.example.com, *.example.com or 10.0.0.5:8080, with no scheme or path")
		}
		rules.grants = append(rules.grants, g)
	}
	return rules, nil
}

func parseGrant(text string) (grant, bool) {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return grant{addresses: prefix}, true
	}
	var g grant
	if host, port, err := net.SplitHostPort(text); err == nil {
		if text, g.port = host, parsePort(port); g.port == 0 {
			return g, false
		}
	}
	if addr, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		g.addresses = netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())
		return g, addr.Zone() == ""
	}
	text, wildcard := strings.CutPrefix(text, "*.")
	name, ok := canonicalName(text)
	if g.name = name; wildcard {
		g.name = "." + name
	}
	return g, ok
}

// parsePort returns 0 for what is not a port.
func parsePort(text string) uint16 {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return uint16(port)
}

// canonicalName returns a host name as DNS knows it: ASCII, lower case, and
// without the final dot.
func canonicalName(name string) (string, bool) {
	// Underscores are outside the standard, yet common in private names.
	profile := idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.VerifyDNSLength(true))
	name, err := profile.ToASCII(strings.TrimSuffix(name, "."))
	return name, err == nil && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}

// grantsName reports whether a grant names the canonical host name.
func (r Rules) grantsName(name string, port uint16) bool {
	return slices.ContainsFunc(r.grants, func(g grant) bool {
		below := strings.HasPrefix(g.name, ".") && strings.HasSuffix(name, g.name)
		return (g.name == name || below) && g.covers(port)
	})
}

// grantsAddress reports whether a grant names addr itself.
func (r Rules) grantsAddress(addr netip.Addr, port uint16) bool {
	return slices.ContainsFunc(r.grants, func(g grant) bool { return g.addresses.Contains(addr.Unmap()) && g.covers(port) })
}

// admits reports whether a granted name may lead to addr.
func (r Rules) admits(addr netip.Addr, port uint16) bool {
	return isPublic(addr) || r.grantsAddress(addr, port)
}

func (g grant) covers(port uint16) bool { return g.port == 0 || g.port == port }

// GrantsLoopback reports whether any grant is for the worker's own machine.
func (r Rules) GrantsLoopback() bool {
	return slices.ContainsFunc(r.grants, func(g grant) bool {
		return g.name == "localhost" || g.addresses.Addr().IsLoopback()
	})
}

// isPublic reports whether addr belongs to the open internet.
func isPublic(addr netip.Addr) bool {
	addr = addr.Unmap()
	within := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(addr) }
	if within("64:ff9b::/96") { // NAT64, which ends in the IPv4 address that it reaches
		return isPublic(netip.AddrFrom4([4]byte(addr.AsSlice()[12:])))
	}
	if !addr.IsGlobalUnicast() || addr.IsPrivate() || addr.Is6() && !within("2000::/3") {
		return false
	}
	return !slices.ContainsFunc([]string{
		"0.0.0.0/8",        // this network
		"100.64.0.0/10",    // carriers' NAT, and many VPNs
		"168.63.129.16/32", // Azure's host agent
		"192.0.0.0/24",     // protocol assignments
		"198.18.0.0/15",    // benchmarking, used inside networks
		"240.0.0.0/4",      // reserved, used inside clouds
		"2001::/32",        // Teredo and 6to4, which wrap any IPv4 address
		"2002::/16",
	}, within)
}
