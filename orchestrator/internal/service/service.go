// Package service authorises and carries out the operations of package api.
// Changes go through the leader, and reads come from the projection. Every
// front calls Service.Call, so access is the same on all of them.
package service

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/goccy/go-json"

	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/leader"
	"github.com/kraal/kraal/orchestrator/internal/projection"
	"github.com/kraal/kraal/orchestrator/internal/secrets"
	"github.com/kraal/kraal/workspace"
)

// Config is what the operations work with.
type Config struct {
	Leader     *leader.Leader
	Projection *projection.Projection
	Store      *stream.Blobs
	Secrets    *secrets.Store
	Node       Node
	Notary     Notary
	Extensions *extension.Host
	TokenKey   []byte // the secret from which tokens are made
	MaxRate    int    // each agent's and auditor's requests in a second
}

// Node is what the operations need of the process that serves them.
type Node interface {
	// LiveOutput asks a worker for the output of a step that it is running.
	LiveOutput(ctx context.Context, worker string, request api.OutputRequest) api.Output
	// Room refuses new work when the store is nearly full.
	Room() error
	// Stop begins to shut the node down.
	Stop() error
	// Leading reports whether the projection has all that was ever acknowledged.
	Leading() bool
	// CatchUp returns once it has all that had been when it was called.
	CatchUp(ctx context.Context) error
	// Forward passes a call to the leader.
	Forward(ctx context.Context, call api.Forwarded) (json.RawMessage, error)
	// Link signs a browser in to its console. It is the zero SignIn if it serves none.
	Link(ctx context.Context, caller api.Caller) (api.SignIn, error)
	Describe() api.NodeInfo
	Servers(ctx context.Context) ([]stream.Server, error)
}

// Service is safe for concurrent use.
type Service struct {
	Config
	operations map[string]operation
	trees      workspace.Recent
	sweeping   sync.Mutex
	standings  sync.Map // by token id
	allowances sync.Map // by caller
	standbys   sync.Map // by name
}

// Operation describes an operation to a front.
type Operation struct {
	Name              string
	Access            api.Access
	Request, Response reflect.Type
}

type operation struct {
	Operation
	call func(context.Context, Call, []byte) (any, error)
}

// New returns the service of every operation.
func New(config Config) *Service {
	s := &Service{Config: config, operations: map[string]operation{}}
	s.serveSubmission()
	s.serveReads()
	s.serveControl()
	s.serveSchedules()
	s.serveWork()
	s.serveLibrary()
	s.serveSpace()
	s.serveAudit()
	s.serveSeals()
	s.serveNode()
	s.serveSecrets()
	s.serveCluster()
	s.serveFiles()
	s.serveTokens()
	s.serveExtensions()
	return s
}

// serve binds an operation to the function that carries it out.
func serve[Req, Resp any](s *Service, op api.Op[Req, Resp], do func(context.Context, Call, Req) (Resp, error)) {
	described := Operation{op.Name, op.Access, reflect.TypeFor[Req](), reflect.TypeFor[Resp]()}
	s.operations[op.Name] = operation{described, func(ctx context.Context, call Call, body []byte) (any, error) {
		request, err := decode[Req](op.Name, body)
		if err != nil {
			return nil, err
		}
		return do(ctx, call, request)
	}}
}

// decode reads a request strictly. An empty body is the zero request.
func decode[Req any](op string, body []byte) (request Req, err error) {
	if len(body) == 0 {
		return request, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	if err = decoder.Decode(&request); err == nil && len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
		err = errors.New("more follows its first value")
	}
	if err != nil {
		return request, problem.New(problem.Invalid, "the request for %s is malformed: %.300v", op, err).WithHint("send one JSON value, with the fields that /openapi.json lists")
	}
	return request, nil
}

// Operations lists every operation but those between nodes, by name.
func (s *Service) Operations() (all []Operation) {
	for _, name := range slices.Sorted(maps.Keys(s.operations)) {
		if op := s.operations[name]; op.Access != api.Nodes {
			all = append(all, op.Operation)
		}
	}
	return all
}

// Call is one request's circumstances.
type Call struct {
	api.Caller
	Reason  string
	Request string // the same on each resend
	// ForLeader means that the leader has this call too, so a standby refuses it
	// with leader.ErrStandby rather than forward it.
	ForLeader bool
}

// Limits on what a call adds to each of its events, in bytes.
const (
	maxReason  = 2 << 10
	maxRequest = 64
)

// Call carries out the named operation, whose request is JSON.
func (s *Service) Call(ctx context.Context, call Call, name string, request []byte) (any, error) {
	op, known := s.operations[name]
	switch {
	case !known:
		return nil, problem.New(problem.NotFound, "there is no operation %.64q", name).WithHint("the server may be older than the client")
	case !op.Access.Allows(call.Role):
		return nil, call.May(name, op.Access)
	case len(call.Reason) > maxReason || len(call.Request) > maxRequest || len(call.Name) > api.MaxName:
		return nil, problem.New(problem.TooLarge, "the reason, the request's id or the caller's name is too long").
			WithHint("their limits are %d, %d and %d bytes", maxReason, maxRequest, api.MaxName)
	}
	for _, text := range []*string{&call.Name, &call.Reason, &call.Request} {
		*text = strings.ToValidUTF8(*text, "\uFFFD") // as the log will have it
	}
	done, err := s.Admit(call.Caller)
	if err != nil {
		return nil, err
	}
	defer done()
	if !s.Node.Leading() {
		return s.forward(ctx, call, op, request)
	}
	response, err := op.call(ctx, call, request)
	if v := reflect.ValueOf(response); v.Kind() == reflect.Slice && v.IsNil() {
		response = []struct{}{} // a list is never null
	}
	return response, err
}

// May refuses a caller who lacks the access that the named operation needs.
func (c Call) May(name string, access api.Access) error {
	if !access.Allows(c.Role) {
		return problem.New(problem.Forbidden, "the role %s may not call %s", c.Role, name).WithHint("use other credentials")
	}
	return nil
}

// scope returns the agent that a call is about: the one it names, which may be
// "" for all, unless the caller is an agent, who can mean only itself.
func (c Call) scope(agent string) (string, error) {
	if c.Role != api.Agent {
		return agent, nil
	}
	if cmp.Or(agent, c.Name) != c.Name {
		return "", problem.New(problem.Forbidden, "the agent %s cannot act as %s", c.Name, agent).WithHint("leave the agent out")
	}
	return c.Name, nil
}

// owner is scope for what must belong to one agent.
func (c Call) owner(agent string) (string, error) {
	agent, err := c.scope(agent)
	return cmp.Or(agent, api.DefaultAgent), err
}

// command is for an action that is harmless to decide twice.
func (c Call) command(action core.Action) core.Command {
	return core.Command{Actor: c.Actor(), Reason: c.Reason, Do: action}
}

// once commits an action, unless an earlier copy of this call already has.
func (s *Service) once(ctx context.Context, call Call, action core.Action) error {
	cmd := call.command(action)
	if cmd.Request = call.Request; call.Role == api.Agent && call.Request != "" {
		cmd.Request = call.Name + "/" + call.Request // so that it cannot pass for another's
	}
	_, err := s.commit(ctx, cmd)
	return err
}

func (s *Service) commit(ctx context.Context, cmd core.Command) (*api.Record, error) {
	outcomes, err := s.Leader.Do(ctx, cmd)
	if err != nil {
		return nil, err
	}
	return outcomes[0].Job, outcomes[0].Err
}
