package node

import (
	"testing"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func TestATicketsRoomIsJoinedOnceAcrossARestart(t *testing.T) {
	ctx, alder, birch := t.Context(), start(t, "alder"), start(t, "birch")
	room, owner, guest := must.Get(alder.person.CreateRoom(ctx, "release"))(t), alder.Status().ID, birch.Status().ID
	trust(t, alder, birch)
	// This is what a crash leaves between the pairing and the invitation.
	must.OK(t, birch.Close())
	must.OK(t, alder.store.Update(func(tx *store.Tx) error { return alder.rooms.Welcome(tx, room.ID, guest) }))
	restart := func(f fixture) fixture {
		must.OK(t, f.Close())
		return startWith(t, Options{Home: f.dir})
	}
	alder, birch = restart(alder), restart(birch)
	for j := (api.Joining{ID: room.ID, State: api.JoiningPending}); j.State != api.JoiningDone; {
		j = alder.rooms.AwaitJoining(ctx, j, owner, guest)
	}
	must.Get(birch.person.Post(ctx, "release", api.Post{Text: "here"}))(t)

	must.Get(alder.person.RemoveMember(ctx, "release", "birch"))(t)
	alder = restart(alder)
	// A later ticket's welcome shows that all that was owed has been sent.
	must.Get(alder.person.CreateRoom(ctx, "other"))(t)
	must.Get(birch.person.Redeem(ctx, must.Get(alder.person.NewRoomTicket(ctx, nil, 0, "other"))(t).Ticket, nil))(t)
	if members := must.Get(alder.person.Room(ctx, "release"))(t).Members; len(members) != 1 {
		t.Errorf("the members are %+v", members)
	}
}
