package main

import (
	"context"

	"dshnode/node/api"
)

func (a *app) peerLost() command {
	return command{
		use:   "lost PEER",
		short: "Cut off a lost or stolen machine, and tell every other peer.",
		long: `It unpairs PEER without telling it. Nothing that it wrote starts a turn here any more, through any room.

Each other peer hears now, or when it next connects. One that gave this node manage, or was introduced
to it, suspends PEER at once; any other asks its person. Run the command again to see how that stands.

A thief can run it too, so each node's person can undo it there, with peer confirm.`,
		example: "dshnode peer lost laptop",
		prints:  api.Loss{},
		run: func(ctx context.Context, args []string) error {
			l, err := a.node.LosePeer(ctx, args[0])
			if err == nil {
				a.result(l, func() { a.printLoss(l) })
			}
			return err
		},
	}
}

func (a *app) printLoss(l api.Loss) {
	a.out.wrapf("%s is unpaired, and nothing that it wrote starts a turn here.", bold(l.Node.Name))
	if len(l.Peers) > 0 {
		rows := []row{header("PEER,STATE")}
		for _, p := range l.Peers {
			rows = append(rows, row{p.Name, hearing(p)})
		}
		a.out.table(rows...)
	}
	if len(l.Deeds) == 0 {
		a.out.wrapf("It has left no introduction, session, pass or rule here in the last 30 days.")
	} else {
		a.out.wrapf("It did this here lately. Undo whatever was not you:")
	}
	for _, d := range l.Deeds {
		a.out.wrapf("  %s  %s", d.Summary(), dim(ago(d.At)))
		a.out.printf("    %s", cyan(d.Command)) // never wrapped, so that it can be pasted
	}
	if l.Omitted > 0 {
		a.note("%d older ones don't fit here, and follow as these are undone.", l.Omitted)
	}
	a.note("For all that it asked of this node: dshnode audit --node %s", l.Node.ID)
}

func hearing(p api.Hearer) text {
	switch p.State {
	case api.HearingSuspended:
		return green("has suspended it")
	case api.HearingAsking:
		return yellow("is asking its person")
	case api.HearingDeclined:
		return red("still trusts it: its person declined, did not answer, or has confirmed it")
	default:
		return withDetail(yellow("is still to hear"), p.Detail)
	}
}
