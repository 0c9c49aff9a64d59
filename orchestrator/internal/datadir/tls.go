package datadir

import (
	"bytes"
	"crypto/tls"
	"errors"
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
