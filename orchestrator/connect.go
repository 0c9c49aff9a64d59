package orchestrator

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"os"
	"os/user"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
)

// Options say which server to use. The zero Options mean the one that owns the
// default data folder.
type Options struct {
	// Data is a data folder. The default is $KRAAL_DATA, or else kraal in the
	// user's XDG data folder.
	Data string
	// Server is a NATS URL, for a server whose data folder is elsewhere, or a
	// cluster's URLs with commas between them.
	Server string
	// Creds is a credentials file. The default is the data folder's key for Role.
	Creds string
	// Token is the text of a token, in place of Creds.
	Token string
	// Role is what to call as with credentials that have no role, or a node's.
	// The default is an admin.
	Role api.Role
	// TLS, if set, requires TLS and says whom to trust. Without it, a Server
	// that uses TLS is checked against the system's authorities.
	TLS *tls.Config
	// Start, if set, is called whenever the data folder has no server ready. It
	// returns once there is one.
	Start func() error
}

// Connect returns a client. Its events name the token's holder, or else the
// operating system's user.
func Connect(options Options) (*Client, error) {
	dir, err := datadir.Find(options.Data)
	if err != nil {
		return nil, err
	}
	if err := options.findCluster(dir); err != nil {
		return nil, err
	}
	l := newLink()
	address, settings := options.Server, l.options()
	if address == "" {
		local := localDialer{dir, options.Start, l}
		if address, err = local.find(); err != nil {
			return nil, err
		}
		settings = append(settings, nats.SetCustomDialer(local), nats.Timeout(10*time.Second))
	}
	creds, err := options.credentials(dir)
	if err != nil {
		return nil, err
	}
	direct := creds.Token == "" && !creds.Relayed
	if creds.Role == "" || creds.Role == api.Node {
		creds.Role = cmp.Or(options.Role, api.Admin)
	}
	settings = append(settings, options.trust(dir))
	err = l.connect(address, options.Start != nil, append(settings, creds.Options()...))
	if errors.Is(err, nats.ErrNkeysNotSupported) && options.Creds == "" { // it asks for none, and the key was for another server
		err = l.connect(address, false, append(settings, datadir.Credentials{Role: creds.Role}.Options()...))
	}
	if err != nil {
		return nil, problem.New(problem.Unavailable, "cannot connect to %s: %v", datadir.Redacted(address), err).
			WithHint("check that the server is running, and give its own credentials with --creds")
	}
	c := &Client{link: l, caller: api.Caller{Role: creds.Role, Name: creds.Name}, fixed: creds.Token != "", gatherer: new(gatherer)}
	if !c.fixed {
		c.caller.Name, c.direct = userName(), direct && creds.Role == api.Admin
	}
	c.openStore()
	return c, nil
}

// findCluster makes a node's data folder stand for the cluster that it has joined.
func (o *Options) findCluster(dir datadir.Dir) error {
	if o.Server != "" {
		return nil
	}
	cluster, err := dir.Cluster()
	o.Server, o.Creds = cluster.Server, cmp.Or(o.Creds, cluster.Creds)
	if err == nil && o.TLS == nil {
		o.TLS, err = datadir.Authority(cluster.CA)
	}
	return err
}

func (o Options) credentials(dir datadir.Dir) (datadir.Credentials, error) {
	own := dir.Credentials(cmp.Or(o.Role, api.Admin))
	if o.Token != "" {
		return datadir.TokenCredentials(o.Token)
	} else if _, err := os.Stat(own); err != nil && o.Creds == "" && o.Server != "" {
		return datadir.Credentials{}, nil // the URL may hold them, or NATS ask for none
	}
	return datadir.ReadCredentials(cmp.Or(o.Creds, own))
}

// trust says whom to trust over TLS. A data folder's own server
// has announced its certificate there.
func (o Options) trust(dir datadir.Dir) nats.Option {
	announced := func() datadir.Server {
		server, _, _ := dir.Server()
		return *cmp.Or(server, &datadir.Server{})
	}
	return func(options *nats.Options) error {
		options.TLSConfig = o.TLS
		if own := announced(); own.Certificate != nil && (o.Server == "" || o.Server == own.URL) {
			options.TLSConfig = datadir.Pinned(func() []byte { return announced().Certificate })
		}
		return nil
	}
}

func userName() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return "uid" + strconv.Itoa(os.Getuid())
}

// localDialer finds a data folder's server anew for each connection, since the
// next server listens on another port.
type localDialer struct {
	dir   datadir.Dir
	start func() error
	link  *link
}

func (d localDialer) Dial(network, _ string) (net.Conn, error) {
	address, err := d.find()
	if err != nil {
		if d.start != nil {
			d.link.fail(err) // no server will come
		}
		return nil, err
	}
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	return (&net.Dialer{Timeout: 2 * time.Second}).Dial(network, u.Host)
}

func (d localDialer) find() (address string, err error) {
	server, _, err := d.dir.Server()
	for err == nil && server == nil && d.start != nil {
		if err = d.start(); err == nil {
			server, _, err = d.dir.Server()
		}
	}
	if err != nil {
		return "", err
	} else if server == nil {
		return "", problem.New(problem.Unavailable, "no server is running on %s", d.dir).WithHint("start one with `kraal serve`")
	}
	return server.URL, nil
}
