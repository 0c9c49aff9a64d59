package faulttest

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/cli"
	"github.com/kraal/kraal/orchestrator/internal/clustertest"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/worker"
)

// roleVariable holds, as JSON, the role of a copy of the test binary.
const roleVariable = "KRAAL_FAULTTEST_ROLE"

// role is what a process is to be.
type role struct {
	Is     string // "nats", "node", "worker" or "kraal", which is the command
	Name   string
	Dir    string
	Server string // a cluster's URLs
	Config string // a NATS server's file
}

func TestMain(m *testing.M) {
	node.Init()
	var r role
	if json.Unmarshal([]byte(os.Getenv(roleVariable)), &r) != nil {
		os.Exit(m.Run())
	}
	switch r.Is {
	case "nats":
		r.beNATS()
	case "node":
		r.beNode()
	case "worker":
		r.beWorker()
	case "kraal":
		cli.Main()
	}
}

// obey echoes each line of stdin once it has been carried out. It returns when
// the test has gone, so that no process outlives that.
func obey(do func(order string)) {
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		do(orders.Text())
		fmt.Println(orders.Text())
	}
}

// beNATS echoes an order once the server is healthy.
func (r role) beNATS() {
	server, err := clustertest.New(r.Config)
	if err != nil {
		log.Fatal(err)
	}
	server.ConfigureLogger()
	server.Start()
	obey(func(string) {
		for parent := os.Getppid(); server.Healthz(nil).Error != "" && os.Getppid() == parent; {
			time.Sleep(100 * time.Millisecond)
		}
	})
}

// beNode takes a duration as an order to be wrong about the time by that much.
func (r role) beNode() {
	var skew atomic.Int64
	config := node.Config{
		Data: r.Dir, Server: r.Server,
		Clock:    func() time.Time { return time.Now().Round(0).Add(time.Duration(skew.Load())) },
		Settings: node.Settings{Name: r.Name, Slots: 4, Agents: map[string]node.AgentSettings{}},
	}
	for agent, limit := range runningLimits() {
		config.Settings.Agents[agent] = node.AgentSettings{MaxRunning: limit}
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	n, err := node.Start(ctx, config)
	if err != nil {
		log.Fatal(err)
	}
	go func() { log.Fatal("the node has stopped: ", n.Wait()) }()
	obey(func(order string) {
		if by, err := time.ParseDuration(order); err == nil {
			skew.Store(int64(by))
		}
	})
}

func (r role) beWorker() {
	options := orchestrator.Options{Data: r.Dir, Server: r.Server}
	client, err := orchestrator.Connect(options)
	for start := time.Now(); err != nil && time.Since(start) < patience; { // all of NATS may be down
		time.Sleep(100 * time.Millisecond)
		client, err = orchestrator.Connect(options)
	}
	if err != nil {
		log.Fatal(err)
	}
	w := worker.New(client, worker.Config{Name: r.Name, Dir: r.Dir, Slots: 48})
	worker.Handle(w, taskKind, carryOut)
	go func() { log.Fatal("the worker has stopped: ", w.Run(context.Background())) }()
	obey(func(string) {})
}
