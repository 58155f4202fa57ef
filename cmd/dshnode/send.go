package main

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

const keyUsage = "a `KEY` of your choice, which makes it safe to send again"

func (a *app) send() command {
	var (
		post   api.Post
		wait   waitFlags
		attach attachFlags
	)
	return command{
		use:   "send ROOM [TEXT|-]",
		short: "Post a message in a room, and wake those it mentions.",
		long: `Only --to wakes anyone, whatever the text says. On a terminal, a text with @name and no --to asks
whether to add it. With - the text is stdin, byte for byte. If the room's owner is away, the post
is queued on this node and the exit code is 3.

` + attachHelp + ` It stays while the files are on their way to the owner.

With --wait, the states of its deliveries go to stderr and the replies to stdout. The exit code is
then 0 if all of its deliveries were done or answered, 1 if one ended otherwise, 3 on timeout.
It also waits for the deliveries that the replies cause.

` + passHelp,
		example: `dshnode send release "the build is green"
dshnode send release "ship it" --to shout --wait
dshnode send release "yes, that one" --reply-to 104 --to shout
dshnode send release "Stop, that is the wrong branch" --to all --now
dshnode send release "please review" --changes --to reviewer --key review-42
dshnode send release --file build.log --file screenshot.png
git log -5 | dshnode send release - --to reviewer`,
		prints: posted{},
		pass:   takesPass,
		flags: func(f *pflag.FlagSet) {
			f.StringArrayVar(&post.Mentions, "to", nil, "wake `MEMBER|all`; may be repeated")
			f.StringVar(&post.As, "as", "", "post as `SESSION`, one of this node's")
			f.StringVar(&post.Key, "key", "", keyUsage)
			f.StringVar(&post.ReplyTo, "reply-to", "", "the message that this answers, by its number or `ID`")
			f.BoolVar(&post.Now, "now", false, "interrupt the running turn of each that it wakes, and go first")
			attach.declare(f)
			wait.declare(f, "stay until its deliveries have ended, and print the replies")
		},
		run: func(ctx context.Context, args []string) error {
			if err := cmp.Or(wait.check(), attach.needText("send", args[1:])); err != nil {
				return err
			}
			d := draft{room: args[0], texts: args[1:], attach: &attach, key: &post.Key}
			d.review = func(ctx context.Context, text string) error { return a.offerMentions(ctx, args[0], text, &post) }
			m, err := sendDraft(ctx, a, d, func(ctx context.Context, text string, with api.Attach) (api.Message, error) {
				post.Text, post.Attach = text, with
				return a.node.Post(ctx, args[0], post)
			})
			if err != nil {
				return err
			}
			a.warn(m.Warnings...)
			m.Warnings = append(m.Warnings, attach.warnings...)
			if wait.on {
				return a.awaitPost(ctx, args[0], post.Key, m, wait.timeout)
			}
			if m, err = a.followFiles(ctx, args[0], m); err != nil {
				return err
			}
			a.result(withWarnings(m), func() {
				a.out.printf("%s", postStatus(m))
				a.printFiles(m.Files)
				for _, d := range m.Deliveries {
					a.out.wrapf("%s", delivery(d))
				}
			})
			return waitingIf(m.State == api.Queued)
		},
	}
}

// posted is a message as its sender sees it: always with warnings, and after --wait with replies.
type posted struct {
	api.Message
	Warnings []string      `json:"warnings"`
	Replies  []api.Message `json:"replies,omitzero"`
}

func withWarnings(m api.Message) posted {
	return posted{Message: m, Warnings: append([]string{}, m.Warnings...)}
}

func postStatus(m api.Message) text {
	if m.State == api.Committed {
		return textf("Posted #%d %s.", m.Seq, dim("("+m.ID+")"))
	}
	return withDetail(textf("The post %s is %s", dim("("+m.ID+")"), state(m.State)), m.Detail)
}

// unposted returns why a post has left the outbox and is not in the room, or nil if that isn't so.
func unposted(m api.Message) error {
	switch {
	case m.State == api.Refused:
		return api.Errorf(api.Forbidden, "the room's owner refused the post: %s; `dshnode room read` still shows its text", m.Detail)
	case m.State == api.Withdrawn && m.Seq == 0:
		return api.Errorf(api.Undelivered, "the post %s was withdrawn while it was queued", m.ID)
	}
	return nil
}

// awaitPost follows a post until nothing more will come of it.
func (a *app) awaitPost(ctx context.Context, room, key string, m api.Message, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	m, _ = a.followFiles(ctx, room, m) // the wait meets the same ending
	result, tell := withWarnings(m), a.outcomePrinter()
	tell(api.Outcome{Message: m})
	o, err := a.node.Wait(ctx, room, m.ID, tell)
	if o.Message.ID != "" {
		result.Message = o.Message
	}
	result.Replies = append([]api.Message{}, o.Replies...)
	a.result(result, func() {}) // without --json, everything has been printed as it happened

	switch {
	case err != nil && ctx.Err() != nil:
		return a.stopWaiting(ctx, timeout, textf("The post stands. %s", a.howToFollow(key, "room read "+shellQuote(room))))
	case err != nil || o.OK:
		return err
	}
	if err := unposted(o.Message); err != nil {
		return err
	}
	var endings []string
	for _, d := range o.Message.Deliveries {
		if d.State != api.Done {
			endings = append(endings, withDetail(textf("%s %s", d.Alias, d.State), d.Detail).plain())
		}
	}
	return api.Errorf(api.Undelivered, "the post stands, but not every delivery ended well: %s; `dshnode session log` on a session's node may say more",
		strings.Join(endings, ", "))
}

// outcomePrinter returns a function that tells a person what is new in each outcome it is given.
func (a *app) outcomePrinter() func(api.Outcome) {
	if a.json {
		return func(api.Outcome) {}
	}
	told := map[string]text{}
	tell := func(about string, news text) {
		if told[about] != news {
			told[about] = news
			a.note("%s", news)
		}
	}
	var printed uint64
	return func(o api.Outcome) {
		tell(o.Message.ID, postStatus(o.Message))
		for _, m := range slices.Concat([]api.Message{o.Message}, o.Replies) {
			if m.ID != o.Message.ID && m.Seq > printed {
				reply := m
				printed, reply.Deliveries = m.Seq, nil
				a.printMessage(reply)
				_ = a.out.flush() // the last flush reports the error
			}
			for _, d := range m.Deliveries {
				tell(m.ID+d.To, delivery(d))
			}
		}
		for _, d := range o.Waiting { // a reply is given once, and only these say how its deliveries go on
			if news := delivery(d); !slices.Contains(slices.Collect(maps.Values(told)), news) {
				tell(d.To, news)
			}
		}
	}
}
