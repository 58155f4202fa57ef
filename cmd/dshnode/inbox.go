package main

import (
	"context"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

func (a *app) sessionSend() command {
	var send api.Send
	return command{
		use:   "send SESSION TEXT|-",
		short: "Put a message straight into a session's inbox.",
		long: `Delivered means that it reached the inbox, not that its turn has run. On a peer that has not
given this node the grant wake, it is held for approval and the exit code is 3.`,
		example: `dshnode session send shout hello
dshnode session send shout - --peer birch < notes.txt`,
		flags: func(f *pflag.FlagSet) {
			f.StringVar(&send.Peer, "peer", "", "the session is on `PEER`")
			f.StringVar((*string)(&send.Mode), "mode", string(api.LookupAuto), "the `MODE` of finding the session: auto, id or name")
			f.StringVar(&send.As, "as", "", "send as `SESSION`, one of this node's")
			f.StringVar(&send.Key, "key", "", keyUsage)
		},
		run: func(ctx context.Context, args []string) (err error) {
			send.To = args[0]
			if send.Text, err = a.input(ctx, args[1]); err != nil {
				return err
			}
			sent, err := a.node.Send(ctx, send)
			if err != nil {
				return err
			}
			if !sent.Delivered && !sent.State.Open() {
				return api.Errorf(api.Undelivered, "%s", because(textf("the message to %s is %s", args[0], sent.State), sent.Detail))
			}
			news := because(textf("The message to %s %s is %s", bold(args[0]), dim("("+sent.MessageID+")"), state(sent.State)), sent.Detail)
			a.result(sent, func() { a.out.printf("%s", news) })
			return waitingIf(!sent.Delivered)
		},
	}
}

func (a *app) sessionMessages() command {
	var (
		limit int
		flags *pflag.FlagSet
	)
	return command{
		use:     "messages",
		short:   "Print this node's recent deliveries, and what became of each.",
		example: "dshnode session messages --limit 5",
		flags: func(f *pflag.FlagSet) {
			flags = f
			f.IntVar(&limit, "limit", 0, "print up to `N` deliveries")
		},
		run: func(ctx context.Context, _ []string) error {
			if err := atLeastOne("limit", limit); err != nil && flags.Changed("limit") {
				return err
			}
			log, err := a.node.Deliveries(ctx, limit)
			if err != nil {
				return err
			}
			a.result(log, func() {
				if len(log) == 0 {
					a.note("No deliveries yet. Send one: dshnode session send SESSION TEXT")
				}
				for _, d := range log {
					a.out.wrapf("%s %s  %s", dim(stamp(d.CreatedAt)), bold(d.FromName), dim(d.ID+"  "+string(d.Transport)))
					a.out.quote(d.Text)
					a.out.wrapf("%s", delivery(api.Delivery{Alias: d.ToName, State: d.State, Detail: d.Detail}))
				}
			})
			return nil
		},
	}
}

func (a *app) sessionLog() command {
	var follow bool
	return command{
		use:     "log SESSION",
		short:   "Print a session's private transcript.",
		long:    "It holds what woke the session, what it thought, called and said, how each turn ended, and the\ntokens that it has used. Only this node, and peers with the grant manage, can read it.",
		example: "dshnode session log shout\ndshnode session log shout --follow",
		flags: func(f *pflag.FlagSet) {
			f.BoolVarP(&follow, "follow", "f", false, "go on printing until Ctrl-C; with --json, one entry a line")
		},
		run: func(ctx context.Context, args []string) error {
			if follow {
				return untilInterrupted(ctx, a.followLog(ctx, args[0]))
			}
			session, err := a.node.Session(ctx, args[0])
			if err != nil {
				return err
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
					out.end(map[string]any{"cursor": page.Cursor, "more": false, "usage": session.Usage}, "It has taken no turn yet.")
					if !a.json && session.Usage != (api.Tokens{}) {
						a.out.printf("in all: %s", tokens(session.Usage))
					}
					return nil
				}
			}
		},
	}
}

func (a *app) followLog(ctx context.Context, session string) error {
	for cursor := uint64(0); ; {
		page, err := a.node.Transcript(ctx, session, cursor, pollFor)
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
		what = because(dim("result"), e.Name)
	case api.EntryEnd:
		what = textf("turn %s", state(e.Name))
		if e.Usage != (api.Tokens{}) {
			what = textf("%s  %s", what, tokens(e.Usage))
		}
	default:
		what = because(cyan(e.Kind), e.Name)
	}
	a.out.wrapf("%s %s", dim(stamp(e.At)), what)
	a.out.quote(e.Text)
}

func tokens(used api.Tokens) text { return dim(textf("%d tokens in, %d out", used.Input, used.Output)) }
