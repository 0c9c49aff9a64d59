package datadir

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"

	"github.com/kraal/kraal/internal/problem"
)

// Pinned returns the TLS settings of a client that trusts only the certificate
// that current returns. A server's certificate names it as others reach it, which
// is seldom how its own machine does.
func Pinned(current func() []byte) *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		if !bytes.Equal(state.PeerCertificates[0].Raw, current()) {
			return errors.New("the certificate is not that of the data folder's server")
		}
		return nil
	}}
}

// Authority trusts the certificates in a PEM file. Without a file it returns nil,
// which trusts the system's.
func Authority(path string) (*tls.Config, error) {
	if path == "" {
		return nil, nil
	}
	trust := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	if pem, err := os.ReadFile(path); err != nil || !trust.RootCAs.AppendCertsFromPEM(pem) {
		return nil, problem.New(problem.Invalid, "cannot use --ca: %v", cmp.Or(err, errors.New("it holds no certificate"))).WithHint("give a PEM file")
	}
	return trust, nil
}
