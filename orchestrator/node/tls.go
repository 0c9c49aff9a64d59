package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
)

// TLSSettings name a certificate chain and its key, as PEM files. A relative
// path is from the data folder.
type TLSSettings struct {
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
}

// secure loads the certificate, if there is one, and otherwise refuses to listen
// where others could read what passes.
func (n *Node) secure(context.Context) error {
	s := n.config.Settings
	if s.TLS == (TLSSettings{}) {
		return cmp.Or(s.checkPlainText(s.Listen), s.checkPlainText(s.HTTP))
	}
	cert, certErr := n.locate(s.TLS.Cert)
	key, keyErr := n.locate(s.TLS.Key)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return err
	}
	certificate, err := tls.LoadX509KeyPair(cert, key)
	if err != nil {
		return problem.New(problem.Invalid, "cannot load the TLS certificate: %v", err).WithHint("tls in kraal.yaml needs cert and key, both PEM files")
	}
	n.tls, n.certificate = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, certificate.Certificate[0]
	return nil
}

func (s Settings) checkPlainText(address string) error {
	host, _, _ := net.SplitHostPort(address) // whoever listens refuses a malformed one
	if s.AllowPlainText || host == "" || host == "localhost" || net.ParseIP(host).IsLoopback() {
		return nil
	}
	return problem.New(problem.Invalid, "listening on %s without TLS would send tokens and files in plain text", address).
		WithHint("set tls in kraal.yaml, or allow_plain_text on a network that you trust")
}

// trustSelf returns nil if the node has no TLS.
func (n *Node) trustSelf() *tls.Config {
	if n.tls == nil {
		return nil
	}
	return datadir.Pinned(func() []byte { return n.certificate })
}
