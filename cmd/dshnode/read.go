package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

const (
	pageSize = 500              // messages asked for at once; the node may give fewer
	longPoll = 30 * time.Second // how long the node keeps a request open while there is nothing new
)

func (a *app) roomRead() command {
	var (
		after       uint64
		limit       int
		all, unread bool
		since       string
		flags       *pflag.FlagSet
	)
	return command{
		use:   "read ROOM",
		short: "Print a room's messages, oldest first.",
		long: `This node's queued and refused posts come last. If the room's owner is away, the messages come
from this node's cache, with a warning. --after never skips: if the cache lacks what follows it, no
message is printed and the cursor stays. A long read that loses the owner part of the way fails.

--unread and --since print all that they select, unless you give --limit. --unread marks each page as
read once it is printed, and leaves out your own posts.

` + timeHelp,
		example: `dshnode room read release                # the newest 50
dshnode room read release --after 120    # the 50 that follow #120
dshnode room read release --unread
dshnode room read release --since 2h
dshnode room read release --all > release.txt`,
		prints: struct {
			Messages []api.Message `json:"messages"`
			readEnd
		}{},
		flags: func(f *pflag.FlagSet) {
			flags = f
			f.Uint64Var(&after, "after", 0, "start after the message numbered `SEQ`")
			f.IntVar(&limit, "limit", 50, "print up to `N` messages")
			f.BoolVar(&all, "all", false, "print every message")
			f.BoolVar(&unread, "unread", false, "print what you have not read, and mark it as read")
			f.StringVar(&since, "since", "", "start at this `TIME`")
		},
		run: func(ctx context.Context, args []string) error {
			if err := atLeastOne("limit", limit); err != nil {
				return err
			}
			from, _, err := parseTime("since", since)
			if err != nil {
				return err
			}
			if all || (unread || since != "") && !flags.Changed("limit") {
				limit = math.MaxInt
			}
			switch {
			case all && flags.Changed("limit"):
				return api.Errorf(api.Usage, "--all and --limit contradict each other; leave one out")
			case unread && (since != "" || flags.Changed("after")):
				return api.Errorf(api.Usage, "--unread starts where you stopped reading; leave out --since and --after")
			case unread:
				return a.readFrom(ctx, args[0], api.Read{Unread: true}, limit, false)
			case all || since != "" || flags.Changed("after"):
				return a.readFrom(ctx, args[0], api.Read{After: &after, Since: from}, limit, false)
			}
			return a.readNewest(ctx, args[0], limit)
		},
	}
}

func (a *app) messages() *stream[api.Message] {
	return &stream[api.Message]{app: a, field: "messages", forPeople: a.printMessage}
}

// readEnd is the fields that follow a read's messages.
type readEnd struct {
	Cause   string `json:"cause,omitempty"`
	Cursor  uint64 `json:"cursor"`
	Gap     bool   `json:"gap,omitzero"`
	More    bool   `json:"more"`
	Omitted int    `json:"omitted,omitzero"`
	Stale   bool   `json:"stale"`
}

// endRead finishes a read whose messages have been printed.
func endRead(out *stream[api.Message], room string, q api.Read, read api.Page) {
	rest := readEnd{Cursor: read.Cursor, Gap: read.Gap, More: read.More, Omitted: read.Omitted, Stale: read.Stale}
	if read.Omitted > 0 {
		out.note("%d more of this node's posts are queued or refused, and don't fit here.", read.Omitted)
	}
	if read.Stale {
		rest.Cause = read.Cause
	}
	empty := "No messages to show. Post one: dshnode send " + shellQuote(room) + " TEXT"
	more := "There are more messages; --all prints every one."
	if q.Unread {
		empty, more = "Nothing is unread.", "More is unread; run this again to go on."
	} else if !q.Since.IsZero() {
		empty = "No message is that recent."
	}
	if read.Gap {
		empty = fmt.Sprintf("To wait for the owner: dshnode room tail %s --after %d", shellQuote(room), read.Cursor)
	}
	out.end(rest, empty)
	if read.Stale {
		out.warn(stalePageWarning(read))
	}
	if read.More {
		out.note("%s", dim(more))
	}
}

func staleWarning(cause string) string {
	return "stale: " + cause + "; this is what this node has cached, and messages may be missing"
}

func stalePageWarning(page api.Page) string {
	if page.Gap {
		return fmt.Sprintf("stale: %s; only it has what follows #%d, so the cursor stays there until it answers", page.Cause, page.Cursor)
	}
	return staleWarning(page.Cause)
}

// readNewest prints the newest messages. If they fill more than one page, it goes back to find
// where they start and reads them again from there, so that it never holds more than a page.
func (a *app) readNewest(ctx context.Context, room string, limit int) error {
	page, err := a.node.Read(ctx, room, api.Read{Limit: min(limit, pageSize)})
	if err != nil {
		return err
	}
	found := len(inTimeline(page))
	if found >= limit || !page.More {
		out := a.messages()
		if err := out.add(page.Messages); err != nil {
			return err
		}
		endRead(out, room, api.Read{}, page)
		return nil
	}
	var oldest uint64
	for len(inTimeline(page)) > 0 {
		oldest = page.Messages[0].Seq
		if found >= limit || !page.More {
			break
		}
		if page, err = a.node.Read(ctx, room, api.Read{Before: oldest, Limit: min(limit-found, pageSize)}); err != nil {
			return err
		}
		found += len(page.Messages)
	}
	return a.readFrom(ctx, room, api.Read{After: new(max(oldest, 1) - 1)}, limit, page.More)
}

// readFrom prints up to limit messages from where q starts, a page at a time. older says that the reader asked for
// the newest messages, and that there are others before these.
func (a *app) readFrom(ctx context.Context, room string, q api.Read, limit int, older bool) error {
	shown, err := a.node.Room(ctx, room) // by its id, a rename can't turn the read, or its marks, to another room
	if err != nil {
		return err
	}
	out, read := a.messages(), api.Page{More: true}
	bar, first, newest := a.progress("Reading"), uint64(0), uint64(0)
	for ; read.More && out.count < limit; q.After = new(read.Cursor) {
		q.Limit = min(limit-out.count, pageSize)
		page, err := a.node.Read(ctx, shown.ID, q)
		bar.clear()
		if err != nil {
			return err
		}
		if page.Gap && out.count > 0 {
			return api.Errorf(api.Unreachable, "the read stopped after #%d, because %s; go on later with --after %d", read.Cursor, page.Cause, read.Cursor)
		}
		if err := out.add(page.Messages); err != nil {
			return err
		}
		if q.Unread && !page.Gap {
			if err := a.node.MarkRead(ctx, shown.ID, page.Cursor); err != nil {
				return err
			}
		}
		if first == 0 && len(page.Messages) > 0 {
			first = page.Messages[0].Seq
		}
		page.Messages, page.Stale, page.Cause = nil, page.Stale || read.Stale, cmp.Or(page.Cause, read.Cause)
		read = page
		if read.More && out.count < limit {
			if newest == 0 {
				last, _ := a.node.Read(ctx, shown.ID, api.Read{Limit: 1}) // only the bar depends on it
				newest = max(last.Cursor, read.Cursor+1)
			}
			bar.set(max(float64(out.count)/float64(limit), float64(read.Cursor-first)/float64(newest-first)))
		}
	}
	read.More = read.More || older
	endRead(out, room, q, read)
	return nil
}

// inTimeline returns a page's messages without the queued and refused posts that may follow them.
func inTimeline(page api.Page) []api.Message {
	if at := slices.IndexFunc(page.Messages, func(m api.Message) bool { return m.Seq == 0 }); at >= 0 {
		return page.Messages[:at]
	}
	return page.Messages
}
