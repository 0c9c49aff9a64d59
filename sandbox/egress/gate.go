package egress

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/kraal/kraal/internal/hostrule"
	"github.com/kraal/kraal/internal/problem"
)

const (
	// maxRecorded bounds the hosts kept of each outcome, since they go in the log.
	maxRecorded = 32
	// headStart is how long an address is tried before the next is tried too.
	headStart   = 300 * time.Millisecond
	dialTimeout = 30 * time.Second
)

// Denial is a connection that the rules refused.
type Denial struct {
	Host string // as asked for, with its port
	// Grant is the host that an operator would have to grant: the name, or the
	// address that was asked for or that a granted name led to. An address has
	// its port, so that following the advice opens no other service there.
	Grant string
	Skill string // the gate's
}

// Record collects the hosts that one run asked for, each once and in order. It
// is safe for concurrent use, and its zero value is ready.
type Record struct {
	mu      sync.Mutex
	allowed []string
	denied  []Denial
}

// Hosts returns the hosts, with their ports, that were let through and refused.
func (r *Record) Hosts() (allowed []string, denied []Denial) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.allowed), slices.Clone(r.denied)
}

func note[T comparable](r *Record, list *[]T, item T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(*list) < maxRecorded && !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}

// Gate makes the connections that its rules allow, and notes each in its record.
type Gate struct {
	Rules  Rules
	Record *Record
	Skill  string // whose grants the rules are, if anyone's

	lookup func(ctx context.Context, network, name string) ([]netip.Addr, error) // nil for the system's
}

// Transport returns an HTTP transport that connects only through g.
func (g Gate) Transport() *http.Transport {
	return &http.Transport{
		DialContext:         func(ctx context.Context, _, target string) (net.Conn, error) { return g.dial(ctx, target) },
		DisableCompression:  true,
		TLSHandshakeTimeout: dialTimeout,
	}
}

// dial connects to target, a host and port. A refusal is a Forbidden problem.
func (g Gate) dial(ctx context.Context, target string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addrs, err := g.resolve(ctx, target)
	if err != nil {
		return nil, err
	}
	return dialFirst(ctx, addrs)
}

// resolve returns the addresses at which target may be reached.
func (g Gate) resolve(ctx context.Context, target string) ([]netip.AddrPort, error) {
	host, portText, err := net.SplitHostPort(target)
	port := hostrule.Port(portText)
	if addr, notAddr := netip.ParseAddr(host); notAddr == nil && addr.Zone() == "" && port != 0 {
		at := netip.AddrPortFrom(addr.Unmap(), port)
		if !g.Rules.grantsAddress(addr, port) {
			return nil, g.deny(at.String(), at.String())
		}
		note(g.Record, &g.Record.allowed, at.String())
		return []netip.AddrPort{at}, nil
	}
	name, ok := hostrule.Name(host)
	if err != nil || port == 0 || !ok {
		return nil, problem.New(problem.Invalid, "%.100q is not a host and port", target)
	}
	target = net.JoinHostPort(name, strconv.Itoa(int(port)))
	if !g.Rules.grantsName(name, port) {
		return nil, g.deny(target, name)
	}

	lookup := g.lookup
	if lookup == nil {
		lookup = net.DefaultResolver.LookupNetIP
	}
	found, err := lookup(ctx, "ip", name)
	var admitted []netip.AddrPort
	for _, addr := range found {
		if g.Rules.admits(addr, port) {
			admitted = append(admitted, netip.AddrPortFrom(addr.Unmap(), port))
		}
	}
	if len(found) > 0 && len(admitted) == 0 {
		lowest := slices.MinFunc(found, func(a, b netip.Addr) int { return a.Unmap().Compare(b.Unmap()) })
		return nil, g.deny(target, netip.AddrPortFrom(lowest.Unmap(), port).String())
	}
	note(g.Record, &g.Record.allowed, target)
	return admitted, err
}

func (g Gate) deny(target, grant string) error {
	note(g.Record, &g.Record.denied, Denial{Host: target, Grant: grant, Skill: g.Skill})
	return problem.New(problem.Forbidden, "Kraal refused the connection to %s: the skill has no grant for %s", target, grant)
}

// dialFirst returns the first connection that any of addrs accepts. It starts on
// the next when one fails or is slow, as a host with broken IPv6 needs.
func dialFirst(ctx context.Context, addrs []netip.AddrPort) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	won, failed := make(chan net.Conn), make(chan error, len(addrs))
	try := func(addr netip.AddrPort) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr.String())
		if err != nil {
			failed <- err
			return
		}
		select {
		case won <- conn:
		case <-ctx.Done():
			failed <- errors.Join(ctx.Err(), conn.Close())
		}
	}

	err := errors.New("the host has no address")
	for started, failures := 0, 0; failures < len(addrs); {
		var slow <-chan time.Time
		if started < len(addrs) {
			go try(addrs[started])
			started, slow = started+1, time.After(headStart)
		}
		select {
		case conn := <-won:
			return conn, nil
		case err = <-failed:
			failures++
		case <-slow:
		}
	}
	return nil, err
}
