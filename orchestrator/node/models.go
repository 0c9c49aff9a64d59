package node

import (
	"context"
	"time"

	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/internal/modelloop"
	"github.com/kraal/kraal/orchestrator/worker"
)

// ModelSettings is the part of Settings that docs/models.md describes.
type ModelSettings = modelloop.Settings

// ModelProfile says how to reach a model.
type ModelProfile = modelloop.Profile

// RunModels makes a worker run models' jobs and dreams. It must run steps already.
func RunModels(w *worker.Worker, settings ModelSettings, providers []extension.ModelProvider) error {
	return modelloop.Register(w, settings, providers)
}

// ModelProviders returns the providers that a host's started extensions offer.
func ModelProviders(host *extension.Host) (providers []extension.ModelProvider) {
	for _, adapter := range extension.Adapters[extension.ModelProvider](host) {
		providers = append(providers, adapter.Value)
	}
	return providers
}

// serveModels gives the operations their models, and dreams in the background.
func (n *Node) serveModels() {
	s, settings := n.service, n.config.Settings.Models
	if s.DreamWith(settings.Dreaming); settings.Embedding != "" {
		meaning := modelloop.NewMeaning(settings, ModelProviders(n.extensions))
		s.SearchBy(func(ctx context.Context, query string, texts []string) ([]float64, error) {
			near, err := meaning.Similarity(ctx, query, texts)
			if err != nil {
				n.config.Logger.Warn("searching by words alone", "error", err)
			}
			return near, err
		})
	}
	n.whileLeading(repeat(time.Hour, func(ctx context.Context) {
		if err := s.DreamDaily(ctx, settings.Dreaming); err != nil && ctx.Err() == nil {
			n.config.Logger.Warn("cannot start the daily dreams", "error", err)
		}
	}))
}
