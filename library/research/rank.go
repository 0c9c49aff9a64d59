package research

import (
	"os"
	"strings"

	"github.com/kraal/kraal/library/search"
)

// findings is what the sources hold on a question.
type findings struct {
	searched int        // passages
	answered bool       // whether the evidence is close enough to be taken for an answer
	evidence []evidence // best first
	unknown  []string   // words of the question that no source uses
}

type evidence struct {
	passage
	source source
}

func find(workspace *os.Root, sources []source, question string) (*findings, error) {
	index := search.NewIndex(1, 2)
	var all []evidence
	for _, s := range sources {
		doc, err := s.open(workspace)
		if err != nil {
			return nil, err
		}
		for _, p := range doc.passages() {
			index.Add(p.text(), strings.Join(p.headings, "\n"))
			all = append(all, evidence{p, s})
		}
	}
	found := &findings{searched: len(all)}
	for _, hit := range index.Search(question, 6, nil) {
		found.evidence = append(found.evidence, all[hit.Doc])
		found.answered = found.answered || index.Coverage(question, hit.Doc) >= 0.5
	}
	return found, nil
}
