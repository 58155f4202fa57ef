package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

func (a *app) pair() command {
	var (
		allow  []string
		mine   bool
		ttl    time.Duration
		open   bool
		cancel string
		room   string
		given  *pflag.FlagSet
	)
	return command{
		use:   "pair [TICKET...|-]",
		short: "Pair with another node.",
		long: `Run it alone on one machine to get a ticket, then with that ticket on the other. A ticket works
once, and pairs both sides. It may be pasted as a chat app left it, or read from stdin with -.
If no node is running, one is started.

A new ticket is alone on stdout. If stdout is a terminal, the command then waits and names who
paired. --allow and --mine grant only on the side where you type them.

With --room, the redeemer's person also joins a room that this node owns. The exit code of the
redeemer is 3 if that is still to come, and 1 if the room can no longer take it.

If either node had ended an earlier pairing of the two, nothing of it carries over.

` + grantsHelp,
		example: `dshnode pair                  # on one machine: prints a ticket
dshnode pair TICKET           # on the other
dshnode pair --allow wake     # whoever redeems it may wake this node's sessions
dshnode pair --room release   # whoever redeems it joins that room
dshnode pair --list           # the open tickets, with their ids
dshnode pair --cancel ID`,
		prints: byCase{"": api.Ticket{}, "with a ticket": api.Peer{}, "with --list": []api.OpenTicket{}, "with --cancel": api.OpenTicket{}},
		flags: func(f *pflag.FlagSet) {
			f.StringArrayVar(&allow, "allow", nil, "give the other node each `GRANT` of a comma-separated list")
			f.BoolVar(&mine, "mine", false, "the other node is your own: give it wake, approve and manage, which amounts to a shell here")
			f.DurationVar(&ttl, "ttl", 15*time.Minute, "how long a new ticket lasts")
			f.StringVar(&room, "room", "", "whoever redeems the new ticket also joins `ROOM`")
			f.BoolVar(&open, "list", false, "list the open tickets, and what each would grant")
			f.StringVar(&cancel, "cancel", "", "end the open ticket with this `TICKET_ID`")
			given = f
		},
		run: func(ctx context.Context, args []string) error {
			switch cancelling := given.Changed("cancel"); {
			case !open && !cancelling:
			case open && cancelling, len(args) > 0, slices.ContainsFunc([]string{"allow", "mine", "ttl", "room"}, given.Changed):
				return api.Errorf(api.Usage, "--list and --cancel take no ticket and no other flag of pair; run each alone")
			case open:
				return a.listTickets(ctx)
			default:
				return a.cancelTicket(ctx, cancel)
			}
			if room != "" && len(args) > 0 {
				return api.Errorf(api.Usage, "--room is for making a ticket; to redeem one, leave it out")
			}
			grants := parseGrants(allow)
			if mine {
				grants = append(grants, api.GrantWake, api.GrantApprove, api.GrantManage)
				a.note("--mine gives the other node wake, approve and manage: its person can run any command on this machine.")
				a.note("It grants on this side only. For the same rights there, use --mine there too.")
			}
			if len(args) == 0 {
				return a.offerTicket(ctx, grants, ttl, room)
			}
			ticket, err := a.input(ctx, strings.Join(args, " "))
			if err != nil {
				return err
			}
			if err := a.ensureNode(ctx); err != nil {
				return err
			}
			p, err := a.node.Redeem(ctx, ticket, grants)
			if err := a.confirm(p, err, "%s", paired(p)); err != nil || p.Room == nil {
				return err
			}
			return a.reportJoining(*p.Room, "This node's person", a.out.printf)
		},
	}
}

func (a *app) offerTicket(ctx context.Context, grants []api.Grant, ttl time.Duration, room string) error {
	if ttl <= 0 {
		return api.Errorf(api.Invalid, "--ttl must be more than zero, such as 15m")
	}
	if err := a.ensureNode(ctx); err != nil {
		return err
	}
	t, err := a.node.NewRoomTicket(ctx, grants, ttl, room)
	if err != nil {
		return err
	}
	a.note("On the other machine, run `dshnode pair TICKET` with this ticket. It works once, within %s,", roundDuration(time.Until(t.ExpiresAt)))
	a.note("for whoever has it, so send it privately. To call it back: dshnode pair --cancel %s", t.ID)
	if t.Room.ID != "" {
		a.note("Whoever redeems it joins the room %s, and can read all of it and wake its agents.", bold(t.Room.Name))
	}
	if t.Shares {
		a.note("That makes the room shared, since the ticket doesn't give wake: %s.", sharedMeans)
	}
	a.result(t, func() { a.out.printf("%s", t.Ticket) })
	// Whoever captures stdout is waiting for the ticket, and can't use it until we have ended.
	if a.json || !a.out.terminal {
		return nil
	}
	a.note("Waiting for the other node. Ctrl-C stops the waiting, and leaves the ticket open.")
	p, err := a.node.AwaitTicket(ctx, t.ID)
	if err == nil {
		a.note("%s", paired(p))
	}
	if err == nil && p.Room != nil {
		return a.reportJoining(*p.Room, p.Name, a.note)
	}
	return untilInterrupted(ctx, err)
}

const sharedMeans = "an agent here that is woken from it is confined to it"

// reportJoining tells with say what has come of a ticket's room. who is the redeemer.
func (a *app) reportJoining(j api.Joining, who string, say func(string, ...any)) error {
	switch {
	case j.State == api.JoiningRefused:
		return api.Errorf(api.Conflict, "the nodes are paired, but the ticket's room was not joined: %s; its owner can use `dshnode room invite`", j.Detail)
	case j.State == api.JoiningPending:
		a.note("%s has yet to join the room %s. Its owner keeps trying; see `dshnode room list`.", who, cmp.Or(j.Name, j.ID))
		return errWaiting
	case !a.json:
		say("%s has joined the room %s.", who, bold(j.Name))
	}
	if j.Shared {
		a.note("The room is shared, since a node in it lacks your grant wake: %s.", sharedMeans)
	}
	return nil
}

func (a *app) listTickets(ctx context.Context) error {
	tickets, err := a.node.Tickets(ctx)
	if err != nil {
		return err
	}
	list(a, tickets, "No open tickets. Make one: dshnode pair", "ID,GRANTS,EXPIRES,ROOM", func(t api.OpenTicket) row {
		room := t.Room.Name
		if room == "" && t.Room.ID != "" {
			room = "(deleted or transferred)"
		}
		return row{t.ID, grantList(t.Grants), "in " + roundDuration(time.Until(t.ExpiresAt)), room}
	})
	return nil
}

func (a *app) cancelTicket(ctx context.Context, id string) error {
	if usertext.Fold(id) == "" {
		return api.Errorf(api.Usage, "--cancel needs a ticket's id; see `dshnode pair --list`")
	}
	t, err := a.node.CancelTicket(ctx, id)
	return a.confirm(t, err, "Cancelled the ticket %s.", bold(t.ID))
}

func paired(p api.Peer) text {
	return textf("Paired with %s %s. Its grants on this node: %s.", bold(p.Name), dim("("+p.ID+")"), grantList(p.Grants))
}
