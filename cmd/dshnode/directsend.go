package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

func (a *app) sessionSend() command {
	var (
		send   api.Send
		wait   waitFlags
		attach attachFlags
	)
	return command{
		use:   "send SESSION [TEXT|-]",
		short: "Put a message straight into a session's inbox.",
		long: `Delivered means that it reached the inbox, not that its turn has run. On a peer that has not
given this node the grant wake, it is held for approval and the exit code is 3.

` + attachHelp + `

With --wait, the states of its delivery go to stderr and the replies to stdout. The exit code is
then 0 if it was done or answered, 1 if it ended otherwise, 3 on timeout.`,
		example: `dshnode session send shout hello --wait
dshnode session send reviewer "Stop, that is the wrong branch" --now
dshnode session send reviewer "why does this fail?" --file build.log --changes
dshnode session send shout - --peer birch < notes.txt`,
		prints: answered{},
		flags: func(f *pflag.FlagSet) {
			f.StringVar(&send.Peer, "peer", "", "the session is on `PEER`")
			f.StringVar((*string)(&send.Mode), "mode", string(api.LookupAuto), "the `MODE` of finding the session: auto, id or name")
			f.StringVar(&send.As, "as", "", "send as `SESSION`, one of this node's")
			f.StringVar(&send.Key, "key", "", keyUsage)
			f.BoolVar(&send.Now, "now", false, "interrupt the session's running turn, and go first")
			attach.declare(f)
			wait.declare(f, "stay until its delivery has ended, and print the replies")
		},
		run: func(ctx context.Context, args []string) error {
			if err := cmp.Or(wait.check(), attach.needText("session send", args[1:])); err != nil {
				return err
			}
			d := draft{texts: args[1:], attach: &attach, key: &send.Key}
			sent, err := sendDraft(ctx, a, d, func(ctx context.Context, text string, with api.Attach) (api.Sent, error) {
				send.To, send.Text, send.Attach = args[0], text, with
				if !attach.given() {
					return a.node.Send(ctx, send)
				}
				show, done := a.movingProgress("Sending")
				defer done()
				return a.node.SendFiles(ctx, send, show)
			})
			if err != nil {
				return err
			}
			if sent.Warning != "" {
				a.warn(sent.Warning)
			}
			sent.Warning = api.JoinWarnings(append(attach.warnings, sent.Warning)...)
			if wait.on {
				return a.awaitSend(ctx, send, sent, wait.timeout)
			}
			if !sent.Delivered && !sent.State.Open() {
				return undelivered(args[0], sent)
			}
			news := withDetail(textf("The message to %s %s is %s", bold(args[0]), dim("("+sent.MessageID+")"), state(sent.State)), sent.Detail)
			a.result(sent, func() { a.out.printf("%s", news) })
			return waitingIf(!sent.Delivered)
		},
	}
}

// answered is a direct message as its sender sees it: after --wait, with replies.
type answered struct {
	api.Sent
	Replies []api.Message `json:"replies,omitzero"`
}

func undelivered(to string, sent api.Sent) error {
	return api.Errorf(api.Undelivered, "%s", withDetail(textf("the message to %s is %s", to, sent.State), sent.Detail))
}

// awaitSend follows a direct message until nothing more will come of it.
func (a *app) awaitSend(ctx context.Context, send api.Send, sent api.Sent, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	a.note("Sent to %s %s.", bold(send.To), dim("("+sent.MessageID+")"))
	o, err := a.node.WaitForSend(ctx, send, sent.MessageID, a.sendOutcomePrinter())
	if o.MessageID != "" {
		o.Warning = sent.Warning
		sent = o.Sent
	}
	a.result(answered{sent, append([]api.Message{}, o.Replies...)}, func() {}) // without --json, everything has been printed as it happened
	a.markRead(ctx, o.Replies)

	switch {
	case err != nil && ctx.Err() != nil:
		return a.stopWaiting(ctx, timeout, "The message stands. Follow it with: dshnode session messages")
	case err != nil || o.OK:
		return err
	}
	return undelivered(send.To, sent)
}

// sendOutcomePrinter is outcomePrinter for a direct message.
func (a *app) sendOutcomePrinter() func(api.SendOutcome) {
	if a.json {
		return nil
	}
	var (
		printed int
		told    text
	)
	return func(o api.SendOutcome) {
		if news := delivery(api.Delivery{Alias: o.ToName, State: o.State, Detail: o.Detail}); news != told {
			told = news
			a.note("%s", news)
		}
		for _, m := range o.Replies[printed:] {
			a.printMessage(m)
			if len(m.Files) > 0 {
				a.note("Save: dshnode file get %s %s", api.DirectRoom, m.ID)
			}
		}
		printed = len(o.Replies)
		_ = a.out.flush() // the last flush reports the error
	}
}

func (a *app) sessionMessages() command {
	var (
		limit int
		flags *pflag.FlagSet
	)
	return command{
		use:   "messages",
		short: "Print this node's recent deliveries, and what became of each.",
		long: `They are mentions, direct sends, and sends to and from peers, oldest first. It prints the last 20
unless you give --limit, which may not be above the setting bridge.maxMessagesPerRead.`,
		example: "dshnode session messages --limit 5",
		prints:  []api.LoggedDelivery{},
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
					a.out.wrapf("%s %s  %s", dim(localTime(d.CreatedAt)), bold(d.FromName), dim(d.ID+"  "+string(d.Transport)))
					a.out.quote(d.Text)
					a.printFiles(d.Files)
					if len(d.Files) > 0 && d.Transport != api.ViaRoom && (d.Delivered || d.State.Open()) { // or else they have been erased
						a.out.wrapf("  %s", dim("Save: dshnode file get "+api.DirectRoom+" "+d.ID))
					}
					a.out.wrapf("%s", delivery(api.Delivery{Alias: d.ToName, State: d.State, Detail: d.Detail}))
				}
			})
			return nil
		},
	}
}
