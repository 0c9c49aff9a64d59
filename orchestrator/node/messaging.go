package node

import (
	"context"
	"fmt"

	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/internal/front"
)

// startMessaging starts the ways in and out on which nobody waits for a reply.
func (n *Node) startMessaging(ctx context.Context) error {
	defer close(n.serving)                            // only now may a token's holder publish to the intake
	heard := func(string) bool { return n.leading() } // external NATS does not tell
	if !n.clustered() {
		heard = n.server.Heard
	}
	n.background(front.NewNotices(n.conn, n.service, heard).Run)
	count := map[string]int{}
	for _, channel := range extension.Adapters[extension.Channel](n.extensions) {
		count[channel.Extension]++
		feed, err := front.Feed(ctx, n.js, n.service, fmt.Sprint(channel.Extension, ".", count[channel.Extension]), channel.Value)
		if err != nil {
			return err
		}
		n.extensions.Supervise(channel.Extension, func(ctx context.Context) error { return n.office.each(ctx, feed) })
	}
	if n.config.Automatic && n.config.Settings.Listen == "" {
		return nil // no publisher knows its port, and a command is waiting for it
	}
	intake, err := front.OpenIntake(ctx, n.js, n.service, n.config.Logger)
	if err == nil {
		n.whileLeading(intake.Run)
	}
	return err
}
