package research

import (
	"cmp"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/kraal/kraal/library/search"
)

// The figures in this file were settled on questions about public documentation.
const (
	candidates  = 100 // passages read closely, of those that BM25 ranks first
	maxEvidence = 10  // passages quoted
	weakest     = 0.5 // of the best score: a passage below it is not quoted
	synonym     = 0.7 // what a synonym is worth beside the word asked
	closeness   = 0.2 // bonus for keywords within one sentence, and again within one block
	thinness    = 0.2 // penalty for a passage with no sentences, such as a list of links
)

// answerBar is the coverage that makes a passage an answer. The more passages
// there are, the more of a question one of them will cover by chance.
func answerBar(passages int) float64 {
	return min(0.27+0.065*math.Log10(float64(max(passages, 20))), 0.47)
}

var sentenceEnd = pattern(`[.?!]\s|[。？！\n]`)

// findings is what the sources hold on a question.
type findings struct {
	searched int        // passages
	answered bool       // whether the evidence is close enough to be taken for an answer
	evidence []evidence // best first
	unknown  []string   // words of the question that no source uses
}

type evidence struct {
	passage
	source   source
	score    float64
	coverage float64 // the share of the question held by it and by its best sentence, averaged
}

// find ranks every passage by BM25, then reads the best again to see how closely
// they hold the keywords together. Only those few are kept in memory as text.
func find(workspace *os.Root, sources []source, q question) (*findings, error) {
	type place struct{ source, passage int }
	var places []place
	index := search.NewIndex(1, 0.4, 2, 1).Only(q.terms()...) // see evidence.fields
	read := func(s source) ([]evidence, error) { return s.evidence(workspace) }
	for all, err := range inOrder(sources, read) {
		if err != nil {
			return nil, err
		}
		for i, e := range all {
			index.Add(e.fields()...)
			places = append(places, place{e.source.Number - 1, i})
		}
	}
	found := &findings{searched: len(places), unknown: q.weigh(index)}

	var all []evidence
	reread := map[int][]evidence{}
	for _, hit := range search.Best(q.scores(index, len(places)), candidates, nil) {
		at := places[hit.Doc]
		if reread[at.source] == nil {
			var err error
			if reread[at.source], err = read(sources[at.source]); err != nil {
				return nil, err
			}
		}
		e := reread[at.source][at.passage]
		e.score = hit.Score
		if !slices.ContainsFunc(all, func(seen evidence) bool { return slices.Equal(seen.blocks, e.blocks) }) {
			e.judge(q)
			all = append(all, e)
		}
	}
	slices.SortStableFunc(all, func(a, b evidence) int { return cmp.Compare(b.score, a.score) })
	for _, e := range all[:min(len(all), maxEvidence)] {
		if e.score >= weakest*all[0].score {
			found.evidence = append(found.evidence, e)
			found.answered = found.answered || e.coverage >= answerBar(len(places))
		}
	}
	return found, nil
}

// evidence returns the source's passages, not yet scored.
func (s source) evidence(workspace *os.Root) ([]evidence, error) {
	doc, err := s.open(workspace)
	if err != nil {
		return nil, err
	}
	var all []evidence
	for _, p := range doc.passages() {
		all = append(all, evidence{passage: p, source: s})
	}
	return all, nil
}

// fields returns the passage's prose, its code, its own heading, and the
// headings and path above that.
func (e evidence) fields() []string {
	var prose, listings []string
	for _, b := range e.blocks {
		if b.kind == code {
			listings = append(listings, b.text)
		} else {
			prose = append(prose, b.text)
		}
	}
	own := max(0, len(e.headings)-1)
	return []string{lines(prose), lines(listings), lines(e.headings[own:]), lines(e.headings[:own]) + "\n" + e.source.Path}
}

func lines(texts []string) string { return strings.Join(texts, "\n") }

// judge adds what BM25 cannot see to the score, and sets the coverage.
func (e *evidence) judge(q question) {
	above := termsOf(lines(e.headings) + "\n" + e.source.Path)
	whole := above
	var bestSentence, bestBlock float64
	var prose int
	if len(e.headings) > 0 {
		bestSentence = q.heldBy(termsOf(e.headings[len(e.headings)-1]))
	}
	for _, b := range e.blocks {
		terms := slices.Clone(above)
		for _, sentence := range sentenceEnd().Split(b.text, -1) {
			own := termsOf(sentence)
			bestSentence = max(bestSentence, q.heldBy(own))
			terms = append(terms, own...)
		}
		bestBlock = max(bestBlock, q.heldBy(terms))
		whole = append(whole, terms...)
		if b.kind != code && strings.ContainsAny(b.text, ".:。") {
			prose += len(b.text)
		}
	}
	e.coverage = (q.heldBy(whole) + bestSentence) / 2
	e.score += closeness * (bestSentence + bestBlock)
	e.score *= 1 - thinness*max(0, 1-float64(prose)/(passageSize/4))
}

// weigh turns each keyword's weight into its share of the whole question, given
// how rare it is in the sources. It returns the words that they never use.
func (q question) weigh(index *search.Index) (unknown []string) {
	total := 0.0
	for i := range q {
		k := &q[i]
		// A question's rarest word is often just the asker's way of putting it,
		// so rarity counts for less here than BM25 would have it.
		k.weight *= math.Pow(1+index.Rarity(k.term), 0.6)
		if !slices.ContainsFunc(k.terms(), func(term string) bool { return index.Count(term) > 0 }) {
			k.weight *= k.ifUnknown
			if k.ifUnknown >= 1 {
				unknown = append(unknown, k.word)
			}
		}
		total += k.weight
	}
	for i := range q {
		q[i].weight /= total
	}
	return unknown
}

// scores returns each passage's BM25 score, a keyword counting for the best
// match among its terms.
func (q question) scores(index *search.Index, passages int) []float64 {
	scores, best := make([]float64, passages), make([]float64, passages)
	for _, k := range q {
		clear(best)
		for _, term := range k.terms() {
			worth := k.weight
			if term != k.term {
				worth *= synonym * min(1, index.Rarity(term)/index.Rarity(k.term))
			}
			for p, strength := range index.Matches(term) {
				best[p] = max(best[p], worth*strength)
			}
		}
		for p := range scores {
			scores[p] += best[p]
		}
	}
	return scores
}

// heldBy returns the share of the question's weight that some terms hold.
func (q question) heldBy(terms []string) float64 {
	held := 0.0
	for _, k := range q {
		if slices.Contains(terms, k.term) {
			held += k.weight
		} else if slices.ContainsFunc(k.alike, func(term string) bool { return slices.Contains(terms, term) }) {
			held += k.weight * synonym
		}
	}
	return held
}
