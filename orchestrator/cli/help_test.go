package cli

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

const shellWord = `'[^']*'|"[^"]*"|[^\s|;&<>#()'"]+`

var (
	wordPattern = regexp.MustCompile(shellWord)
	callPattern = regexp.MustCompile(`(?m)(?:^[ $]*|[(|&;] *|-- |--rm |-u kraal |cmd/)kraal((?: +(?:` + shellWord + `))+)`)
)

// Calls returns the arguments of each call of kraal in some lines of shell.
func Calls(script string) (calls [][]string) {
	for _, match := range callPattern.FindAllStringSubmatch(script, -1) {
		args := wordPattern.FindAllString(match[1], -1)
		for i, arg := range args {
			args[i] = strings.Trim(arg, `'"`)
		}
		calls = append(calls, args)
	}
	return calls
}

// Parse checks arguments against the command tree, and returns the path of their
// command. Unless they are whole, only the command and the names of flags count.
func Parse(args []string, whole bool) (string, error) {
	cmd, rest, err := new(app).rootCommand().Find(args)
	if err != nil {
		return "", err
	}
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	if cmd.HasSubCommands() && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
		return "", fmt.Errorf("%s has no command %q", cmd.CommandPath(), rest[0])
	} else if whole {
		return cmd.CommandPath(), errors.Join(cmd.ParseFlags(rest), cmd.ValidateArgs(cmd.Flags().Args()))
	}
	for _, arg := range rest {
		arg, _, _ = strings.Cut(strings.Trim(arg, "[]"), "=")
		if name, isFlag := strings.CutPrefix(arg, "--"); isFlag && name != "" && cmd.Flag(name) == nil {
			return "", fmt.Errorf("%s has no flag %s", cmd.CommandPath(), arg)
		}
	}
	return cmd.CommandPath(), nil
}

func allCommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, member := range cmd.Commands() {
		all = append(all, allCommands(member)...)
	}
	return all
}

func TestEveryCommandHasAnExampleOfItself(t *testing.T) {
	for _, cmd := range allCommands(new(app).rootCommand()) {
		shown := false
		for _, args := range Calls(cmd.Example) {
			path, err := Parse(args, true)
			if err != nil {
				t.Errorf("in the help of %s, %q: %v", cmd.CommandPath(), args, err)
			}
			shown = shown || strings.HasPrefix(path+" ", cmd.CommandPath()+" ")
		}
		if !shown || !strings.Contains(cmd.UsageString(), cmd.Example) {
			t.Errorf("%s --help shows no example of it", cmd.CommandPath())
		}
	}
}

func TestParseRefusesWhatKraalWould(t *testing.T) {
	for _, line := range []string{"kraal jobs list", "kraal job lst", "kraal job list --colour", "kraal job show", "x=$(kraal job list --limit many)"} {
		if _, err := Parse(Calls(line)[0], true); err == nil {
			t.Errorf("%s passes", line)
		}
	}
}

func TestEveryCompletionIsOfSomething(t *testing.T) {
	a := new(app)
	commands := allCommands(a.rootCommand())
	for key := range a.completions() {
		words := strings.Fields("kraal " + key)
		path, word := strings.Join(words[:len(words)-1], " "), words[len(words)-1]
		if !slices.ContainsFunc(commands, func(cmd *cobra.Command) bool {
			return strings.HasPrefix(cmd.CommandPath(), path) && (cmd.Flag(strings.TrimPrefix(word, "--")) != nil || strings.Contains(cmd.Use, word))
		}) {
			t.Errorf("no command has %s", key)
		}
	}
}

func TestCompletionLeavesASilentServer(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	var out strings.Builder
	root := new(app).rootCommand()
	root.SetOut(&out)
	root.SetErr(t.Output())
	root.SetArgs([]string{cobra.ShellCompRequestCmd, "job", "retry", "--data", t.TempDir(), "--server", silent.Addr().String(), ""})
	if err := root.Execute(); err != nil || !strings.HasPrefix(out.String(), ":") {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
