package orchestrator_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"sync"

	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/worker"
)

// embed starts a node in this process, whose main must have called node.Init,
// and returns its client. With `kraal serve` running, Connect alone will do.
func embed(ctx context.Context) (client *orchestrator.Client, data string, stop func()) {
	data, err := os.MkdirTemp("", "kraal")
	if err != nil {
		log.Fatal(err)
	}
	// The examples' own commands need no sandbox, and so run on any machine.
	n, err := node.Start(ctx, node.Config{Data: data, Settings: node.Settings{Sandbox: "none"}})
	if err != nil {
		log.Fatal(err)
	}
	if client, err = orchestrator.Connect(orchestrator.Options{Data: data}); err != nil {
		log.Fatal(err)
	}
	return client, data, func() {
		client.Close()
		_, _ = n.Close(), os.RemoveAll(data)
	}
}

// Submit a job, wait for it, and read a file that it made.
func Example() {
	ctx := context.Background()
	client, _, stop := embed(ctx)
	defer stop()

	job, err := client.Submit(ctx, api.Request{
		Files: map[string]string{"names.txt": "kudu\neland\n"},
		Steps: []api.Step{{Run: "sort names.txt > sorted.txt"}},
	})
	if err == nil {
		job, err = client.Wait(ctx, job.ID)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(job.Status, job.Artifacts[0].Path)

	files, err := client.Workspace(ctx, job.ID, 0)
	if err != nil {
		log.Fatal(err)
	}
	sorted, err := files.Open(ctx, "sorted.txt")
	if err != nil {
		log.Fatal(err)
	}
	defer sorted.Close()
	_, _ = io.Copy(os.Stdout, sorted)
	// Output:
	// succeeded sorted.txt
	// eland
	// kudu
}

func ExampleClient_Follow() {
	ctx := context.Background()
	client, _, stop := embed(ctx)
	defer stop()

	job, err := client.Submit(ctx, api.Request{Steps: []api.Step{{Run: "echo one"}, {Run: "echo two"}}})
	if err == nil {
		job, err = client.Follow(ctx, job.ID, orchestrator.Observer{
			Began:  func(_ api.Job, step api.JobStep) { fmt.Println("$", step.Run) },
			Stdout: os.Stdout,
		})
	}
	fmt.Println(job.Status, err)
	// Output:
	// $ echo one
	// one
	// $ echo two
	// two
	// succeeded <nil>
}

// A Go function runs the jobs of one kind.
func Example_handler() {
	ctx, cancel := context.WithCancel(context.Background())
	client, data, stop := embed(ctx)
	defer stop()

	type text struct {
		Body string `json:"body"`
	}
	w := worker.New(client, worker.Config{Dir: data + "/handlers"})
	worker.Handle(w, "count-words", func(_ context.Context, _ *worker.Job, args text) (int, error) {
		return len(strings.Fields(args.Body)), nil
	})
	var working sync.WaitGroup
	working.Go(func() {
		if err := w.Run(ctx); err != nil {
			log.Print(err)
		}
	})
	defer working.Wait()
	defer cancel()

	job, err := client.Submit(ctx, api.Request{Kind: "count-words", Args: text{"every change is an event"}})
	if err == nil {
		job, err = client.Wait(ctx, job.ID)
	}
	fmt.Println(string(job.Result), err)
	// Output: 5 <nil>
}

// Call reaches any operation. Here an admin makes a token, with which a client
// can do only what an agent may.
func ExampleCall() {
	ctx := context.Background()
	admin, data, stop := embed(ctx)
	defer stop()

	token, err := orchestrator.Call(ctx, admin, api.CreateToken, api.TokenRequest{Name: "analyst", Role: api.Agent})
	if err != nil {
		log.Fatal(err)
	}
	agent, err := orchestrator.Connect(orchestrator.Options{Data: data, Token: token.Text})
	if err != nil {
		log.Fatal(err)
	}
	defer agent.Close()
	_, err = orchestrator.Call(ctx, agent, api.ListTokens, api.None{})
	fmt.Println(err)
	// Output: the role agent may not call token.list
}
