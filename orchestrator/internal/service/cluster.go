package service

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/leader"
)

func (s *Service) serveCluster() {
	serve(s, api.Forward, func(ctx context.Context, _ Call, f api.Forwarded) (any, error) {
		return s.Call(ctx, Call{Caller: f.Caller, Reason: f.Reason, Request: f.Request, ForLeader: true}, f.Op, f.Body)
	})
	serve(s, api.ReportNode, func(_ context.Context, _ Call, node api.NodeInfo) (uint64, error) {
		end := s.Projection.Head().Events
		node.SeenAt, node.Lag = time.Now(), end-min(node.Events, end)
		s.standbys.Store(node.Name, node)
		return end, nil
	})
	serve(s, api.ListServers, func(ctx context.Context, _ Call, _ api.None) ([]stream.Server, error) { return s.Node.Servers(ctx) })
	serve(s, api.ListNodes, func(context.Context, Call, api.None) ([]api.NodeInfo, error) {
		self := s.Node.Describe()
		self.Leading, self.SeenAt = true, time.Now()
		nodes := []api.NodeInfo{self}
		for name, value := range s.standbys.Range {
			if node := value.(api.NodeInfo); time.Since(node.SeenAt) > 3*api.ReportEvery || node.Name == self.Name {
				s.standbys.Delete(name)
			} else {
				nodes = append(nodes, node)
			}
		}
		slices.SortFunc(nodes, func(a, b api.NodeInfo) int { return strings.Compare(a.Name, b.Name) })
		return nodes, nil
	})
}

// forward has the leader carry out a call that has reached a standby, so that
// every node gives the same answers.
func (s *Service) forward(ctx context.Context, call Call, op operation, request []byte) (any, error) {
	if call.ForLeader {
		return nil, leader.ErrStandby
	}
	body, err := decode[json.RawMessage](op.Name, request) // it travels inside another request
	if err != nil {
		return nil, err
	}
	reply, err := s.Node.Forward(ctx, api.Forwarded{Caller: call.Caller, Reason: call.Reason, Request: call.Request, Op: op.Name, Body: body})
	if err != nil {
		return nil, err
	}
	response := reflect.New(op.Response)
	if err := json.Unmarshal(reply, response.Interface()); err != nil {
		return nil, err
	}
	return response.Elem().Interface(), nil
}
