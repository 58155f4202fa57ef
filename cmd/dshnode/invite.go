package main

import (
	"context"
	"slices"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

// invitationAttempt is what became of one of several sessions.
type invitationAttempt attempt[api.Member]

func (a *app) roomInvite() command {
	var inv api.Invitation
	return command{
		use:   "invite ROOM [SESSION...]",
		short: "Add sessions, or a peer's person, to a room.",
		long: `With --peer, each SESSION is on that node, and its person joins too. Unless the peer has given this
node the grant wake, a session is held until that person approves, and the exit code is 3.

Of several sessions of this node, none is added if one is unknown. The exit code is 1 if any failed.`,
		example: `dshnode room invite release shout                 # a session of this node
dshnode room invite release lead fixer reviewer   # several
dshnode room invite release shout --peer birch    # a session on birch
dshnode room invite release --peer birch          # only birch's person`,
		prints: byCase{"": api.Member{}, "with several sessions": []invitationAttempt{}},
		flags: func(f *pflag.FlagSet) {
			f.StringVar(&inv.Peer, "peer", "", "invite from `PEER`")
			f.StringVar(&inv.Alias, "alias", "", "the member's `NAME` in the room (default: its title, made unique)")
		},
		run: func(ctx context.Context, args []string) error {
			room, sessions := args[0], args[1:]
			switch {
			case slices.Contains(sessions, "") || len(sessions) == 0 && inv.Peer == "":
				return api.Errorf(api.Usage, "say whom to invite: a SESSION, --peer PEER, or both; see `dshnode room invite --help`")
			case len(sessions) > 1 && inv.Alias != "":
				return api.Errorf(api.Usage, "--alias names one member; invite that session by itself")
			case len(sessions) > 1:
				return a.inviteSeveral(ctx, room, inv.Peer, sessions)
			case len(sessions) == 1:
				inv.Session = sessions[0]
			}
			m, err := a.node.Invite(ctx, room, inv)
			if err := a.confirm(m, err, "%s", invited(m, room)); err != nil || m.State != api.MemberHeld {
				return err
			}
			a.note(approveThere)
			return errWaiting
		},
	}
}

const approveThere = "There, run: dshnode approval list"

func invited(m api.Member, room string) text {
	if m.State == api.MemberHeld {
		return textf("%s is %s until someone on %s approves.", bold(m.Alias), state(m.State), m.Node.Name)
	}
	return textf("%s on %s is in %s.", bold(m.Alias), m.Node.Name, room)
}

func (a *app) inviteSeveral(ctx context.Context, room, peer string, sessions []string) error {
	// What an agent may not look at, it may still ask for.
	if _, err := a.node.Room(ctx, room); err != nil && api.CodeOf(err) != api.Forbidden {
		return err
	}
	held := false
	err := several[api.Member]{
		identify: func(ctx context.Context, ref string) (string, error) {
			if peer != "" { // which need not list a session that it lets us invite
				return ref, nil
			}
			s, err := a.node.Session(ctx, ref)
			if api.CodeOf(err) == api.Forbidden {
				return ref, nil
			}
			return s.ID, err
		},
		do: func(ctx context.Context, id string) (api.Member, error) {
			return a.node.Invite(ctx, room, api.Invitation{Session: id, Peer: peer})
		},
		tell: func(m api.Member) bool {
			if !a.json {
				a.out.printf("%s", invited(m, room))
			}
			held = held || m.State == api.MemberHeld
			return held
		},
	}.run(ctx, a, sessions)
	if held {
		a.note(approveThere)
	}
	return err
}
