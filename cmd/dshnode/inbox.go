package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

func (a *app) inbox() command {
	var watch bool
	return a.withPeerFlags(a.withPeerFlag(command{
		use:   "inbox",
		short: "List all that waits for you, each with the command that deals with it.",
		long: `That is approvals, paused sessions, stuck tasks, failed deliveries, refused posts, and unread
mentions and direct messages, on this node and on each that you manage. An item leaves by itself once
it has been dealt with.

It never waits for another node, and says so where an item may be out of date. With --watch and
--json, each change prints the whole list on one line.`,
		example: "dshnode inbox\ndshnode inbox --watch\ndshnode inbox --json | jq length",
		prints:  []api.InboxItem{},
		flags: func(f *pflag.FlagSet) {
			f.BoolVar(&watch, "watch", false, "go on to print each change, until you press Ctrl-C")
		},
		run: func(ctx context.Context, _ []string) error {
			list, err := a.node.Inbox(ctx, api.Follow{})
			if err != nil {
				return err
			}
			a.result(list.Items, func() { a.printInbox(list) })
			if !watch {
				return nil
			}
			return untilInterrupted(ctx, a.watchInbox(ctx, list))
		},
		sub: []command{a.inboxRead(), a.inboxDismiss()},
	}))
}

func (a *app) printInbox(list api.Inbox) {
	if len(list.Items) == 0 {
		a.note("Nothing is waiting for you.")
	}
	for _, it := range list.Items {
		a.printItem(it)
	}
	if list.Omitted > 0 {
		a.note("%d older items don't fit here, and follow as these leave.", list.Omitted)
	}
}

func (a *app) printItem(it api.InboxItem) {
	a.printFacts(it)
	if it.Kind == api.InboxApproval && it.RunOn == "" {
		a.out.wrapf("  %s", dim("`dshnode approval list` shows all that it asks; allow it, or use deny:"))
	}
	if it.RunOn != "" {
		a.out.wrapf("  %s", dim("the person at "+it.RunOn+" can run:"))
	}
	a.out.printf("  %s", cyan(it.Command)) // never wrapped, so that it can be pasted
}

func (a *app) printFacts(it api.InboxItem) {
	a.out.wrapf("%s  %s  %s", bold(it.Kind), it.Summary, dim(ago(it.Happened())+"  "+it.ID))
	if it.Text != "" {
		a.out.quote(it.Text)
	}
	if it.Stale != "" {
		a.out.wrapf("  %s %s", yellow("may be out of date:"), it.Stale)
	}
}

// watchInbox prints for a person only the items that have come, changed or gone.
func (a *app) watchInbox(ctx context.Context, was api.Inbox) error {
	for {
		if err := a.out.flush(); err != nil {
			return err
		}
		now, err := a.node.Inbox(ctx, api.Follow{Since: was.Cursor, Wait: longPoll})
		if err != nil {
			return err
		}
		if now.Cursor != was.Cursor {
			a.result(now.Items, func() { a.printChanges(was.Items, now.Items) })
		}
		was = now
	}
}

func (a *app) printChanges(was, now []api.InboxItem) {
	left := map[string]api.InboxItem{}
	for _, it := range was {
		left[it.ID] = it
	}
	for _, it := range now {
		if old := left[it.ID]; !old.Since.Equal(it.Since) || old.Summary != it.Summary || old.Stale != it.Stale || old.Command != it.Command {
			a.printItem(it)
		}
		delete(left, it.ID)
	}
	for _, it := range was {
		if _, gone := left[it.ID]; gone {
			a.out.wrapf("%s  %s", green("cleared"), dim(it.Summary+"  "+localTime(time.Now())))
		}
	}
}

func (a *app) inboxRead() command {
	return command{
		use:     "read [ITEM...]",
		short:   "Print unread mentions and direct messages in full, and mark them read.",
		long:    "With no ITEM it takes all that the inbox lists. Other messages of their rooms stay unread.\nIt clears them on the nodes that you manage too, at once or when those are back.",
		example: "dshnode inbox read\ndshnode inbox read i_5mzq2hx7k4c6ty3d",
		prints:  []api.InboxItem{},
		run: func(ctx context.Context, ids []string) (err error) {
			if len(ids) == 0 {
				if ids, err = a.unreadMentions(ctx); err != nil {
					return err
				}
			}
			items, read, failure := []api.InboxItem{}, api.Dismissal{}, error(nil)
			for _, id := range ids {
				it, err := a.node.InboxItem(ctx, id)
				if failure = cmp.Or(failure, err); err != nil {
					continue
				}
				if items = append(items, it); it.Kind == api.InboxMention {
					read.IDs = append(read.IDs, it.ID)
				}
			}
			if failure != nil && (a.json || len(items) == 0) {
				return failure
			}
			a.result(items, func() {
				if len(items) == 0 {
					a.note("Nothing is unread.")
				}
				for _, it := range items {
					a.printFacts(it)
					a.adviseOnTask(it)
				}
			})
			if err := a.out.flush(); err != nil || len(read.IDs) == 0 { // what could not be printed stays unread
				return cmp.Or(err, failure)
			}
			_, err = a.node.Dismiss(ctx, read)
			return cmp.Or(err, failure)
		},
	}
}

// adviseOnTask gives the next step for a task that the person has been given, since reading it takes it out of the inbox.
func (a *app) adviseOnTask(it api.InboxItem) {
	if it.TaskState != api.TaskOffered {
		return
	}
	a.out.wrapf("  %s", dim("`dshnode task list` keeps it. To end it, or with decline to refuse it, run on "+cmp.Or(it.Node.Name, "this node")+":"))
	a.out.printf("  %s", cyan("dshnode task done "+it.RoomID+" "+it.Task+" RESULT"))
}

func (a *app) unreadMentions(ctx context.Context) (ids []string, _ error) {
	list, err := a.node.Inbox(ctx, api.Follow{})
	for _, it := range list.Items {
		if it.Kind == api.InboxMention {
			ids = append(ids, it.ID)
		}
	}
	return ids, err
}

func (a *app) inboxDismiss() command {
	var all bool
	return command{
		use:   "dismiss [ITEM...]",
		short: "Clear failed deliveries and stuck tasks that you will leave as they are, or mentions.",
		long: `It changes only the inbox: the delivery can still be retried, and the task stays open. If either
fails again, it is back. Approvals, paused sessions and refused posts stay until you deal with them.`,
		example: "dshnode inbox dismiss i_5mzq2hx7k4c6ty3d\ndshnode inbox dismiss --all",
		prints:  api.Dismissed{},
		flags:   func(f *pflag.FlagSet) { f.BoolVar(&all, "all", false, "clear every item that can be cleared") },
		run: func(ctx context.Context, ids []string) error {
			if all == (len(ids) > 0) {
				return api.Errorf(api.Usage, "give either the ids that `dshnode inbox` shows, or --all")
			}
			done, err := a.node.Dismiss(ctx, api.Dismissal{IDs: ids, All: all})
			return a.confirm(done, err, "Dismissed %d. Still waiting: %d.", done.Dismissed, done.Left)
		},
	}
}

// markRead takes replies that have been printed out of the person's inbox.
func (a *app) markRead(ctx context.Context, replies []api.Message) {
	if a.out.flush() != nil {
		return
	}
	for _, m := range replies {
		_, _ = a.node.Dismiss(ctx, api.Dismissal{IDs: []string{m.ID}}) // a reply to a session is not there, and one that stays does no harm
	}
}
