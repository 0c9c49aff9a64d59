package node

import (
	"context"
	"fmt"

	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/internal/front"
)

// startMessaging starts the ways in and out on which nobody waits for a reply.
func (n *Node) startMessaging(ctx context.Context) error {
	defer close(n.serving) // only now may a token's holder publish to the intake
	n.background(front.NewNotices(n.conn, n.service, n.server.Heard).Run)
	count := map[string]int{}
	for _, channel := range extension.Adapters[extension.Channel](n.extensions) {
		count[channel.Extension]++
		feed, err := front.Feed(ctx, n.js, n.service, fmt.Sprint(channel.Extension, ".", count[channel.Extension]), channel.Value)
		if err != nil {
			return err
		}
		n.extensions.Supervise(channel.Extension, feed)
	}
	if n.config.Automatic && n.config.Settings.Listen == "" {
		return nil // no publisher knows its port, and a command is waiting for it
	}
	intake, err := front.OpenIntake(ctx, n.js, n.service, n.config.Logger)
	if err == nil {
		n.background(intake.Run)
	}
	return err
}
