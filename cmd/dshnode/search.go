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
		limit  int
		all    bool
		cached bool
		flags  *pflag.FlagSet
	)
	return command{
		use:   "search [ROOM] WORDS...",
		short: "Print the messages that have every word, newest first.",
		long: `Each word is a literal substring, in any letter case and any script. It covers the whole history,
so a link needs the room's owner. With --cached it covers what this node has, and says how much that is.

With --all-rooms, give no ROOM. It prints the newest 100, or up to 1,000 with --limit. Where an owner
is away it searches this node's cache, and warns of that room.`,
		example: "dshnode room search release flaky test\ndshnode room search release 部署 --limit 5\ndshnode room search --all-rooms flaky test",
		prints:  byCase{"": []api.Message{}, "with --all-rooms": api.AllHits{}},
		flags: func(f *pflag.FlagSet) {
			flags = f
			f.IntVar(&limit, "limit", 0, "stop after `N` messages")
			f.BoolVar(&all, "all-rooms", false, "search every room")
			f.BoolVar(&cached, "cached", false, "search what this node has, for a room whose owner is gone")
		},
		run: func(ctx context.Context, args []string) error {
			if err := atLeastOne("limit", limit); err != nil && flags.Changed("limit") {
				return err
			}
			switch {
			case all && cached:
				return api.Errorf(api.Usage, "--all-rooms already uses the cache where an owner is away; leave out --cached, or name a ROOM")
			case all:
				return a.searchAll(ctx, strings.Join(args, " "), limit)
			case len(args) < 2:
				return api.Errorf(api.Usage, "WORDS is missing: give a ROOM and then the words, or --all-rooms; see `dshnode room search --help`")
			}
			return a.search(ctx, args[0], api.Search{Words: strings.Join(args[1:], " "), Cached: cached}, cmp.Or(limit, math.MaxInt))
		},
	}
}

func (a *app) search(ctx context.Context, room string, s api.Search, limit int) (err error) {
	out, bar := &stream[api.Message]{app: a, forPeople: a.printMessage}, a.progress("Searching")
	var start uint64
	for page := (api.Page{More: true}); page.More && out.count < limit; {
		s.Before, s.Limit = page.Cursor, min(limit-out.count, pageSize)
		page, err = a.node.Search(ctx, room, s)
		bar.clear()
		if err != nil {
			return a.orCached(ctx, room, err)
		}
		if page.Stale && s.Before == 0 {
			a.warn(page.Cause)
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
