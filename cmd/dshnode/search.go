package main

import (
	"context"
	"math"
	"strings"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

func (a *app) roomSearch() command {
	var (
		limit int
		flags *pflag.FlagSet
	)
	return command{
		use:   "search ROOM WORDS...",
		short: "Print the messages that have every word, newest first.",
		long: `Each word is a literal substring, in any letter case and any script. It covers the whole history,
so a link needs the room's owner.`,
		example: "dshnode room search release flaky test\ndshnode room search release 部署 --limit 5",
		flags: func(f *pflag.FlagSet) {
			flags = f
			f.IntVar(&limit, "limit", 0, "stop after `N` messages")
		},
		run: func(ctx context.Context, args []string) error {
			if !flags.Changed("limit") {
				limit = math.MaxInt
			}
			if err := atLeastOne("limit", limit); err != nil {
				return err
			}
			return a.search(ctx, args[0], strings.Join(args[1:], " "), limit)
		},
	}
}

func (a *app) search(ctx context.Context, room, words string, limit int) (err error) {
	out, bar := &stream[api.Message]{app: a, forPeople: a.printMessage}, a.progress("Searching")
	var start uint64
	for page := (api.Page{More: true}); page.More && out.count < limit; {
		page, err = a.node.Search(ctx, room, api.Search{Words: words, Before: page.Cursor, Limit: min(limit-out.count, pageSize)})
		bar.clear()
		if err != nil {
			return err
		}
		if err := out.add(page.Messages); err != nil {
			return err
		}
		if start = max(start, page.Cursor); page.More && out.count < limit {
			bar.set(1 - float64(page.Cursor)/float64(start))
		}
	}
	out.end(nil, "No message has all of those words.")
	return nil
}

func (a *app) roomWithdraw() command {
	return command{
		use:   "withdraw ROOM ID",
		short: "Erase a message's text, and drop its deliveries that have not started.",
		long: `Its author may, and so may the person on the room's owner. If the owner is away, the request is
queued and the exit code is 3. Whatever a person or a model has already seen, and any earlier export
or backup, stays as it is: replace a key that has leaked.`,
		example: "dshnode room withdraw release m_7dq2xkc5nmw3b6fa",
		run: func(ctx context.Context, args []string) error {
			m, err := a.node.Withdraw(ctx, args[0], args[1])
			if err := a.confirm(m, err, "%s", because(textf("%s is %s", withdrawal(m), state(m.State)), m.Detail)); err != nil {
				return err
			}
			a.note("%s", dim("That does not take back what has been read. If it held a secret, replace the secret."))
			return waitingIf(m.State == api.Queued)
		},
	}
}

func withdrawal(m api.Message) text {
	if m.State == api.Queued {
		return textf("The withdrawal of %s", m.ID)
	}
	return textf("The message %s", m.ID)
}
