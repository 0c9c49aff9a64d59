// Package research is the tool behind the deep-research plugin. It runs inside
// the sandbox, in a job's workspace, as three steps: collect numbers the input
// documents, brief quotes those that bear on the question, and check compares
// each quotation with its source. For a model, text prints a document's words,
// and check reviews the whole report against the sources that stdin lists.
//
// No step changes an input, and none writes a sentence about the subject: what
// the brief says of it is quoted. The same inputs and question give the same
// brief.
package research

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync"

	"github.com/kraal/kraal/internal/problem"
)

const usage = "usage: kraal-research collect TEMPLATE | brief | check | text FILE"

// Main runs kraal-research with the arguments that follow the program's name,
// and returns its exit status. The workspace is the current folder, and the
// question is JOB_TASK.
func Main(args []string) int {
	var step func(workspace *os.Root, question string) (string, error)
	switch {
	case len(args) == 2 && args[0] == "collect":
		step = func(workspace *os.Root, question string) (string, error) {
			return collect(workspace, os.DirFS(args[1]), question)
		}
	case len(args) == 1 && args[0] == "brief":
		step = brief
	case len(args) == 1 && args[0] == "check":
		step = func(workspace *os.Root, question string) (string, error) {
			evidence, err := io.ReadAll(os.Stdin)
			if err != nil {
				return "", err
			} else if len(evidence) == 0 {
				return check(workspace)
			}
			return review(workspace, evidence, question)
		}
	case len(args) == 2 && args[0] == "text":
		step = func(*os.Root, string) (string, error) { return plainText(args[1]) }
	default:
		fmt.Fprintln(os.Stderr, usage)
		return 2
	}
	// Little outlives each document, so the collector would run after every few.
	// Memory that is never touched costs nothing, yet sets its pace.
	defer runtime.KeepAlive(make([]byte, 16<<20))
	workspace, err := os.OpenRoot(".")
	if err != nil {
		return fail(err)
	}
	defer func() { _ = workspace.Close() }()
	done, err := step(workspace, os.Getenv("JOB_TASK"))
	if err != nil {
		return fail(err)
	}
	fmt.Println(done)
	return 0
}

// fail prints the cause and the hint on one line.
func fail(err error) int {
	p := problem.From(err)
	fmt.Fprintln(os.Stderr, strings.TrimSuffix(p.Message+"; "+p.Hint, "; "))
	return 1
}

// count writes a number with its noun: "1 source", "2 sources".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// pattern compiles an expression at first use, since every start of the binary
// would otherwise pay for it.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
