package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/kraal/kraal/orchestrator"
)

const clusterSize = 3

// openCluster is openKraal with three NATS processes, a leader and a standby.
func openCluster(ctx context.Context, t *trial, w workload) (queue, error) {
	urls, err := startCluster(t)
	if err != nil {
		return nil, err
	}
	k := &kraalQueue{workload: w, data: filepath.Join(t.dir, "kraal")}
	for _, name := range []string{"leader", "standby"} {
		if err := k.serve(t, realSlots/2, "--data", filepath.Join(k.data, name), "--server", urls); err != nil {
			return nil, err
		}
	}
	return k, k.join(ctx, t, orchestrator.Options{Data: k.data, Server: urls})
}

// startCluster returns the servers' addresses once they can place three replicas.
func startCluster(t *trial) (string, error) {
	routes, err := freeAddresses(clusterSize)
	if err != nil {
		return "", err
	}
	var outputs []io.Reader
	for i, route := range routes {
		stdout, err := t.serve(exec.Command(self, "nats", fmt.Sprintf(`
			server_name: nats-%d
			listen: "127.0.0.1:-1"
			jetstream { store_dir: %q, sync_interval: always }
			cluster { name: bench, listen: %q, routes: ["nats://%s"] }`,
			i, filepath.Join(t.dir, fmt.Sprint("nats-", i)), route, strings.Join(routes, `", "nats://`))), nil)
		if err != nil {
			return "", err
		}
		outputs = append(outputs, stdout)
	}
	urls := make([]string, clusterSize)
	for i := range urls {
		if _, err := fmt.Fscan(outputs[i], &urls[i]); err != nil {
			return "", fmt.Errorf("nats-%d did not start: %w", i, err)
		}
	}
	return strings.Join(urls, ","), nil
}

func freeAddresses(n int) (addresses []string, err error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

// serveNATS runs one of the cluster's servers, and prints its address once it is healthy.
func serveNATS(ctx context.Context, config string) error {
	options := &server.Options{NoSigs: true}
	if err := options.ProcessConfigString(config); err != nil {
		return err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return err
	}
	s.Start()
	defer s.Shutdown()
	if err := eventually(ctx, time.Minute, func() error {
		if health := s.Healthz(nil); health.Error != "" {
			return fmt.Errorf("%s: %s", s.Name(), health.Error)
		}
		return nil
	}); err != nil {
		return err
	}
	fmt.Println(s.ClientURL())
	<-ctx.Done()
	return nil
}
