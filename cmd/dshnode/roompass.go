package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

func (a *app) roomPass() command {
	return a.withPeerFlags(command{
		use:   "pass",
		short: "Let CI jobs and scripts post in a room, as a guest.",
		long: `A job that has a pass in DSHNODE_PASS can use send and task offer, with no node and no home. Passes
are for the room's owner, or a node with the grant manage there.`,
		example: `dshnode room pass new release ci --to fixer
dshnode room pass list
dshnode room pass revoke release ci`,
		sub: []command{a.roomPassNew(), a.roomPassList(), {
			use:     "revoke ROOM NAME",
			short:   "End a pass at once, and remove its guest.",
			long:    "Its posts stay, and so do the deliveries that they have made.",
			example: "dshnode room pass revoke release ci",
			prints:  api.Pass{},
			run: func(ctx context.Context, args []string) error {
				p, err := a.node.RevokePass(ctx, args[0], args[1])
				return a.confirm(p, err, "Revoked the pass %s of %s.", bold(p.Name), p.Room.Name)
			},
		}},
	})
}

func (a *app) roomPassNew() command {
	var (
		to  []string
		ttl time.Duration
	)
	return command{
		use:   "new ROOM NAME [MEMBER...]",
		short: "Make a pass, for a CI secret.",
		long: `The pass is alone on stdout, and can't be shown again. Any number of jobs can use it at once, and
they all post as the member NAME. They can mention only the members that --to names, and read only
what became of the pass's own posts. Repeat --to, or put further members after it.

While a pass is open the room is shared, so each agent that is woken there is confined to it.`,
		example: `dshnode room pass new release ci --to fixer
dshnode room pass new release nightly --to fixer reviewer --ttl 720h`,
		prints: api.Pass{},
		flags: func(f *pflag.FlagSet) {
			f.StringArrayVar(&to, "to", nil, "let it mention `MEMBER`; may be repeated")
			f.DurationVar(&ttl, "ttl", api.DefaultPassTTL, "how long the pass lasts")
		},
		run: func(ctx context.Context, args []string) error {
			if len(to) == 0 {
				return api.Errorf(api.Usage, "--to is missing: name each member that the guest may mention; see `dshnode room pass new --help`")
			}
			p, err := a.node.NewPass(ctx, args[0], api.NewPass{Name: args[1], To: append(to, args[2:]...), TTL: ttl.String()})
			if err != nil {
				return err
			}
			a.note("For %s, whoever has this pass can post in %s as %s, and mention %s.",
				roundDuration(time.Until(p.ExpiresAt)), p.Room.Name, bold(p.Name), aliases(p.To))
			a.note("Keep it as the secret DSHNODE_PASS, since it can't be shown again.")
			a.warn(p.Warning)
			if p.Local {
				a.warn("the room's owner has no public address and no relay that has one, so this pass works only on its own network; " +
					"for a job elsewhere, set network.publicAddresses there or give it a public relay, and make the pass again")
			}
			a.result(p, func() { a.out.printf("%s", p.Pass) })
			return nil
		},
	}
}

func (a *app) roomPassList() command {
	return command{
		use:     "list [ROOM]",
		short:   "List the open passes of a room, or of all that this node owns.",
		example: "dshnode room pass list\ndshnode room pass list release",
		prints:  []api.Pass{},
		run: func(ctx context.Context, args []string) (err error) {
			var passes []api.Pass
			if len(args) == 0 {
				passes, err = a.node.AllPasses(ctx)
			} else {
				passes, err = a.node.Passes(ctx, args[0])
			}
			if err != nil {
				return err
			}
			list(a, passes, "No open passes. With no ROOM, only the rooms that the node owns count. Make one: dshnode room pass new ROOM NAME --to MEMBER", "ROOM,NAME,TO,MADE BY,EXPIRES", func(p api.Pass) row {
				var by any = p.By.Name
				if p.Suspended {
					by = red(p.By.Name + ", which is lost, so it is suspended")
				}
				return row{p.Room.Name, p.Name, aliases(p.To), by, "in " + roundDuration(time.Until(p.ExpiresAt))}
			})
			return nil
		},
	}
}

func aliases(members []api.Member) string {
	if len(members) == 0 {
		return "nobody"
	}
	var names []string
	for _, m := range members {
		names = append(names, m.Alias)
	}
	return strings.Join(names, ", ")
}
