package main

import (
	"cmp"
	"context"
	"math"
	"strings"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

func (a *app) roomSearch() command {
	var (
		limit int
		all   bool
		flags *pflag.FlagSet
	)
	return command{
		use:   "search [ROOM] WORDS...",
		short: "Print the messages that have every word, newest first.",
		long: `Each word is a literal substring, in any letter case and any script. It covers the whole history,
so a link needs the room's owner.

With --all-rooms, give no ROOM. It prints the newest 100, or up to 1,000 with --limit. Where an owner
is away it searches this node's cache, and warns of that room.`,
		example: "dshnode room search release flaky test\ndshnode room search release 部署 --limit 5\ndshnode room search --all-rooms flaky test",
		prints:  byCase{"": []api.Message{}, "with --all-rooms": api.AllHits{}},
		flags: func(f *pflag.FlagSet) {
			flags = f
			f.IntVar(&limit, "limit", 0, "stop after `N` messages")
			f.BoolVar(&all, "all-rooms", false, "search every room")
		},
		run: func(ctx context.Context, args []string) error {
			if err := atLeastOne("limit", limit); err != nil && flags.Changed("limit") {
				return err
			}
			switch {
			case all:
				return a.searchAll(ctx, strings.Join(args, " "), limit)
			case len(args) < 2:
				return api.Errorf(api.Usage, "WORDS is missing: give a ROOM and then the words, or --all-rooms; see `dshnode room search --help`")
			}
			return a.search(ctx, args[0], strings.Join(args[1:], " "), cmp.Or(limit, math.MaxInt))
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
