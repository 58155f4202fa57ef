package main

import (
	"context"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

func (a *app) roomTransfer() command {
	var abort bool
	return command{
		use:   "transfer ROOM [PEER]",
		short: "Move a room to another owner.",
		long: `Its history, members, tasks and pending deliveries go with it, and the old owner stays a member.
PEER must be paired with every node in the room. Its person is asked, unless the old owner has the
grant manage there. While the room is copied, posts queue. Its passes end when it has moved.

It returns once PEER serves the room. Ctrl-C stops only the waiting.`,
		example: "dshnode room transfer release vps\ndshnode room transfer release --abort",
		prints:  api.Room{},
		flags: func(f *pflag.FlagSet) {
			f.BoolVar(&abort, "abort", false, "call the transfer off, if the room has not moved yet")
		},
		run: func(ctx context.Context, args []string) error {
			if abort {
				r, err := a.node.AbortTransfer(ctx, args[0])
				return a.confirm(r, err, "Called off the transfer. %s stays with %s.", bold(r.Name), r.Owner.Name)
			}
			if len(args) < 2 {
				return api.Errorf(api.Usage, "PEER is missing: name the new owner, or add --abort; see `dshnode room transfer --help`")
			}
			r, err := a.node.Transfer(ctx, args[0], args[1])
			if err == nil && r.Moving() && r.Transfer.Warning != "" {
				a.warn(r.Transfer.Warning)
			}
			if err == nil {
				r, err = a.followTransfer(ctx, r)
			}
			return a.confirm(r, err, "%s now owns %s.", r.Owner.Name, bold(r.Name))
		},
	}
}

func (a *app) followTransfer(ctx context.Context, begun api.Room) (api.Room, error) {
	bar := a.progress("Copying")
	defer bar.clear()
	var told text
	return a.node.AwaitTransfer(ctx, begun, func(t api.Transfer) {
		if news := transferState(t); news != told {
			told = news
			bar.clear()
			a.note("The transfer %s", news)
		}
		if t.State == api.TransferCopying {
			bar.set(float64(t.Copied) / float64(max(t.Total, 1)))
		}
	})
}

func transferState(t api.Transfer) text {
	stage := textf("is %s", state(t.State))
	switch t.State {
	case api.TransferAsking:
		stage = "waits for that node's answer"
	case api.TransferCopying:
		stage += " the room"
	case api.TransferMoved:
		stage = "waits for that node to confirm that it has the room"
	case api.TransferFailed:
		stage = textf("has %s", state(t.State))
	case api.TransferHeld:
	}
	return withDetail(textf("to %s %s", t.To.Name, stage), t.Detail)
}
