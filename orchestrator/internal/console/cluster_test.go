package console_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/internal/clustertest"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/node/nodetest"
)

func TestEveryNodeOfAClusterHonoursALinkOnce(t *testing.T) {
	t.Parallel()
	cluster := clustertest.Start(t)
	var consoles []string
	for _, name := range []string{"leader", "standby"} {
		n := must(node.Start(t.Context(), node.Config{
			Data: t.TempDir(), Server: cluster.URL(), Settings: node.Settings{Name: name, HTTP: "127.0.0.1:0"}, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
		}))
		t.Cleanup(func() { must(0, n.Close()) })
		consoles = append(consoles, n.HTTP()+"/console/")
	}
	client := must(orchestrator.Connect(orchestrator.Options{Data: t.TempDir(), Server: cluster.URL()}))
	defer client.Close()
	for i, base := range consoles {
		_, path, _ := strings.Cut(linkFor(client), "/console/")
		u := signIn(t, base+path)
		stranger(t, consoles[1-i]+path).get(signedOut, path)
		u.upload(ok, "jobs", "inputs", "in.txt", "kept", map[string]string{"mode": "command", "run": "cat in.txt"})
		job := (&rig{t, &nodetest.Kraal{Client: client}}).newest()
		u.get(ok, "jobs/"+job.ID, "<pre>kept</pre>")
		u.get(ok, "jobs/"+job.ID+"/file?path=in.txt", "kept</pre>")
		u.get(ok, "library/skills/write-brief", "Instructions")
		u.get(ok, "audit/verify?check=log", "is sound")
	}
}
