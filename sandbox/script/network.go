package script

import (
	"context"
	"maps"
	"net/http"
	"os"
	"path"
	"slices"
	"strconv"
	"sync"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/sandbox"
	"github.com/kraal/kraal/sandbox/egress"
	"github.com/kraal/kraal/sandbox/mcporter"
)

const preloadName = "proxy.cjs"

// network is a step's ways out: the proxy, and behind it the MCP broker. Every
// step has one, so that even with no grant the receipt shows what it asked for.
type network struct {
	run     *run
	proxy   egress.Proxy
	record  egress.Record
	env     []string
	folders []sandbox.Folder
	preload sandbox.Folder // for Node; zero if nothing is granted

	// Most steps call no server, so even the declarations are read on first use.
	servers    func() [][]mcporter.Server // for each skill
	mu         sync.Mutex
	broker     *mcporter.Broker
	transports []*http.Transport
	closed     bool
}

func (r *run) newNetwork(ctx context.Context) (*network, error) {
	n := &network{run: r}
	n.servers = sync.OnceValue(func() (servers [][]mcporter.Server) {
		for _, s := range r.Skills {
			servers = append(servers, mcporter.Declared(os.DirFS(s.Root), s.Dir, func(string, error) {}))
		}
		return servers
	})

	hosts := r.Hosts
	for _, grant := range r.ServerGrants {
		hosts = slices.Concat(hosts, grant.Hosts)
	}
	if _, err := egress.ParseRules(hosts); err != nil {
		return nil, err
	}
	if len(hosts) > 0 {
		dir, err := r.Folder.Aside(preloadName, []byte(egress.NodePreload))
		if err != nil {
			return nil, err
		}
		n.preload = sandbox.Folder{Host: dir, At: skillsAt + ".node"}
		n.folders = []sandbox.Folder{n.preload}
	}
	n.proxy.Gate, n.env = n.gate(r.grantee(), r.Hosts)
	n.proxy.Worker = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if broker := n.startBroker(ctx); broker != nil {
			broker.ServeHTTP(w, req)
		}
	})
	return n, nil
}

// grantee names the skill whose grants the step has. A command has none.
func (r *run) grantee() string {
	if r.Script == "" {
		return ""
	}
	return r.Skills[0].Name
}

// gate returns a gate for a skill's hosts, and the variables that lead programs to it.
func (n *network) gate(skill string, hosts []string) (egress.Gate, []string) {
	rules, _ := egress.ParseRules(hosts) // newNetwork has checked them
	// localhost is the sandbox's own, unless a grant makes it the worker's.
	own := "localhost,127.0.0.1,::1"
	if rules.GrantsLoopback() {
		own = ""
	}
	env := []string{"NO_PROXY=" + own, "no_proxy=" + own}
	if len(hosts) > 0 {
		env = append(env, "NODE_USE_ENV_PROXY=1", "NODE_OPTIONS=--require "+strconv.Quote(path.Join(n.run.layout.Path(n.preload), preloadName)))
	}
	return egress.Gate{Rules: rules, Record: &n.record, Skill: skill}, env
}

// scriptSecrets returns the step's secrets as variables, less those that belong
// to an MCP server. A script that asks for one itself gets it, unless it is a
// bearer token.
func (n *network) scriptSecrets() []string {
	if len(n.run.Secrets) == 0 {
		return nil
	}
	return n.variables(n.run.Secrets, func(s mcporter.Server, name string) bool {
		return slices.Contains(s.Secrets(), name) && !slices.Contains(n.run.contract.Secrets, name)
	})
}

// variables returns granted as variables, less every bearer token and whatever
// withheld reports for any server.
func (n *network) variables(granted map[string]string, withheld func(mcporter.Server, string) bool) (env []string) {
	servers := slices.Concat(n.servers()...)
	for _, name := range slices.Sorted(maps.Keys(granted)) {
		if !slices.ContainsFunc(servers, func(s mcporter.Server) bool { return s.Bearer == name || withheld(s, name) }) {
			env = append(env, name+"="+granted[name])
		}
	}
	return env
}

// startBroker returns the broker, or nil if the step has ended.
func (n *network) startBroker(ctx context.Context) *mcporter.Broker {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.broker != nil || n.closed {
		return n.broker
	}
	r := n.run
	var endpoints []mcporter.Endpoint
	for i, servers := range n.servers() {
		grant, ok := r.ServerGrants[r.Skills[i].Name]
		if !ok {
			grant = Grant{Hosts: r.Hosts, Secrets: r.Secrets}
		}
		gate, _ := n.gate(r.Skills[i].Name, grant.Hosts)
		transport := gate.Transport()
		n.transports = append(n.transports, transport)
		for _, s := range servers {
			endpoints = append(endpoints, mcporter.Endpoint{
				Server: s, Skill: r.Skills[i].Name, Root: r.layout.Path(n.serverFolder(i)), Granted: grant.Secrets, HTTP: transport,
				Run: func(ctx context.Context, p mcporter.Process) error { return n.runServer(ctx, i, s, grant, p) },
			})
		}
	}
	n.broker = mcporter.NewBroker(ctx, endpoints, r.secrets.mask)
	return n.broker
}

// serverFolder is the i-th skill's package for its servers. It is never the
// writable copy, in which the script could change their code.
func (n *network) serverFolder(i int) sandbox.Folder {
	return sandbox.Folder{Host: n.run.Skills[i].Root, At: n.run.folders[1+i].At}
}

// runServer runs a stdio server of the i-th skill in a sandbox of its own, with
// the step's workspace and time limit and the skill's grant.
func (n *network) runServer(ctx context.Context, i int, s mcporter.Server, grant Grant, p mcporter.Process) error {
	view := *n.run
	view.Skills, view.folders = view.Skills[i:i+1], []sandbox.Folder{view.folders[0], n.serverFolder(i)}
	gate, env := n.gate(view.Skills[0].Name, grant.Hosts)
	secrets := n.variables(grant.Secrets, func(other mcporter.Server, name string) bool {
		return slices.Contains(other.Secrets(), name) && !slices.Contains(s.Secrets(), name)
	})
	stderr := view.capture(nil)
	ended, err := view.box.Run(ctx, sandbox.Command{
		Args: p.Args, Env: slices.Concat(secrets, env, view.environment(), p.Env), Dir: p.Dir,
		Folders: slices.Concat(view.folders, n.folders), Timeout: view.contract.timeout,
		Stdin: p.Stdin, Stdout: p.Stdout, Stderr: stderr, Proxy: (&egress.Proxy{Gate: gate}).Serve,
	})
	switch {
	case err != nil:
		return err
	case ended.Exceeded != nil:
		return ended.Exceeded
	}
	return problem.New(problem.Failed, "it exited with status %d\n%s", ended.ExitCode, stderr.tail)
}

// close ends the step's MCP servers, puts the hosts in its receipt, and returns
// the connections that were refused.
func (n *network) close(receipt *sandbox.Receipt) []egress.Denial {
	n.mu.Lock()
	n.closed = true
	n.mu.Unlock()
	if n.broker != nil {
		n.broker.Close()
	}
	for _, transport := range n.transports {
		transport.CloseIdleConnections()
	}
	allowed, denied := n.record.Hosts()
	for _, host := range allowed {
		receipt.Allowed = append(receipt.Allowed, n.run.secrets.maskHost(host))
	}
	for _, d := range denied {
		receipt.Denied = append(receipt.Denied, n.run.secrets.maskHost(d.Host))
	}
	return denied
}
