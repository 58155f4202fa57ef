package main

import (
	"context"
	"slices"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

func (a *app) sessionPause() command {
	var all bool
	return command{
		use:   "pause [SESSION]",
		short: "Stop a session's turn, and hold its inbox.",
		long: `It stays paused across restarts, and its senders read why their mail waits. Only its own program
can stop the turn of an attached session.`,
		example: "dshnode session pause reviewer\ndshnode session pause --all",
		prints:  byCase{"": api.Session{}, "with --all": []api.Session{}},
		flags:   func(f *pflag.FlagSet) { f.BoolVar(&all, "all", false, "pause every session") },
		run: func(ctx context.Context, args []string) error {
			if err := oneOrAll(args, all); err != nil {
				return err
			}
			if all {
				sessions, err := a.node.PauseAll(ctx)
				return a.confirmEach(sessions, err, "There is no session to pause.", pausedNews)
			}
			s, err := a.node.PauseSession(ctx, args[0])
			return a.confirm(s, err, "%s", pausedNews(s))
		},
	}
}

func (a *app) sessionResume() command {
	var (
		all       bool
		maxTokens int64
		flags     *pflag.FlagSet
	)
	return command{
		use:   "resume [SESSION]",
		short: "End a session's pause.",
		long: `It also ends the pause of a usage limit. A model whose turn had begun is told to go on, and is not
sent its message again. A session that has spent its tokens needs --max-tokens, which also sets the
limit of one that is not paused. A worker's limit is its lead's.`,
		example: "dshnode session resume reviewer\ndshnode session resume reviewer --max-tokens 2M\ndshnode session resume --all",
		prints:  byCase{"": api.Session{}, "with --all": []api.Session{}},
		flags: func(f *pflag.FlagSet) {
			flags = f
			f.BoolVar(&all, "all", false, "resume every paused session")
			f.Var((*countFlag)(&maxTokens), "max-tokens", "set its limit to `N` tokens, with those that are spent; 0 is no limit")
		},
		run: func(ctx context.Context, args []string) error {
			if err := oneOrAll(args, all); err != nil {
				return err
			}
			switch limits := flags.Changed("max-tokens"); {
			case all && limits:
				return api.Errorf(api.Usage, "--max-tokens is for one session; name it, and leave out --all")
			case all:
				sessions, err := a.node.ResumeAll(ctx)
				return a.confirmEach(sessions, err, "No session is paused.", resumedNews)
			case limits:
				s, err := a.node.ResumeWithLimit(ctx, args[0], maxTokens)
				defer a.warnIfUncounted(s)
				return a.confirm(s, err, "%s %s", resumedNews(s), limitNews(s))
			}
			s, err := a.node.ResumeSession(ctx, args[0])
			return a.confirm(s, err, "%s", resumedNews(s))
		},
	}
}

func limitNews(s api.Session) text {
	if s.MaxTokens == 0 {
		return "It has no limit of tokens."
	}
	return textf("Of its limit of %d tokens, %d are spent.", s.MaxTokens, s.Spent)
}

func (a *app) warnIfUncounted(s api.Session) {
	if s.Uncounted {
		a.note("%s %s", yellow("warning:"), uncountedNews(s.Title))
	}
}

func oneOrAll(args []string, all bool) error {
	if all == (len(args) > 0) {
		return api.Errorf(api.Usage, "give either a SESSION or --all; `dshnode session list` shows them")
	}
	return nil
}

// confirmEach is confirm with a line for each session.
func (a *app) confirmEach(sessions []api.Session, err error, none string, news func(api.Session) text) error {
	if err != nil {
		return err
	}
	a.result(sessions, func() {
		if len(sessions) == 0 {
			a.note("%s", none)
		}
		for _, s := range sessions {
			a.out.printf("%s", news(s))
		}
	})
	return nil
}

func pausedNews(s api.Session) text {
	if s.Kind == api.Attached {
		return textf("Paused %s. Its mail waits, but only %s can stop a turn.", bold(s.Title), s.Program)
	}
	return textf("Paused %s.", bold(s.Title))
}

func resumedNews(s api.Session) text {
	if s.Paused != nil {
		return textf("%s stays paused %s.", bold(s.Title), pauseTerms(*s.Paused))
	}
	return textf("Resumed %s.", bold(s.Title))
}

// pauseTerms says until when a session is paused, and why.
func pauseTerms(p api.Pause) text {
	if p.Tokens {
		return withDetail("until it is resumed with --max-tokens", p.Reason)
	}
	if p.Until.IsZero() {
		return withDetail("until it is resumed", p.Reason)
	}
	return withDetail(textf("until %s", localTime(p.Until)), p.Reason)
}

func (a *app) roomPause() command {
	return command{
		use:   "pause ROOM",
		short: "Pause each of a room's sessions that you control.",
		long: `Those are this node's, and those of each peer that has given it the grant manage. A paused session
takes no turn for any room. It says which it could not pause, and fails if that is all of them.`,
		example: "dshnode room pause release",
		prints:  []api.Steered{},
		run: func(ctx context.Context, args []string) error {
			members, err := a.node.PauseRoom(ctx, args[0])
			return a.printSteered(members, err, "paused")
		},
	}
}

func (a *app) roomResume() command {
	return command{
		use:     "resume ROOM",
		short:   "Resume each of a room's sessions that you control.",
		long:    "It says which it could not resume, and fails if that is all of them.",
		example: "dshnode room resume release",
		prints:  []api.Steered{},
		run: func(ctx context.Context, args []string) error {
			members, err := a.node.ResumeRoom(ctx, args[0])
			return a.printSteered(members, err, "resumed")
		},
	}
}

func (a *app) printSteered(members []api.Steered, err error, done string) error {
	if err != nil {
		return err
	}
	list(a, members, "The room has no sessions.", "MEMBER,NODE,RESULT", func(s api.Steered) row {
		if s.Done {
			return row{s.Member.Alias, s.Member.Node.Name, green(s.Detail)}
		}
		return row{s.Member.Alias, s.Member.Node.Name, withDetail(red("not known to be "+done), s.Detail)}
	})
	if len(members) > 0 && !slices.ContainsFunc(members, func(s api.Steered) bool { return s.Done }) {
		return api.Errorf(api.Conflict, "none of the room's sessions is known to have been %s; ask the person on each one's node", done)
	}
	return nil
}
