package node_test

import (
	"strings"
	"testing"

	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/node"
)

func TestPassiveNodeRefusesChanges(t *testing.T) {
	ctx, data := t.Context(), t.TempDir()
	for _, passive := range []bool{false, true} {
		n, err := node.Start(ctx, node.Config{Data: data, Passive: passive})
		if err != nil {
			t.Fatal(err)
		}
		client, err := orchestrator.Connect(orchestrator.Options{Data: data})
		if err != nil {
			t.Fatal(err)
		}
		_, err = client.Submit(ctx, api.Request{Kind: "unclaimed"})
		if passive != (err != nil) || passive && !strings.Contains(err.Error(), "only reads") {
			t.Errorf("passive is %t, and a submission gave %v", passive, err)
		}
		if jobs, err := orchestrator.Call(ctx, client, api.ListJobs, api.ListRequest{Brief: true}); err != nil || len(jobs) != 1 {
			t.Errorf("passive is %t, and the list has %d jobs: %v", passive, len(jobs), err)
		}
		client.Close()
		if err := n.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
