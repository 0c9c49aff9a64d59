package mcporter

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/sandbox/egress"
)

const usage = `usage: mcporter list [SERVER[.TOOL]] [--schema] [--json]
       mcporter call SERVER.TOOL [--json -|JSON] [NAME=VALUE]... [--output json|text] [--timeout MS]
`

// Main is the mcporter command inside a sandbox. It returns 0, 1 if the request
// or the tool failed, or 2 for wrong usage.
func Main(args []string) int {
	return run(args, os.Getenv("HTTP_PROXY"), os.Stdin, os.Stdout, os.Stderr)
}

// command is a parsed command line.
type command struct {
	request
	schema, json bool
	output       string
	timeout      time.Duration
}

func run(args []string, proxy string, stdin io.Reader, stdout, stderr io.Writer) int {
	c, err := parse(args, stdin)
	if errors.Is(err, pflag.ErrHelp) {
		fmt.Fprint(stdout, usage)
		return 0
	} else if err != nil {
		fmt.Fprintf(stderr, "mcporter: %v\n%s", err, usage)
		return 2
	}
	answer, err := c.send(proxy)
	if err == nil && answer.Error != nil {
		err = answer.Error
	}
	if err == nil && c.Call {
		err = c.printResult(stdout, answer.Result)
	} else if err == nil {
		err = c.printList(stdout, answer)
	}
	if p := problem.From(err); p != nil {
		if fmt.Fprintln(stderr, "mcporter:", p.Message); p.Hint != "" {
			fmt.Fprintln(stderr, "hint:", p.Hint)
		}
		return 1
	}
	return 0
}

func parse(args []string, stdin io.Reader) (c command, err error) {
	if len(args) > 0 && (args[0] == "-h" || args[0] == "--help") {
		return c, pflag.ErrHelp
	}
	if len(args) == 0 || args[0] != "list" && args[0] != "call" {
		return c, errors.New("in Kraal's sandbox, the commands are list and call")
	}
	flags := pflag.NewFlagSet("mcporter", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	milliseconds := flags.Uint32("timeout", 0, "")
	payload := "{}"
	if c.Call = args[0] == "call"; c.Call {
		flags.StringVar(&payload, "json", payload, "")
		flags.StringVar(&payload, "args", payload, "")
		flags.StringVar(&c.output, "output", "text", "")
	} else {
		flags.BoolVar(&c.schema, "schema", false, "")
		flags.BoolVar(&c.json, "json", false, "")
	}
	if err := flags.Parse(args[1:]); err != nil {
		return c, err
	}
	c.Selector, c.timeout = flags.Arg(0), time.Duration(*milliseconds)*time.Millisecond
	switch {
	case !c.Call && flags.NArg() > 1:
		return c, errors.New("list takes one server or tool")
	case !c.Call:
		return c, nil
	case c.Selector == "":
		return c, errors.New("call needs SERVER.TOOL")
	case c.output != "json" && c.output != "text":
		return c, fmt.Errorf("--output must be json or text, not %q", c.output)
	}
	source := io.Reader(strings.NewReader(payload))
	if payload == "-" {
		source = stdin
	}
	c.Arguments, err = readArguments(source, flags.Args()[1:])
	return c, err
}

// readArguments joins a JSON object with pairs, whose values are JSON or text.
func readArguments(object io.Reader, pairs []string) (json.RawMessage, error) {
	data, err := io.ReadAll(io.LimitReader(object, maxRequest+1))
	if err != nil {
		return nil, err
	} else if len(data) > maxRequest {
		return nil, fmt.Errorf("the arguments are over %d MiB", maxRequest>>20)
	}
	var arguments map[string]json.RawMessage
	if err := json.Unmarshal(data, &arguments); err != nil || arguments == nil {
		return nil, errors.New(`the arguments must be one JSON object, such as {"query": "x"}`)
	}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("%q is not NAME=VALUE", pair)
		}
		if arguments[name] = json.RawMessage(value); !json.Valid(arguments[name]) {
			if arguments[name], err = json.Marshal(value); err != nil {
				return nil, err
			}
		}
	}
	return json.Marshal(arguments)
}

// send asks the broker, which answers behind the sandbox's proxy.
func (c command) send(proxy string) (answer reply, err error) {
	through, err := url.Parse(proxy)
	if err != nil || through.Host == "" {
		return answer, problem.New(problem.Unavailable, "HTTP_PROXY does not lead to Kraal").
			WithHint("run mcporter in a step, and leave HTTP_PROXY as the sandbox set it")
	}
	body, err := json.Marshal(c.request)
	if err != nil {
		return answer, err
	}
	r, err := http.NewRequestWithContext(context.Background(), http.MethodPost, "http://"+egress.WorkerHost+"/mcp", bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(through), DisableKeepAlives: true}, Timeout: c.timeout}
	response, err := client.Do(r)
	if os.IsTimeout(err) {
		return answer, problem.New(problem.Limit, "%s gave no answer in %v", c.Selector, c.timeout)
	} else if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer, err
}
