package node

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
)

// defaultMinFreeDisk is kept for the results of jobs that are already admitted.
const defaultMinFreeDisk = 256 << 20

// leastToReopen is the room without which JetStream would only be stuck again.
const leastToReopen = 8 << 20

// freeDisk returns the room on the data folder's disk.
func (n *Node) freeDisk() (userfile.Size, error) {
	var disk unix.Statfs_t
	err := unix.Statfs(string(n.dir), &disk)
	return userfile.Size(disk.Bavail) * userfile.Size(disk.Bsize), err
}

// checkDisk refuses new jobs when the data folder's disk is nearly full.
func (n *Node) checkDisk() error {
	free, err := n.freeDisk()
	if least := cmp.Or(n.config.Settings.MinFreeDisk, defaultMinFreeDisk); err == nil && free < least {
		return problem.New(problem.Full, "the server's disk has %d MiB free, and new jobs need %s", free>>20, least).
			WithHint("free some space, as with `kraal gc`, or lower min_free_disk in kraal.yaml")
	}
	return err
}

// outlastFullDisk answers for embedded streams that a full disk has stopped, so
// that writers get a refusal rather than silence, and reopens them when there is room.
func (n *Node) outlastFullDisk(ctx context.Context) error {
	var (
		standIns []*nats.Subscription
		look     <-chan time.Time
	)
	for {
		select {
		case <-ctx.Done():
			return nil
		case name := <-n.server.Stuck():
			n.config.Logger.Error("the disk is full; changes are refused until there is room", "stream", name)
			standIn, err := n.standIn(ctx, name)
			if err != nil {
				return err
			}
			standIns, look = append(standIns, standIn), time.Tick(250*time.Millisecond)
		case <-look:
			if free, _ := n.freeDisk(); free < leastToReopen {
				continue
			}
			for _, standIn := range standIns {
				_ = standIn.Unsubscribe() // fails only once the connection has done it
			}
			if err := n.conn.Flush(); err != nil { // or a stand-in could refuse what is stored
				return err
			} else if err := n.server.Reopen(); err != nil {
				return err
			}
			n.config.Logger.Info("the disk has room again")
			standIns, look = nil, nil
		}
	}
}

func (n *Node) standIn(ctx context.Context, name string) (*nats.Subscription, error) {
	stuck, err := n.js.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	const insufficientResources = 10023
	refusal, err := json.Marshal(map[string]any{
		"stream": name, "error": jetstream.APIError{Code: 503, ErrorCode: insufficientResources, Description: "the server's disk is full"},
	})
	if err != nil {
		return nil, err
	}
	return n.conn.Subscribe(stuck.CachedInfo().Config.Subjects[0], func(msg *nats.Msg) { _ = msg.Respond(refusal) })
}
