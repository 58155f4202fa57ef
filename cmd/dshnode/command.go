package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

// command describes a command, or with sub a group of them.
type command struct {
	// use is the name and then the arguments: ROOM is required, [ROOM] optional, ROOM... repeats,
	// and [-- COMMAND...] takes whatever follows a double dash. An argument is completed by its
	// name (see app.candidates), and so is a flag whose usage quotes such a name: "post as `SESSION`".
	use     string
	short   string
	long    string
	example string
	hidden  bool
	pass    passUse
	// prints is a value of the type that --json prints, or a byCase of them. It is nil if --json
	// changes nothing. The reference shows it, and the scripts' tests hold the output to it.
	prints any
	flags  func(f *pflag.FlagSet)
	run    func(ctx context.Context, args []string) error
	sub    []command
}

// byCase is what a command prints in each of several cases, such as "with --list". The usual one is "".
type byCase map[string]any

func (a *app) build(c command) *cobra.Command {
	cmd := &cobra.Command{
		Use:                        c.use,
		Short:                      strings.TrimSuffix(c.short, "."),
		Long:                       strings.TrimSpace(c.short + "\n\n" + c.long),
		Example:                    "  " + strings.ReplaceAll(c.example, "\n", "\n  "),
		Hidden:                     c.hidden,
		DisableFlagsInUseLine:      true,
		SuggestionsMinimumDistance: 2,
		Args:                       cobra.ArbitraryArgs,
		RunE:                       chooseCommand,
	}
	a.prints[cmd] = c.prints
	if c.flags != nil {
		c.flags(cmd.Flags())
		a.completeFlags(cmd)
	}
	for _, sub := range c.sub {
		cmd.AddCommand(a.build(sub))
	}
	if c.run == nil {
		return cmd
	}
	syntax := parseSyntax(c.use)
	cmd.Args, cmd.ValidArgsFunction = syntax.check, a.completeArgs(syntax)
	if cmd.HasSubCommands() { // it runs when it is named alone, so any other word is a mistyped command
		cmd.Args = func(group *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			return chooseCommand(group, args)
		}
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := refuseEmptyFlags(cmd); err != nil {
			return err
		}
		done, err := a.findNode(cmd, c.pass)
		if err != nil {
			return err
		}
		defer done()
		return c.run(cmd.Context(), args)
	}
	return cmd
}

// refuseEmptyFlags keeps a script's unset variable from meaning the default: --home "" would act on
// the user's real node, and --as "" speak as the person.
func refuseEmptyFlags(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if f.Value.String() == "" {
			err = usageError(cmd, "--%s is empty; give it a value or leave it out", f.Name)
		}
	})
	return err
}

// atLeastOne checks the value of a flag that counts things.
func atLeastOne(flag string, n int) error {
	if n < 1 {
		return api.Errorf(api.Invalid, "--%s must be at least 1", flag)
	}
	return nil
}

// chooseCommand runs when a group was named and none of its commands.
func chooseCommand(group *cobra.Command, args []string) error {
	if len(args) == 0 && !group.HasParent() {
		return group.Help()
	}
	if len(args) == 0 {
		var names []string
		for _, sub := range group.Commands() {
			names = append(names, sub.Name())
		}
		return usageError(group, "a command is missing: one of %s", strings.Join(names, ", "))
	}
	if near := group.SuggestionsFor(args[0]); len(near) > 0 {
		return usageError(group, "unknown command %q (did you mean %s?)", args[0], strings.Join(near, " or "))
	}
	return usageError(group, "unknown command %q", args[0])
}

func usageError(cmd *cobra.Command, format string, args ...any) error {
	return api.Errorf(api.Usage, format+"; see `%s --help`", append(args, cmd.CommandPath())...)
}

func flagError(cmd *cobra.Command, err error) error {
	var unknown *pflag.NotExistError
	switch rest := cmd.Flags().Args(); {
	case cmd.HasSubCommands() && len(rest) > 0:
		// A mistyped command is the mistake to report, and not the flags that were meant for it.
		return chooseCommand(cmd, rest)
	case errors.As(err, &unknown) && unknown.GetSpecifiedShortnames() != "" && !cmd.HasSubCommands():
		return usageError(cmd, "%s (put -- before an argument that starts with a dash)", usertext.Excerpt(err.Error(), api.MaxName))
	}
	return usageError(cmd, "%s", usertext.Excerpt(err.Error(), api.MaxDetail))
}

// syntax is what a usage line says of a command's arguments.
type syntax struct {
	names    []string
	required int
	repeats  bool // the last name may be given many times
	dash     bool // the arguments after a double dash are not counted
}

func parseSyntax(use string) syntax {
	var s syntax
	use, _, s.dash = strings.Cut(use, "[--")
	for _, word := range strings.Fields(use)[1:] {
		if !strings.HasPrefix(word, "[") {
			s.required++
		}
		s.repeats = strings.Contains(word, "...")
		name, _, _ := strings.Cut(strings.Trim(word, "[]."), "|")
		s.names = append(s.names, name)
	}
	return s
}

func (s syntax) check(cmd *cobra.Command, args []string) error {
	if at := cmd.ArgsLenAtDash(); s.dash && at >= 0 {
		args = args[:at]
	}
	switch {
	case len(args) < s.required:
		return usageError(cmd, "%s is missing from `%s`", s.names[len(args)], cmd.UseLine())
	case len(args) > len(s.names) && !s.repeats:
		hint := "quote one that has spaces"
		if s.dash {
			hint += ", and put -- before the command"
		}
		return usageError(cmd, "%q is one argument too many (%s)", usertext.Excerpt(args[len(s.names)], api.MaxName), hint)
	}
	return nil
}

// name returns the name of the argument at a position, or "" if the command takes none there.
func (s syntax) name(at int) string {
	switch {
	case at < len(s.names):
		return s.names[at]
	case s.repeats:
		return s.names[len(s.names)-1]
	}
	return ""
}

func (a *app) help(root *cobra.Command) command {
	return command{
		use:     "help [COMMAND...]",
		short:   "Explain a command, with examples.",
		example: "dshnode help room invite",
		pass:    ignoresPass,
		run: func(_ context.Context, args []string) error {
			cmd, rest, err := root.Find(args)
			if err != nil {
				return err
			}
			if len(rest) > 0 {
				return chooseCommand(cmd, rest)
			}
			cmd.InitDefaultHelpFlag()
			return cmd.Help()
		},
	}
}
