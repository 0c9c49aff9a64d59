package node_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/node/nodetest"
)

func TestMain(m *testing.M) {
	node.Init()
	os.Exit(m.Run())
}

func TestPlainTextBeyondLoopbackIsRefused(t *testing.T) {
	for _, settings := range []node.Settings{{Listen: "0.0.0.0:0"}, {HTTP: "[::]:0"}} {
		n, err := node.Start(t.Context(), node.Config{Data: t.TempDir(), Settings: settings})
		if err == nil {
			_ = n.Close()
		}
		if err == nil || !strings.Contains(err.Error(), "plain text") {
			t.Errorf("with %s%s: %v", settings.Listen, settings.HTTP, err)
		}
	}
}

func TestTLS(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	path := filepath.Join(t.TempDir(), "server.pem")
	if err == nil {
		both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
		err = os.WriteFile(path, both, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	k := nodetest.Start(t, node.Settings{HTTP: "127.0.0.1:0", TLS: node.TLSSettings{Cert: path, Key: path}})
	token, err := orchestrator.Call(t.Context(), k.Client, api.CreateToken, api.TokenRequest{Name: "far", Role: api.Agent})
	if err != nil {
		t.Fatal("the data folder's own client: ", err)
	}

	far := orchestrator.Options{Data: t.TempDir(), Server: k.Node.URL(), Token: token.Text}
	if _, err := orchestrator.Connect(far); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("a client that does not know the authority: %v", err)
	}
	far.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
	far.TLS.RootCAs.AddCert(lender.Certificate())
	client, err := orchestrator.Connect(far)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if _, err := orchestrator.Call(t.Context(), client, api.ListJobs, api.ListRequest{}); err != nil || !client.Conn().TLSRequired() {
		t.Errorf("over TLS: %v", err)
	}
	response, err := lender.Client().Get(k.Node.HTTP() + "/readyz")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || response.TLS == nil {
		t.Errorf("HTTPS: %s", response.Status)
	}
}
