package weave

import (
	"testing"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

// managedNodes returns two strangers that have given manage and wake to a third.
func managedNodes(t *testing.T) (manager, a, b *testNode) {
	manager, a, b = newNode(t, "laptop").run(), newNode(t, "alder").run(), newNode(t, "birch").run()
	for _, n := range []*testNode{a, b} {
		must.Get(manager.Redeem(bounded(t), n.ticket(api.GrantManage, api.GrantWake), nil))(t)
	}
	return manager, a, b
}

func TestAnIntroductionsTicketIsForOneNodeAndBrief(t *testing.T) {
	manager, a, b := managedNodes(t)
	by, list := manager.Self(), []api.Grant{api.GrantListSessions}
	wantError(t, errOf(a.TicketFor(by, b.id(), []api.Grant{api.GrantApprove})), api.Forbidden, "dshnode peer allow laptop approve")
	wantError(t, errOf(a.TicketFor(by, "birch", nil)), api.Invalid, "no valid node")
	wantError(t, errOf(a.TicketFor(by, by.ID, nil)), api.Invalid, "two nodes")
	text := must.Get(a.TicketFor(by, b.id(), list))(t)
	if left := time.Until(must.Get(parseTicket(text))(t).expires); left > time.Minute {
		t.Errorf("it lasts %v", left)
	}

	other := newNode(t, "cedar").run()
	if a.tickets.openTo(other.id()) {
		t.Error("the gate is open to a node that the ticket doesn't name")
	}
	a.ticket() // which opens the gate
	wantError(t, errOf(other.Redeem(bounded(t), text, nil)), api.Forbidden, "made for another node")
	wantError(t, errOf(b.RedeemFor(bounded(t), by, other.id(), text, nil)), api.Invalid, "not from the node")
	wantError(t, errOf(b.RedeemFor(bounded(t), by, a.id(), text, []api.Grant{api.GrantApprove})), api.Forbidden, "lacks approve on birch")

	ofB := must.Get(b.RedeemFor(bounded(t), by, a.id(), text, list))(t)
	a.restart()
	for _, p := range []api.Peer{ofB, a.sees(b, api.Online)} {
		if p.IntroducedBy != by || !p.Has(api.GrantListSessions) || p.Has(api.GrantWake) {
			t.Errorf("the peer is %+v", p)
		}
	}
}

func TestAnIntroductionEndsWithTheTrustThatItRestsOn(t *testing.T) {
	manager, a, b := managedNodes(t)
	by := manager.Self()
	offer := func(grants ...api.Grant) string { return must.Get(a.TicketFor(by, b.id(), grants))(t) }
	redeem := func(text string) error { return errOf(b.RedeemFor(bounded(t), by, a.id(), text, nil)) }

	waking := offer(api.GrantWake)
	must.Get(a.SetGrants(by.ID, []api.Grant{api.GrantWake}, false))(t)
	wantError(t, redeem(waking), api.Forbidden, "no longer holds")

	must.OK(t, redeem(offer()))
	must.Get(a.Remove(bounded(t), b.id()))(t)
	a.ticket() // so that the gate lets the reason through
	wantError(t, redeem(waking), api.Forbidden, "cancelled")

	must.OK(t, redeem(offer()))
	must.Get(a.peers.edit(a.peers.get(b.id()), func(_ *store.Tx, r *record) error { r.Unconfirmed = true; return nil }))(t)
	wantError(t, errOf(a.TicketFor(by, b.id(), nil)), api.Forbidden, "birch is suspended on alder")
	wantError(t, errOf(a.RedeemFor(bounded(t), by, b.id(), b.ticket(), nil)), api.Forbidden, "birch is suspended on alder")
}

func TestARoomsTicketWelcomesOnceThoughItsAnswerIsLost(t *testing.T) {
	a, b, room := newNode(t, "alder"), newNode(t, "birch").run(), api.RoomID.New()
	welcomed := make(chan string, 2)
	a.OnRoomTicket(func(_ *store.Tx, room, peer string) error { welcomed <- room + peer; return nil })
	text := must.Get(a.run().NewRoomTicket(nil, 0, room))(t).Ticket
	must.Get(b.showTicket(bounded(t), must.Get(parseTicket(text))(t)))(t) // and b stores nothing
	if p := must.Get(b.Redeem(bounded(t), text, nil))(t); p.Room == nil || p.Room.ID != room {
		t.Errorf("the second answer has the room %+v", p.Room)
	}
	if len(welcomed) != 1 || <-welcomed != room+b.id() {
		t.Error("birch was not welcomed exactly once")
	}
}
