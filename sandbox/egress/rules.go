// Package egress is a sandbox's only way to the network: an HTTP proxy that lets
// through the hosts which an operator granted, and records what it was asked for.
//
// A name that was not granted is never looked up. A granted name is resolved
// once, and the address that passed the rules is the one dialled. An address
// that is not public needs a grant of its own, so that whoever controls a name
// cannot point it at the worker's network.
package egress

import (
	"net/netip"
	"slices"

	"github.com/kraal/kraal/internal/hostrule"
)

// Rules says which hosts may be reached. The zero Rules allows none.
type Rules struct{ grants []hostrule.Rule }

// ParseRules reads granted hosts, each as hostrule.Parse does.
func ParseRules(hosts []string) (Rules, error) {
	var rules Rules
	for _, host := range hosts {
		grant, err := hostrule.Parse(host)
		if err != nil {
			return Rules{}, err
		}
		rules.grants = append(rules.grants, grant)
	}
	return rules, nil
}

func (r Rules) grantsName(name string, port uint16) bool {
	return slices.ContainsFunc(r.grants, func(g hostrule.Rule) bool { return g.CoversName(name, port) })
}

func (r Rules) grantsAddress(addr netip.Addr, port uint16) bool {
	return slices.ContainsFunc(r.grants, func(g hostrule.Rule) bool { return g.CoversAddress(addr, port) })
}

// admits reports whether a granted name may lead to addr.
func (r Rules) admits(addr netip.Addr, port uint16) bool {
	return isPublic(addr) || r.grantsAddress(addr, port)
}

// GrantsLoopback reports whether any grant is for the worker's own machine.
func (r Rules) GrantsLoopback() bool {
	return slices.ContainsFunc(r.grants, func(g hostrule.Rule) bool {
		return g.Name == "localhost" || g.Addresses.Addr().IsLoopback()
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
