package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	eachCommand(new(app).root(), func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example of itself", cmd.CommandPath())
		}
		checkExamples(t, cmd.Example)
	})
}

// checkExamples parses each dshnode command in some lines of shell, and runs none.
func checkExamples(t *testing.T, lines string) {
	var (
		invocation = regexp.MustCompile(`dshnode ((?:"[^"]*"|'[^']*'|[^#|<>)\n])*)`)
		argument   = regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)
	)
	for _, example := range invocation.FindAllStringSubmatch(lines, -1) {
		found, args, err := new(app).root().Find(argument.FindAllString(example[1], -1))
		if err == nil {
			err = found.ParseFlags(args)
		}
		if err == nil {
			err = found.ValidateArgs(found.Flags().Args())
		}
		if err != nil || found.HasSubCommands() && found.Name() != "inbox" { // the one group that is a command too
			t.Errorf("the example %q is not a command: %v", example[0], err)
		}
	}
}
