// Package embedded runs a NATS server with JetStream inside this process. It is
// the only importer of nats-server.
//
// The server syncs every message to disk before it acknowledges it, and admits no
// client without a key or a token. JetStream does not lock its folder: the caller must.
package embedded

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math"
	"net"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/kraal/kraal/internal/problem"
)

// Config describes a server.
type Config struct {
	Dir    string // JetStream's files go in its subfolder "jetstream"
	Listen string // HOST:PORT; the default is a free port on loopback
	Users  []User
	// Token, if set, says who holds a token.
	Token  func(token string) (User, error)
	TLS    *tls.Config // if set, every client must use it
	Logger *slog.Logger
}

// Server is a running server.
type Server struct {
	nats    *server.Server
	log     *logger
	storage server.JetStreamConfig
}

// Start starts the server and returns once it accepts clients.
func Start(ctx context.Context, config Config) (*Server, error) {
	s := new(Server)
	options, err := config.options(s)
	if err == nil {
		s.nats, err = server.NewServer(options)
	}
	if err != nil {
		return nil, err
	}
	log := &logger{Logger: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)), fatal: make(chan string, 1), stuck: make(chan string, 16)}
	s.log, s.storage = log, server.JetStreamConfig{
		StoreDir: options.StoreDir, SyncAlways: true, SyncInterval: options.SyncInterval,
		MaxStore: options.JetStreamMaxStore, MaxMemory: options.JetStreamMaxMemory,
	}
	s.nats.SetLogger(log, false, false)
	s.nats.Start()
	// ReadyForConnections sleeps 25 ms between looks, unless its wait is shorter.
	for !s.nats.ReadyForConnections(time.Millisecond) && len(log.fatal) == 0 && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	select {
	case cause := <-log.fatal:
		err = problem.New(problem.Unavailable, "the server cannot start: %s", cause).
			WithHint("check that the address is free and that the data folder is writable")
	case <-ctx.Done():
		err = context.Cause(ctx)
	default:
		return s, nil
	}
	_ = s.Close()
	return nil, err
}

func (c Config) options(s *Server) (*server.Options, error) {
	host, portText, err := net.SplitHostPort(cmp.Or(c.Listen, "127.0.0.1:0"))
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return nil, problem.New(problem.Invalid, "cannot listen on %q", c.Listen).WithHint("write HOST:PORT, as in 127.0.0.1:4222")
	}
	gate := &gate{server: s, keys: map[string]User{}, token: c.Token, watches: map[uint64]func() bool{}}
	for _, user := range c.Users {
		gate.keys[user.PublicKey] = user
	}
	options := &server.Options{
		Host: cmp.Or(host, "127.0.0.1"), Port: cmp.Or(int(port), server.RANDOM_PORT), NoSigs: true,
		CustomClientAuthentication: gate, AlwaysEnableNonce: true, TLSConfig: c.TLS,
		MaxControlLine: 16 << 10, // a client's first line holds its token
		JetStream:      true, StoreDir: c.Dir, SyncAlways: true, DisableJetStreamBanner: true,
		// The default limit is a share of the disk's free space at start, which
		// can be less than the streams already hold. The disk is the limit.
		JetStreamMaxStore: math.MaxInt64 / 2, JetStreamMaxMemory: 64 << 20,
	}
	return options, nil
}

// URL returns the address on which the server listens.
func (s *Server) URL() string { return s.nats.ClientURL() }

// Heard reports whether any client subscribes to a subject.
func (s *Server) Heard(subject string) bool {
	return s.nats.GlobalAccount().SubscriptionInterest(subject)
}

// InProcessConn returns a connection that bypasses the network, and TLS with it.
// It implements nats.InProcessConnProvider.
func (s *Server) InProcessConn() (net.Conn, error) { return s.nats.InProcessConn() }

// Clients returns how many client connections are open, and how many there have been.
func (s *Server) Clients() (open int, ever uint64) {
	stats, err := s.nats.Varz(nil)
	if err != nil {
		return s.nats.NumClients(), 0
	}
	return stats.Connections, stats.TotalConnections
}

// Close stops the server.
func (s *Server) Close() error {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
	return nil
}

// logger passes on the server's warnings and errors. The server reports a
// failure to start only here.
type logger struct {
	*slog.Logger
	fatal, stuck chan string
}

func (l *logger) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Sprintf(format, v...):
	default:
		l.Errorf(format, v...)
	}
}

func (l *logger) Errorf(format string, v ...any) {
	l.noteStuck(format, v)
	l.Error("nats: " + fmt.Sprintf(format, v...))
}

func (l *logger) Warnf(format string, v ...any) { l.Warn("nats: " + fmt.Sprintf(format, v...)) }
func (l *logger) Noticef(string, ...any)        {}
func (l *logger) Debugf(string, ...any)         {}
func (l *logger) Tracef(string, ...any)         {}
