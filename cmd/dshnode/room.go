package main

import (
	"context"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

func (a *app) room() command {
	return command{
		use:   "room",
		short: "Create, share and read rooms.",
		long: `A room has members and a timeline. The node that creates it owns it, and every other member's
node keeps a link to it. To write in a room, use ` + "`dshnode send`.",
		example: `dshnode room create release
dshnode room invite release shout --peer birch
dshnode room read release`,
		sub: []command{a.roomCreate(), a.withPeerFlag(command{
			use:     "list",
			short:   "List the rooms that this node owns or is linked to, and what you have not read.",
			example: "dshnode room list",
			prints:  []api.Room{},
			run: func(ctx context.Context, _ []string) error {
				rooms, err := a.node.Rooms(ctx)
				if err != nil {
					return err
				}
				list(a, rooms, "No rooms yet. Create one: dshnode room create NAME", "NAME,OWNER,ROLE,STATE,MEMBERS,QUEUED,UNREAD,MENTIONS,ID", func(r api.Room) row {
					return row{r.Name, r.Owner.Name, r.Role, state(r.State), len(r.Members), r.Queued, r.Unread, r.Mentions, dim(r.ID)}
				})
				return nil
			},
		}), {
			use:     "show ROOM",
			short:   "Show a room's state and members.",
			example: "dshnode room show release",
			prints:  api.Room{},
			run: func(ctx context.Context, args []string) error {
				r, err := a.node.Room(ctx, args[0])
				if err == nil {
					a.result(r, func() { a.printRoom(r) })
				}
				return err
			},
		}, a.roomInvite(), {
			use:     "remove ROOM MEMBER",
			short:   "Remove a member from a room.",
			long:    "Its deliveries that have not started are dropped. Removing another node's member\nis for the owner, or a node with the grant manage there.",
			example: "dshnode room remove release shout",
			prints:  api.Member{},
			run: func(ctx context.Context, args []string) error {
				m, err := a.node.RemoveMember(ctx, args[0], args[1])
				return a.confirm(m, err, "Removed %s from %s.", bold(m.Alias), args[0])
			},
		}, {
			use:     "leave ROOM",
			short:   "Leave another node's room, with all of this node's members.",
			long:    "It works while the owner is away: the cache is erased at once, and queued posts still go out.",
			example: "dshnode room leave release",
			prints:  struct{}{},
			run: func(ctx context.Context, args []string) error {
				return a.confirm(struct{}{}, a.node.LeaveRoom(ctx, args[0]), "Left %s.", bold(args[0]))
			},
		}, a.withPeerFlag(a.roomRename()), a.withPeerFlag(a.roomBrief()), a.roomDelete(), a.roomTransfer(), a.roomPass(), a.roomPause(), a.roomResume(),
			a.withPeerFlag(a.roomRead()), a.roomTail(), a.withPeerFlag(a.roomSearch()),
			a.withPeerFlag(a.roomWithdraw()), a.roomExport(), a.roomVerify(), a.roomReplay()},
	}
}

func (a *app) roomCreate() command {
	var owner string
	return command{
		use:   "create NAME",
		short: "Create a room, with you as a member.",
		long: `A room stops while its owner is away, so give it to a node that is always on. That node must have
given this one the grant manage, which also gives you the owner's rights in its rooms.`,
		example: "dshnode room create release\ndshnode room create release --on vps",
		prints:  api.Room{},
		flags:   func(f *pflag.FlagSet) { f.StringVar(&owner, "on", "", "have `PEER` own it") },
		run: func(ctx context.Context, args []string) error {
			r, err := a.node.On(owner).CreateRoom(ctx, args[0])
			if owner != "" {
				return a.confirm(r, err, "Created room %s %s on %s.", bold(r.Name), dim("("+r.ID+")"), r.Owner.Name)
			}
			return a.confirm(r, err, "Created room %s %s.", bold(r.Name), dim("("+r.ID+")"))
		},
	}
}

func (a *app) roomRename() command {
	return command{
		use:   "rename ROOM NAME",
		short: "Give a room that you own or manage another name, for everyone.",
		long: `Its id stays, and the old name no longer finds it. On a node that has another room of the new name,
each must be named by its id.`,
		example: "dshnode room rename release release-2.0",
		prints:  api.Room{},
		run: func(ctx context.Context, args []string) error {
			r, err := a.node.RenameRoom(ctx, args[0], args[1])
			return a.confirm(r, err, "Renamed %s to %s %s.", args[0], bold(r.Name), dim("("+r.ID+")"))
		},
	}
}

func (a *app) printRoom(r api.Room) {
	facts := []row{
		{dim("room"), textf("%s %s", bold(r.Name), dim("("+r.ID+")"))},
		{dim("owner"), r.Owner.Name},
		{dim("state"), withDetail(state(r.State), r.Detail)},
	}
	if r.Role == api.Link {
		facts = append(facts, row{dim("link"), textf("%d cached, %d queued", r.Cached, r.Queued)})
	}
	if r.Brief != nil {
		facts = append(facts, row{dim("brief"), briefByline(*r.Brief)})
	}
	if t := r.Transfer; t != nil {
		facts = append(facts, row{dim("transfer"), textf("%s %s", transferState(*t), dim(textf("(%d of %d events)", t.Copied, t.Total)))})
	}
	for _, q := range r.Approvals {
		facts = append(facts, row{dim("waits"), textf("for approval on %s: %s", q.Node.Name, q.Capability)})
	}
	a.out.table(facts...)
	a.out.printf("")
	a.printMembers(r.Members)
}

func (a *app) printMembers(members []api.Member) {
	list(a, members, "It has no members.", "MEMBER,KIND,NODE,STATE,ID", func(m api.Member) row {
		return row{m.Alias, m.Kind, m.Node.Name, state(m.State), dim(m.ID)}
	})
}

func (a *app) roomDelete() command {
	var yes bool
	return command{
		use:     "delete ROOM",
		short:   "Delete a room that you own or manage, and its history, for everyone.",
		example: "dshnode room delete release --yes",
		prints:  struct{}{},
		flags:   func(f *pflag.FlagSet) { f.BoolVar(&yes, "yes", false, "confirm, since it can't be undone") },
		run: func(ctx context.Context, args []string) error {
			if !yes {
				return api.Errorf(api.Usage, "deleting a room erases its history for every member; add --yes to do it")
			}
			return a.confirm(struct{}{}, a.node.DeleteRoom(ctx, args[0]), "Deleted %s.", bold(args[0]))
		},
	}
}
