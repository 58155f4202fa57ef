package main

import (
	"context"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

func (a *app) roomBrief() command {
	var clearing bool
	return command{
		use:   "brief ROOM [TEXT|-]",
		short: "Show or set a room's standing instructions for its agents.",
		long: `A brief has up to 8 KiB, and wakes nobody. Each agent gets it with its first wake in the room, after
it changes, and after a reset. Setting it is for the owner, or a node with the grant manage there.
Every brief stays in the room's history, so put no secret in one.`,
		example: `dshnode room brief release "Run the tests before you report. Never push."
dshnode room brief release - < BRIEF.md
dshnode room brief release            # show it
dshnode room brief release --clear`,
		prints: api.Brief{},
		flags:  func(f *pflag.FlagSet) { f.BoolVar(&clearing, "clear", false, "remove the brief") },
		run: func(ctx context.Context, args []string) error {
			switch {
			case clearing && len(args) > 1:
				return api.Errorf(api.Usage, "--clear and a TEXT contradict each other; leave one out")
			case clearing:
				brief, err := a.node.ClearBrief(ctx, args[0])
				return a.confirm(brief, err, "%s has no brief now.", bold(args[0]))
			case len(args) == 1:
				return a.showBrief(ctx, args[0])
			}
			text, err := a.input(ctx, args[1])
			if err != nil {
				return err
			}
			brief, err := a.node.SetBrief(ctx, args[0], text)
			return a.confirm(brief, err, "Set the brief of %s. Each agent gets it with its next wake there.", bold(args[0]))
		},
	}
}

// showBrief prints only the text on stdout, so that it can be edited and set again.
func (a *app) showBrief(ctx context.Context, room string) error {
	r, err := a.node.Room(ctx, room)
	if err != nil {
		return err
	}
	if r.Brief == nil {
		a.result(api.Brief{}, func() { a.note("It has no brief. Set one: dshnode room brief %s TEXT", shellQuote(room)) })
	} else {
		a.result(r.Brief, func() {
			a.note("%s", dim(briefByline(*r.Brief)))
			a.out.verbatim(r.Brief.Text)
		})
	}
	if r.State != api.Online {
		a.warn("stale: " + r.Detail + "; the brief may have changed since")
	}
	return nil
}

func briefByline(b api.Brief) text { return textf("set by %s, %s", b.By.Name, localTime(b.At)) }
