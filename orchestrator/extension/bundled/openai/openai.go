// Package openai is the model provider for OpenAI's Chat Completions and
// Embeddings protocols, which Ollama, vLLM and llama.cpp speak too. These
// services cache a prompt's beginning without being asked.
//
// It makes three plain requests, and makes them itself: merely to import OpenAI's
// SDK adds some 25 MB to a program, much of which every start of it touches.
package openai

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/kraal/kraal/orchestrator/extension"
)

// Provider is the extension, and its one adapter.
type Provider struct{}

// ID implements extension.Extension.
func (Provider) ID() string { return "openai" }

// Describe implements extension.Describer.
func (Provider) Describe() extension.Info {
	return extension.Info{Name: "OpenAI-compatible models", Description: "Reaches OpenAI, Ollama, vLLM, llama.cpp and other servers of that protocol", OnByDefault: true, OnWorkers: true}
}

// Start implements extension.Extension.
func (p Provider) Start(context.Context, extension.Env) (extension.Parts, error) {
	return extension.Parts{Adapters: []any{p}}, nil
}

// Protocol implements extension.ModelProvider.
func (p Provider) Protocol() string { return p.ID() }

// Open implements extension.ModelProvider. The model is an extension.Embedder and
// an extension.WebSearcher too.
func (Provider) Open(at extension.Endpoint) extension.Model {
	at.URL = cmp.Or(at.URL, "https://api.openai.com/v1/")
	m := &model{Endpoint: at}
	if u, err := url.Parse(at.URL); err == nil {
		m.official = strings.HasSuffix(u.Hostname(), ".openai.com") || strings.HasSuffix(u.Hostname(), ".azure.com")
	}
	return m
}

type model struct {
	extension.Endpoint
	official bool // it has the protocol's newer fields, and may refuse the older
}

func (m *model) Embed(ctx context.Context, texts []string) ([][]float64, error) {
	var reply struct {
		Data []struct {
			Index     int       `json:"index"`
			Embedding []float64 `json:"embedding"`
		} `json:"data"`
	}
	if err := m.post(ctx, "embeddings", object{"model": m.Model, "input": texts}, &reply); err != nil {
		return nil, err
	}
	vectors := make([][]float64, len(texts))
	for _, item := range reply.Data {
		if 0 <= item.Index && item.Index < len(texts) {
			vectors[item.Index] = item.Embedding
		}
	}
	for i, vector := range vectors {
		if len(vector) == 0 {
			return nil, fmt.Errorf("the reply has no vector for text %d of %d", i+1, len(texts))
		}
	}
	return vectors, nil
}
