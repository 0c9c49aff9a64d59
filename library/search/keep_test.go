package search

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestKeepRanksAsANewIndex(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	words := strings.Fields("table tables chart sum report reports draw plot merge split")
	text := func() (text string) {
		for range random.IntN(5) {
			text += words[random.IntN(len(words))] + " "
		}
		return text
	}
	kept := NewIndex(3, 1)
	var docs [][]string
	for round := range 200 {
		for range random.IntN(6) {
			docs = append(docs, []string{text(), text()})
			kept.Add(docs[len(docs)-1]...)
		}
		order := random.Perm(len(docs))[:max(0, len(docs)-random.IntN(7))]
		kept.Keep(order)
		fresh, before := NewIndex(3, 1), docs
		docs = nil
		for _, doc := range order {
			docs = append(docs, before[doc])
			fresh.Add(before[doc]...)
		}
		query := text()
		if got, want := kept.Search(query, 0, nil), fresh.Search(query, 0, nil); !slices.Equal(got, want) || len(kept.terms) != len(fresh.terms) {
			t.Fatalf("round %d, %q: got %v of %d terms, want %v of %d", round, query, got, len(kept.terms), want, len(fresh.terms))
		}
	}
}
