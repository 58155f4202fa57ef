package main

import (
	"context"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

func (a *app) sessionLog() command {
	var follow bool
	return command{
		use:     "log SESSION",
		short:   "Print a session's private transcript.",
		long:    "It holds what woke the session, what it thought, called and said, how each turn ended, and the\ntokens that it has used. Only this node, and peers with the grant manage, can read it.",
		example: "dshnode session log shout\ndshnode session log shout --follow",
		prints: byCase{
			"": struct {
				Entries []api.Entry `json:"entries"`
				logEnd
			}{},
			"with --follow, on each line": api.Entry{},
		},
		flags: func(f *pflag.FlagSet) {
			f.BoolVarP(&follow, "follow", "f", false, "go on printing until Ctrl-C; with --json, one entry a line")
		},
		run: func(ctx context.Context, args []string) error {
			// By id from here on, since meanwhile the title may change or be given to another.
			session, err := a.node.Session(ctx, args[0])
			if err != nil {
				return err
			}
			if follow {
				return untilInterrupted(ctx, a.followLog(ctx, session.ID))
			}
			out := &stream[api.Entry]{app: a, field: "entries", forPeople: a.printEntry}
			for page := (api.Transcript{More: true}); ; {
				if page, err = a.node.Transcript(ctx, session.ID, page.Cursor, 0); err != nil {
					return err
				}
				if err := out.add(page.Entries); err != nil {
					return err
				}
				if !page.More {
					out.end(logEnd{Cursor: page.Cursor, Usage: session.Usage}, "It has taken no turn yet.")
					if !a.json && session.Usage != (api.Tokens{}) {
						a.out.printf("in all: %s", tokens(session.Usage))
					}
					return nil
				}
			}
		},
	}
}

// logEnd is the fields that follow a transcript's entries.
type logEnd struct {
	Cursor uint64     `json:"cursor"`
	More   bool       `json:"more"`
	Usage  api.Tokens `json:"usage"`
}

func (a *app) followLog(ctx context.Context, session string) error {
	for cursor := uint64(0); ; {
		page, err := a.node.Transcript(ctx, session, cursor, longPoll)
		if err != nil {
			return err
		}
		for _, e := range page.Entries {
			a.result(e, func() { a.printEntry(e) })
		}
		if err := a.out.flush(); err != nil {
			return err
		}
		cursor = page.Cursor
	}
}

func (a *app) printEntry(e api.Entry) {
	var what text
	switch e.Kind {
	case api.EntryMessage:
		what = textf("message from %s", bold(e.Name))
	case api.EntryThought:
		what = dim("thought")
	case api.EntryTool:
		what = textf("calls %s", cyan(e.Name))
	case api.EntryResult:
		what = withDetail(dim("result"), e.Name)
	case api.EntryEnd:
		what = textf("turn %s", state(e.Name))
		if e.Usage != (api.Tokens{}) {
			what = textf("%s  %s", what, tokens(e.Usage))
		}
	default:
		what = withDetail(cyan(e.Kind), e.Name)
	}
	a.out.wrapf("%s %s", dim(localTime(e.At)), what)
	a.out.quote(e.Text)
	a.printFiles(e.Files)
}

func tokens(used api.Tokens) text {
	t := textf("%d tokens in, %d out", used.Input, used.Output)
	if used.Cost > 0 {
		t = textf("%s, %s", t, api.Money(used.Cost, used.Currency))
	}
	return dim(t)
}
