package main

import (
	"context"
	"strings"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

func (a *app) sessionRetry() command {
	var (
		message string
		all     bool
	)
	return command{
		use:   "retry SESSION",
		short: "Run a session's failed or interrupted messages again.",
		long: `With no flag it is the last such turn; ` + "`dshnode session show`" + ` lists them all. They go to the front of
the inbox. The first run may have had effects, which is why nothing else runs a turn twice.`,
		example: "dshnode session retry shout\ndshnode session retry shout --message m_fggowuockwguyjwj\ndshnode session retry shout --all",
		prints:  byCase{"": api.Session{}, "with --all": api.Retried{}},
		flags: func(f *pflag.FlagSet) {
			f.StringVar(&message, "message", "", "retry the message with the id or number `FAILED_ID`")
			f.BoolVar(&all, "all", false, "retry each in its order, but for those that somebody stopped on purpose")
		},
		run: func(ctx context.Context, args []string) error {
			switch {
			case all && message != "":
				return api.Errorf(api.Usage, "--all and --message contradict each other; leave one out")
			case all:
				return a.retryAll(ctx, args[0])
			case message != "":
				s, err := a.node.RetryDelivery(ctx, args[0], message)
				return a.confirmRetry(s, s, err, textf("%s will take %s again.", bold(s.Title), message))
			}
			s, err := a.node.RetrySession(ctx, args[0])
			return a.confirmRetry(s, s, err, textf("%s will take that turn again.", bold(s.Title)))
		},
	}
}

func (a *app) retryAll(ctx context.Context, ref string) error {
	r, err := a.node.RetryAll(ctx, ref)
	news := textf("%s has nothing to take again.", bold(r.Session.Title))
	if len(r.Messages) > 0 {
		news = textf("%s will take these again: %s.", bold(r.Session.Title), strings.Join(r.Messages, ", "))
	}
	if err := a.confirmRetry(r, r.Session, err, news); err != nil {
		return err
	}
	for _, m := range r.Skipped {
		why := "the inbox is full"
		if m.OnPurpose() {
			why = "somebody stopped it on purpose"
		}
		a.note("Left out %s, since %s. To retry it, add: --message %[1]s", m.ID, why)
	}
	return nil
}

// confirmRetry is confirm that adds why nothing will run yet, if s is paused.
func (a *app) confirmRetry(v any, s api.Session, err error, news text) error {
	if err := a.confirm(v, err, "%s", news); err != nil {
		return err
	}
	if s.Paused != nil {
		a.note("It is %s %s", state(api.SessionPaused), pauseTerms(*s.Paused))
	}
	return nil
}

func (a *app) sessionReset() command {
	var reset api.Reset
	return command{
		use:   "reset SESSION",
		short: "Give a session a fresh conversation.",
		long: `It keeps its id, rooms, aliases, inbox and transcript, and its model forgets all that was said.
A running turn is interrupted.`,
		example: "dshnode session reset reviewer\ndshnode session reset reviewer --preset codex",
		prints:  api.Session{},
		flags: func(f *pflag.FlagSet) {
			f.StringVar(&reset.Model, "model", "", "run on `MODEL` from now on")
			f.StringVar(&reset.Preset, "preset", "", "use `PRESET`, and so its engine, from now on")
		},
		run: func(ctx context.Context, args []string) error {
			s, err := a.node.ResetSession(ctx, args[0], reset)
			if err == nil {
				defer a.warnIfNotReady(ctx, s.Engine)
			}
			return a.confirm(s, err, "%s has a fresh conversation, on %s.", bold(s.Title), runsOn(s))
		},
	}
}
