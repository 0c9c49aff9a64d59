package stream

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// ServerReports is where NATS's servers say how their JetStream is set up. Only
// the system account may ask, unless it exports this subject as a service.
const ServerReports = "$SYS.REQ.SERVER.PING.JSZ"

// Server is a NATS server that holds a copy of the log.
type Server struct {
	Name    string `json:"name"`
	Leading bool   `json:"leading"`
	Current bool   `json:"current"`
	Lag     uint64 `json:"lag"` // in Raft's entries

	// Seen says whether the server gave the rest.
	Seen       bool  `json:"seen"`
	SyncAlways bool  `json:"sync_always"`
	Used       int64 `json:"used"` // bytes of Limit
	Limit      int64 `json:"limit"`
}

// Servers returns those that hold the log, by name.
func Servers(ctx context.Context, js jetstream.JetStream) ([]Server, error) {
	log, err := describe(ctx, js, LogStream)
	if err != nil {
		return nil, err
	}
	servers := []Server{{Name: js.Conn().ConnectedServerName(), Leading: true, Current: true}}
	if group := log.Cluster; group != nil {
		if servers[0].Name = group.Leader; group.Leader == "" {
			servers = nil
		}
		for _, replica := range group.Replicas {
			servers = append(servers, Server{Name: replica.Name, Current: replica.Current && !replica.Offline, Lag: replica.Lag})
		}
	}
	slices.SortFunc(servers, func(a, b Server) int { return strings.Compare(a.Name, b.Name) })
	return servers, askServers(ctx, js, servers)
}

// askServers fills in what the servers tell within a moment, which may be nothing.
func askServers(ctx context.Context, js jetstream.JetStream, servers []Server) error {
	conn := js.Conn()
	replies, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return err
	}
	defer func() { _ = replies.Unsubscribe() }() // fails only once the connection has done it
	if err := conn.PublishRequest(ServerReports, replies.Subject, nil); err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, firstWait)
	defer cancel()
	for slices.ContainsFunc(servers, func(s Server) bool { return !s.Seen }) {
		var report struct {
			Server struct{ Name string }
			Data   struct {
				Storage int64
				Config  struct {
					SyncAlways bool  `json:"sync_always"`
					MaxStorage int64 `json:"max_storage"`
				}
			}
		}
		msg, err := replies.NextMsgWithContext(waiting)
		if err != nil || json.Unmarshal(msg.Data, &report) != nil {
			break
		}
		if i := slices.IndexFunc(servers, func(s Server) bool { return s.Name == report.Server.Name }); i >= 0 && report.Data.Config.MaxStorage != 0 {
			s := &servers[i]
			s.Seen, s.SyncAlways, s.Used, s.Limit = true, report.Data.Config.SyncAlways, report.Data.Storage, report.Data.Config.MaxStorage
		}
	}
	return context.Cause(ctx)
}
