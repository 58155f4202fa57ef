package main

import (
	"context"
	"time"

	"github.com/spf13/pflag"
)

func (a *app) approval() command {
	var always bool
	return command{
		use:   "approval",
		short: "Answer the questions that only a person may.",
		long: `These wait for an approval: an agent's permission prompt, an agent's write beyond the room that
woke it, an invitation of one of your sessions, a peer's direct message, and agents that have used
up their wake budget. No answer in time means no.

A peer that ran "dshnode peer allow YOU approve" shows you its approvals too. The first answer wins.`,
		example: "dshnode approval list\ndshnode approval allow a_5mzq2hx7k4c6ty3d",
		sub: []command{{
			use:     "list",
			short:   "List the open approvals that this node may decide.",
			example: "dshnode approval list",
			run:     a.listApprovals,
		}, {
			use:     "allow APPROVAL",
			short:   "Say yes to an approval.",
			example: "dshnode approval allow a_5mzq2hx7k4c6ty3d\ndshnode approval allow a_5mzq2hx7k4c6ty3d --always",
			flags: func(f *pflag.FlagSet) {
				f.BoolVar(&always, "always", false, "for a permission prompt: allow that kind of action for the rest of the session")
			},
			run: func(ctx context.Context, args []string) error {
				if !always {
					return a.decide(true)(ctx, args)
				}
				q, err := a.node.AllowAlways(ctx, args[0])
				return a.confirm(q, err, "For the rest of its session, %s is %s: %s", bold(q.Requester), state(q.State), q.Capability)
			},
		}, {
			use:     "deny APPROVAL",
			short:   "Say no to an approval.",
			example: "dshnode approval deny a_5mzq2hx7k4c6ty3d",
			run:     a.decide(false),
		}},
	}
}

func (a *app) listApprovals(ctx context.Context, _ []string) error {
	open, err := a.node.Approvals(ctx)
	if err != nil {
		return err
	}
	self, err := a.node.Status(ctx)
	if err != nil {
		return err
	}
	a.result(open, func() {
		if len(open) == 0 {
			a.note("Nothing is waiting for your approval.")
			return
		}
		for _, q := range open {
			a.out.wrapf("%s  %s from %s  %s", bold(q.ID), q.Kind, cyan(q.Requester), dim("expires in "+roughly(time.Until(q.ExpiresAt))))
			if q.Node.ID != self.ID {
				a.out.wrapf("  on the peer: %s", bold(q.Node.Name))
			}
			a.out.wrapf("  asks: %s", q.Capability)
			a.out.quote(q.Detail)
		}
		id := "ID"
		if len(open) == 1 {
			id = open[0].ID
		}
		a.note("\nAnswer with `dshnode approval allow %s`, or with deny.", id)
	})
	return nil
}

func (a *app) decide(allow bool) func(context.Context, []string) error {
	return func(ctx context.Context, args []string) error {
		q, err := a.node.Decide(ctx, args[0], allow)
		return a.confirm(q, err, "The request from %s is %s: %s", bold(q.Requester), state(q.State), q.Capability)
	}
}
