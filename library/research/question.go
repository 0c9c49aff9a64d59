package research

import (
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library/search"
)

func parseQuestion(asked string) (string, error) {
	if len(search.QueryTerms(asked)) == 0 {
		return "", problem.New(problem.Invalid, "there is no question to research").
			WithHint(`give it as the job's task: kraal run --template deep-research --input docs "QUESTION"`)
	}
	return strings.TrimSpace(asked), nil
}
