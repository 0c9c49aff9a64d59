package research

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
)

const (
	notice   = "This brief is extractive: it quotes the sources, and no model wrote or judged any of it."
	noAnswer = "No answer found"

	maxNearMisses = 3  // passages shown where there is no answer
	maxNamed      = 30 // skipped files named for one reason; the register has all
)

// isBrief reports whether a file is a brief that this tool wrote.
func isBrief(data []byte) bool {
	lines := bytes.SplitN(data, []byte("\n"), 4)
	return len(lines) == 4 && bytes.HasPrefix(lines[2], []byte(notice))
}

// brief writes the report: the passages that bear most on the question.
func brief(workspace *os.Root, asked string) (string, error) {
	question, err := parseQuestion(asked)
	if err != nil {
		return "", err
	}
	r, err := loadRegister(workspace)
	if err != nil {
		return "", err
	}
	found, err := find(workspace, r.Sources, question)
	if err != nil {
		return "", err
	}
	var page bytes.Buffer
	fmt.Fprintf(&page, "# %s\n\n%s\n", escape(asked), notice)
	fmt.Fprintf(&page, "It ranks %s from %s by the words of the question.\n", count(found.searched, "passage"), count(len(r.Sources), "source"))
	if len(found.unknown) > 0 {
		fmt.Fprintf(&page, "No source mentions %s.\n", escape("“"+strings.Join(found.unknown, "” or “")+"”"))
	}
	done := fmt.Sprintf("Quoted %d of %s in %s", len(found.evidence), count(found.searched, "passage"), r.Report)
	if found.answered {
		page.WriteString("\n## Evidence, best match first\n")
	} else {
		found.evidence = found.evidence[:min(len(found.evidence), maxNearMisses)]
		writeNoAnswer(&page, found)
		done = fmt.Sprintf("Found no answer in %s, and said so in %s", count(len(r.Sources), "source"), r.Report)
	}
	writeEvidence(&page, found.evidence)
	writeSkipped(&page, r.Skipped, registerPath(workspace))
	return done, writeFile(workspace, r.Report, page.Bytes())
}

func writeNoAnswer(page *bytes.Buffer, found *findings) {
	fmt.Fprintf(page, "\n## %s\n\nThe sources appear to hold no answer: no passage covers enough of the question.\n", noAnswer)
	page.WriteString("If they may say it in other words, ask again in those.\n")
	if len(found.evidence) > 0 {
		page.WriteString("\n## Nearest passages\n")
	}
}

func writeEvidence(page *bytes.Buffer, all []evidence) {
	var cited []source
	for _, e := range all {
		title := e.source.Path
		if len(e.headings) > 0 {
			title = strings.Join(e.headings[max(0, len(e.headings)-2):], " › ")
		}
		fmt.Fprintf(page, "\n### %s\n\n%s\n— %s\n", escape(title), blockQuote(e.blocks), citation(e.source))
		if !slices.Contains(cited, e.source) {
			cited = append(cited, e.source)
		}
	}
	if len(cited) == 0 {
		return
	}
	slices.SortFunc(cited, func(a, b source) int { return a.Number - b.Number })
	page.WriteString("\n## Sources quoted\n\n")
	for _, s := range cited {
		fmt.Fprintf(page, "- %s, SHA-256 %.12s…\n", citation(s), s.SHA256)
	}
}

func citation(s source) string {
	return fmt.Sprintf("[%d] %s", s.Number, codeSpan(squash(s.Path)))
}

func writeSkipped(page *bytes.Buffer, all []skipped, registerPath string) {
	if len(all) == 0 {
		return
	}
	var reasons []string
	names := map[string][]string{}
	for _, s := range all {
		if names[s.Reason] == nil {
			reasons = append(reasons, s.Reason)
		}
		names[s.Reason] = append(names[s.Reason], codeSpan(squash(s.Path)))
	}
	page.WriteString("\n## Skipped\n\n")
	for _, reason := range reasons {
		named := names[reason][:min(len(names[reason]), maxNamed)]
		fmt.Fprintf(page, "- %s", strings.Join(named, ", "))
		if more := len(names[reason]) - len(named); more > 0 {
			fmt.Fprintf(page, " and %d more, named in the job's %s", more, codeSpan(registerPath))
		}
		fmt.Fprintf(page, ": %s\n", escape(reason))
	}
}
