package main

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

const (
	tailSize  = 10
	shortPoll = time.Second
)

func (a *app) roomTail() command {
	var (
		after  uint64
		events bool
		flags  *pflag.FlagSet
	)
	return command{
		use:   "tail ROOM",
		short: "Print a room's last ten messages, and then all that happens in it.",
		long: `That is each message, change of a delivery's state, approval, joining, leaving and withdrawal.
With --json it prints only the messages, unless you add --events. It runs until you press Ctrl-C,
and waits for an absent owner rather than skip a message.`,
		example: `dshnode room tail release
dshnode room tail release --after 0 --json | jq .text
dshnode room tail release --json --events | jq 'select(.kind == "delivery")'`,
		prints: byCase{"on each line": api.Message{}, "on each line, with --events": api.Happening{}},
		flags: func(f *pflag.FlagSet) {
			flags = f
			f.Uint64Var(&after, "after", 0, "start after the message numbered `SEQ`")
			f.BoolVar(&events, "events", false, "with --json, print every event, and not only the messages")
		},
		run: func(ctx context.Context, args []string) error {
			// By id, since the name would become ambiguous if another room took it meanwhile.
			room, err := a.node.Room(ctx, args[0])
			if err == nil {
				t := &tail{app: a, room: room.ID, everything: events || !a.json, paged: after, followed: after}
				err = t.run(ctx, !flags.Changed("after"))
			}
			return untilInterrupted(ctx, err)
		},
	}
}

// tail follows a room by two ways. Its events have the changes of deliveries, but only the owner can give
// them. Its pages have all the rest, and a link's cache gives those while the owner is away.
type tail struct {
	*app
	room       string
	everything bool // and not only messages

	paged      uint64 // all that a page has is printed up to this seq
	followed   uint64 // the changes of deliveries are printed up to this one
	stale, gap bool   // what the last page said
}

func (t *tail) run(ctx context.Context, fromNewest bool) error {
	if fromNewest {
		page, err := t.printPage(ctx, api.Read{Limit: tailSize})
		if err != nil {
			return err
		}
		t.paged = max(page.Cursor, page.Head)
		t.followed = t.paged
	}
	for wait := shortPoll; ; wait = longPoll { // at first briefly, so that an absent owner is soon reported
		if t.everything && !t.stale && t.printEvents(ctx, wait) {
			if err := t.out.flush(); err != nil {
				return err
			}
			continue
		}
		if t.everything {
			wait = shortPoll // the change of a delivery doesn't end the wait for a page
		}
		page, err := t.printPage(ctx, api.Read{After: &t.paged, Limit: pageSize, Wait: wait})
		if err != nil {
			return err
		}
		t.paged, t.followed = page.Cursor, min(t.followed, page.Cursor) // a restore takes the cursor back
	}
}

// printEvents reports whether the events could be followed. If not, a page says why, or mends the cursor.
func (t *tail) printEvents(ctx context.Context, wait time.Duration) bool {
	page, err := t.node.FollowHistory(ctx, t.room, t.followed, wait)
	if err != nil || page.Head < t.followed {
		return false
	}
	for _, what := range page.Events {
		if what.Seq > t.paged || what.Kind == api.Moved {
			t.print(what)
		}
	}
	t.paged, t.followed = max(t.paged, page.Cursor), page.Cursor
	return true
}

func (t *tail) printPage(ctx context.Context, q api.Read) (api.Page, error) {
	q.Happenings = t.everything
	page, err := t.node.Read(ctx, t.room, q)
	if err != nil {
		return page, err
	}
	events := page.Happenings
	for _, m := range inTimeline(page) {
		events = append(events, api.Happening{Seq: m.Seq, At: m.SentAt, Kind: api.Posted, Message: &m})
	}
	slices.SortFunc(events, func(x, y api.Happening) int { return cmp.Compare(x.Seq, y.Seq) })
	for _, what := range events {
		t.print(what)
	}
	if page.Stale && !t.stale || page.Gap && !t.gap {
		t.warn(stalePageWarning(page))
	} else if t.stale && !page.Stale {
		t.note("The room's owner is back.")
	}
	t.stale, t.gap = page.Stale, page.Gap
	return page, t.out.flush()
}

func (t *tail) print(what api.Happening) {
	if t.everything {
		t.result(what, func() { t.printHappening(what) })
	} else {
		t.out.json(what.Message)
	}
}
