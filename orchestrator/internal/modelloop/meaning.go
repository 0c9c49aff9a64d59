package modelloop

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/extension"
)

const (
	embedBatch   = 64
	embedTimeout = 15 * time.Second // less than a client waits; a later search goes on from the vectors so far
	maxVectors   = 20_000
)

// Meaning compares texts by an embedding model, and remembers their vectors. It
// is safe for concurrent use.
type Meaning struct {
	open func() (*model, error)

	mu      sync.Mutex
	vectors map[string][]float32
}

// NewMeaning returns the Meaning of the settings' embedding model.
func NewMeaning(settings Settings, providers []extension.ModelProvider) *Meaning {
	return &Meaning{
		open:    sync.OnceValues(func() (*model, error) { return settings.open(settings.Embedding, providers) }),
		vectors: map[string][]float32{},
	}
}

// Similarity returns the cosine of the query with each text.
func (m *Meaning) Similarity(ctx context.Context, query string, texts []string) ([]float64, error) {
	ctx, cancel := context.WithTimeout(ctx, embedTimeout)
	defer cancel()
	vectors, err := m.embed(ctx, append([]string{query}, texts...))
	if err != nil {
		return nil, err
	}
	cosines := make([]float64, len(texts))
	for i, vector := range vectors[1:] {
		for j := range min(len(vector), len(vectors[0])) {
			cosines[i] += float64(vector[j] * vectors[0][j])
		}
	}
	return cosines, nil
}

// embed returns a vector of length one for each text.
func (m *Meaning) embed(ctx context.Context, texts []string) ([][]float32, error) {
	model, err := m.open()
	if err != nil {
		return nil, err
	}
	embedder, ok := model.Model.(extension.Embedder)
	if !ok {
		return nil, problem.New(problem.Invalid, "the provider %s has no embeddings", model.profile.Provider).WithHint("change embedding_model in kraal.yaml")
	}
	vectors := make([][]float32, len(texts))
	var missing []int
	m.mu.Lock()
	for i, text := range texts {
		if vectors[i] = m.vectors[text]; vectors[i] == nil {
			missing = append(missing, i)
		}
	}
	m.mu.Unlock()
	for batch := range slices.Chunk(missing, embedBatch) {
		asked := make([]string, len(batch))
		for j, i := range batch {
			asked[j] = texts[i]
		}
		found, err := embedder.Embed(ctx, asked)
		if err != nil {
			return nil, model.explain(problem.Failed, "gave no embeddings", err)
		}
		m.mu.Lock()
		if len(m.vectors) > maxVectors {
			clear(m.vectors)
		}
		for j, i := range batch {
			vectors[i] = unit(found[j])
			m.vectors[texts[i]] = vectors[i]
		}
		m.mu.Unlock()
	}
	return vectors, nil
}

func unit(vector []float64) []float32 {
	var square float64
	for _, x := range vector {
		square += x * x
	}
	scaled := make([]float32, len(vector))
	for i, x := range vector {
		scaled[i] = float32(x / max(math.Sqrt(square), math.SmallestNonzeroFloat64))
	}
	return scaled
}
