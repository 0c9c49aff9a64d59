package egress

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"slices"

	"github.com/kraal/kraal/internal/hostrule"
	"github.com/kraal/kraal/internal/problem"
)

// Web returns a transport to every public host, or if allow names any, to those
// alone under the usual rules; and never to a host in deny. Each redirect is a
// new connection, and so is judged anew.
func Web(allow, deny []string, record *Record) (*http.Transport, error) {
	allowed, err := ParseRules(allow)
	if err != nil {
		return nil, err
	}
	denied, err := ParseRules(deny)
	if err != nil {
		return nil, err
	}
	dial := func(ctx context.Context, _, target string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		refusal := problem.New(problem.Forbidden, "the agent's web access does not cover %.300s", target)
		asked, err := hostrule.Parse(target)
		if err != nil || denied.grantsName(asked.Name, asked.Port) && asked.Name != "" {
			return nil, refusal
		}
		gate := Gate{Rules: allowed, Record: record}
		if len(allow) == 0 && (asked.Name != "" || isPublic(asked.Addresses.Addr())) {
			gate.Rules = Rules{[]hostrule.Rule{asked}}
		}
		addrs, err := gate.resolve(ctx, target)
		if problem.Is(err, problem.Forbidden) || slices.ContainsFunc(addrs, func(at netip.AddrPort) bool { return denied.grantsAddress(at.Addr(), at.Port()) }) {
			return nil, refusal
		} else if err != nil {
			return nil, err
		}
		return dialFirst(ctx, addrs)
	}
	return &http.Transport{DialContext: dial, TLSHandshakeTimeout: dialTimeout, ForceAttemptHTTP2: true}, nil
}
