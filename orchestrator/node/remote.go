package node

import (
	"context"
	"log/slog"

	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension"
)

// StartOnWorker starts, for a worker that is no node, those extensions that run
// on workers and that its server has enabled. The caller closes the host.
func StartOnWorker(ctx context.Context, client *orchestrator.Client, logger *slog.Logger, extensions ...extension.Extension) (*extension.Host, error) {
	enabled, err := orchestrator.Call(ctx, client, api.WorkerExtensions, api.None{})
	if err != nil {
		return nil, err
	}
	host, err := extension.NewHost(logger, extensions...)
	if err != nil {
		return nil, err
	}
	for _, id := range host.IDs() {
		if settings, ok := enabled[id]; ok {
			host.Start(ctx, id, func() (extension.Settings, error) { return settings, nil })
		}
	}
	return host, nil
}
