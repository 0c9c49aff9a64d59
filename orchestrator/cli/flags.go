package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/orchestrator/api"
)

// wordFlag adds a flag that takes one of a few words, which Tab then offers.
func wordFlag[S ~string](cmd *cobra.Command, value *S, name, usage string, allowed ...S) {
	flag := oneOf[S]{value: value}
	for _, word := range allowed {
		flag.words = append(flag.words, string(word))
	}
	cmd.Flags().Var(flag, name, usage+": "+strings.Join(flag.words, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(flag.words, cobra.ShellCompDirectiveNoFileComp)) // it is there, and has none yet
}

// oneOf is a pflag.Value. It also takes "", which leaves the choice to the default.
type oneOf[S ~string] struct {
	value *S
	words []string
}

func (oneOf[S]) Type() string     { return "word" }
func (f oneOf[S]) String() string { return string(*f.value) }

func (f oneOf[S]) Set(word string) error {
	if word != "" && !slices.Contains(f.words, word) {
		return fmt.Errorf("it is none of %s", strings.Join(f.words, ", "))
	}
	*f.value = S(word)
	return nil
}

// durationFlag adds a flag that reads a length of time as a job file does.
func durationFlag(cmd *cobra.Command, value *api.Duration, name, usage string) {
	cmd.Flags().TextVar(value, name, *value, usage)
	cmd.Flags().Lookup(name).DefValue = "" // or the help would say that the default is 0s
}
