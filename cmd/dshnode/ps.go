package main

import (
	"context"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"dshnode/node/api"
)

func (a *app) ps() command {
	var (
		watch bool
		peer  string
	)
	return command{
		use:   "ps",
		short: "Show what every session is doing, here and on each peer that you manage.",
		long: `Each line has what a session last did or, if it is waiting or paused, what it waits for. A lead's
workers follow it. A peer that is offline or silent has one line of its own, which in JSON has
"absent": true and no id.

With --watch and --json, each change prints the whole list on one line.`,
		example: `dshnode ps
dshnode ps --watch --peer birch
dshnode ps --json | jq -r '.[].approval // empty'`,
		prints: []api.LiveSession{},
		flags: func(f *pflag.FlagSet) {
			f.BoolVar(&watch, "watch", false, "keep it up to date, until you press Ctrl-C")
			f.StringVar(&peer, "peer", "", "show only the sessions of `PEER`, which must have given this node the grant manage")
		},
		run: func(ctx context.Context, _ []string) error {
			a.node = a.node.On(peer)
			list, err := a.node.Overview(ctx)
			switch {
			case err != nil:
				return err
			case watch:
				return untilInterrupted(ctx, a.watchOverview(ctx, list))
			}
			a.showOverview(list)
			return nil
		},
	}
}

func (a *app) showOverview(list []api.LiveSession) {
	a.result(list, func() {
		if len(list) == 0 {
			a.note("No session is live. Create one: dshnode session new shout --reply -- tr a-z A-Z")
			return
		}
		printOverview(a.out, list)
	})
}

// watchOverview redraws a terminal each second, and prints to anything else each list that differs from the last.
func (a *app) watchOverview(ctx context.Context, list []api.LiveSession) (err error) {
	redraws := a.out.terminal && !a.json && os.Getenv("TERM") != "dumb"
	for changed, tick := true, time.Tick(time.Second); ; {
		switch {
		case redraws:
			a.redrawOverview(list, err)
		case changed && err != nil:
			a.warn(err.Error())
		case changed:
			a.showOverview(list)
		}
		if err := a.out.flush(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-tick:
		}
		was, failed := list, err != nil
		if list, err = a.node.RecentOverview(ctx); ctx.Err() != nil {
			return ctx.Err()
		} else if api.Final(err) {
			return err
		}
		changed = failed != (err != nil) || !reflect.DeepEqual(was, list)
	}
}

// redrawOverview replaces what the terminal shows.
func (a *app) redrawOverview(list []api.LiveSession, lost error) {
	const blank = "\x1b[H\x1b[J"
	a.out.write(blank)
	if lost != nil {
		a.out.wrapf("%s %s", yellow("Waiting for the node:"), lost)
		return
	}
	columns, height, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || columns <= 2*len(indent) {
		printOverview(a.out, list)
		return
	}
	a.out.columns = columns
	fillWithOverview(*a.out, list, height)
}

// fillWithOverview prints no more than a screen holds. If not every session fits, those that work or wait come first.
func fillWithOverview(out screen, list []api.LiveSession, height int) {
	out.clips = true
	const besides = 4 // the headings, the count of those left out, the totals and the cursor
	fit := max(1, height-besides)
	if len(list) <= fit {
		printLines(&out, list)
		notes := overviewNotes(list)
		for _, note := range notes[:min(len(notes), fit-len(list)+1)] {
			out.line(note)
		}
	} else {
		resting := func(s api.LiveSession) bool {
			return !s.Absent && (s.State == api.LiveIdle || s.State == api.LiveOffline)
		}
		busy := slices.DeleteFunc(slices.Clone(list), resting)
		rest := slices.DeleteFunc(slices.Clone(list), func(s api.LiveSession) bool { return !resting(s) })
		printLines(&out, slices.Concat(busy, rest)[:fit])
		out.line(dim(textf("%d more don't fit here.", len(list)-fit)))
	}
	out.line(overviewTotals(list))
}
