package main

import (
	"context"

	"dshnode/node/api"
)

func (a *app) listAllTasks(ctx context.Context, limit int) error {
	all, err := a.node.AllTasks(ctx, "", limit)
	if err != nil {
		return err
	}
	a.result(all, func() {
		list(a, all.Tasks, "No tasks in any room. Offer one: dshnode task offer ROOM TEXT --to MEMBER", "ROOM,"+taskHeadings, func(t api.RoomTask) row {
			return append(row{t.Room.Name}, taskRow(t.Task)...)
		})
	})
	a.tellCoverage(all.Coverage)
	return nil
}

func (a *app) searchAll(ctx context.Context, words string, limit int) error {
	hits, err := a.node.SearchAll(ctx, words, limit)
	if err != nil {
		return err
	}
	a.result(hits, func() {
		if len(hits.Messages) == 0 {
			a.note("No message has all of those words.")
		}
		var last string
		for _, m := range hits.Messages {
			if m.Room.ID != last {
				last = m.Room.ID
				a.out.wrapf("in %s %s", bold(m.Room.Name), dim("("+m.Room.ID+")"))
			}
			a.printMessage(m.Message)
		}
	})
	a.tellCoverage(hits.Coverage)
	return nil
}

func (a *app) tellCoverage(c api.Coverage) {
	for _, r := range c.Incomplete {
		a.note("%s room %s could not be asked in full: %s", yellow("warning:"), bold(r.Room.Name), r.Cause)
	}
	if c.More {
		a.note("%s", dim("There are more; raise --limit, or name one room."))
	}
}
