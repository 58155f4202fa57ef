package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// man gives a release its manual page. Cobra's own generator would link a Markdown parser, reflow
// the help's tables, and write a page for each command.
func (a *app) man(root *cobra.Command) command {
	return command{
		use: "man", short: "Print the help of every command as one manual page, in roff.", hidden: true, pass: ignoresPass,
		run: func(context.Context, []string) error {
			writeManual(a.out.w, root, thisBuild())
			return nil
		},
	}
}

// eachCommand visits cmd and the commands beneath it, but not the hidden ones.
func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	if !cmd.Hidden {
		visit(cmd)
	}
	for _, sub := range cmd.Commands() {
		eachCommand(sub, visit)
	}
}

func writeManual(w io.Writer, root *cobra.Command, b build) {
	day, _, _ := strings.Cut(b.Date, "T")
	// With no hyphenation, so that no flag or path is broken.
	fmt.Fprintf(w, ".TH DSHNODE 1 %q %q \"User Commands\"\n.nr HY 0\n.nh\n.ad l\n", day, "dshnode "+b.Version)
	fmt.Fprintf(w, ".SH NAME\ndshnode \\- %s\n", roff(root.Short))
	fmt.Fprint(w, ".SH SYNOPSIS\n.B dshnode\nCOMMAND [ARGUMENT...] [FLAG...]\n.SH DESCRIPTION\n")
	writeHelp(w, root)
	fmt.Fprint(w, ".SH COMMANDS\n")
	eachCommand(root, func(cmd *cobra.Command) {
		if cmd != root {
			fmt.Fprintf(w, ".SS %s\n", roff(cmd.UseLine()))
			writeHelp(w, cmd)
		}
	})
}

func writeHelp(w io.Writer, cmd *cobra.Command) {
	for paragraph := range strings.SplitSeq(cmd.Long, "\n\n") {
		if strings.Contains(paragraph, "\n  ") { // a table
			fmt.Fprintf(w, ".PP\n.nf\n%s\n.fi\n", roff(paragraph))
		} else {
			fmt.Fprintf(w, ".PP\n%s\n", roff(paragraph))
		}
	}
	eachFlag(cmd, func(syntax, usage string) { fmt.Fprintf(w, ".TP\n.B %s\n%s\n", roff(syntax), roff(usage)) })
	fmt.Fprintf(w, ".PP\n.EX\n%s\n.EE\n", roff(cmd.Example))
}

// eachFlag describes each of a command's own flags that is not hidden, as in "--limit N" and
// "print up to N messages (default 50)".
func eachFlag(cmd *cobra.Command, describe func(syntax, usage string)) {
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		name := "--" + f.Name
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		value, usage := pflag.UnquoteUsage(f)
		switch f.DefValue {
		case "", "0", "false", "[]":
		default:
			usage += " (default " + f.DefValue + ")"
		}
		describe(strings.TrimSpace(name+" "+value), usage)
	})
}

// roff escapes s, so that no line of it is a request and what is copied from the page can be run.
func roff(s string) string {
	s = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`).Replace(s)
	return strings.ReplaceAll("\n"+s, "\n.", "\n\\&.")[1:]
}
