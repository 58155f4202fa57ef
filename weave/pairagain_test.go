package weave

import (
	"slices"
	"testing"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

// halfEnded returns two nodes of which only birch still has the pairing, and has given alder manage.
func halfEnded(t *testing.T) (alder, birch *testNode) {
	t.Helper()
	alder, birch = pairedNodes(t)
	must.Get(birch.SetGrants("alder", []api.Grant{api.GrantManage}, true))(t)
	birch.stop()
	must.Get(alder.Remove(bounded(t), "birch"))(t)
	return alder, birch.create().run()
}

func (n *testNode) gives(other *testNode, want ...api.Grant) {
	n.t.Helper()
	if p := n.sees(other, api.Online); !slices.Equal(p.Grants, want) {
		n.t.Errorf("%s gives %s %v, want %v", n.config.Name, p.Name, p.Grants, want)
	}
}

func TestALostAnswerDoesNotReviveAnEndedPairing(t *testing.T) {
	t.Parallel()
	for name, sameTicket := range map[string]bool{"the same ticket": true, "another ticket": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, b := halfEnded(t)
			ticket := a.ticket()
			must.Get(b.showTicket(bounded(t), must.Get(parseTicket(ticket))(t)))(t)
			b.restart()
			if p := b.sees(a, api.Offline); p.LastError != errOtherPairing.Error()+"; "+api.IntroduceHint(b.Self(), a.Self()) {
				t.Errorf("with the old pairing on one side, alder is shown as %+v", p)
			}
			if !sameTicket {
				ticket = a.ticket()
			}
			must.Get(b.Redeem(bounded(t), ticket, nil))(t)
			b.gives(a)
			a.echo(b, "paired")
		})
	}
}

func TestAUsedTicketDoesNotReviveAnEndedPairing(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, "alder").run(), newNode(t, "birch").run()
	ticket := a.ticket(api.GrantManage)
	must.Get(b.Redeem(bounded(t), ticket, nil))(t)
	a.stop()
	must.Get(b.Remove(bounded(t), "alder"))(t)
	a.create().run()
	wantError(t, errOf(b.Redeem(bounded(t), ticket, nil)), api.Forbidden, "already been used")
}

func TestAFailedEndLeavesThePairingAndTheTicket(t *testing.T) {
	t.Parallel()
	a, b := halfEnded(t)
	vetoes := make(chan error, 1)
	vetoes <- api.Errorf(api.Conflict, "not now")
	close(vetoes)
	b.OnUnpair(func(*store.Tx, api.Peer, api.NodeRef) error { return <-vetoes })
	ticket := b.ticket(api.GrantWake)
	wantError(t, errOf(a.Redeem(bounded(t), ticket, nil)), api.Conflict, "not now")
	must.Get(a.Redeem(bounded(t), ticket, nil))(t)
	b.gives(a, api.GrantWake)
}

func TestAPairingWithoutAnIDGoesOn(t *testing.T) {
	t.Parallel()
	a, b := pairedNodes(t)
	for n, other := range map[*testNode]*testNode{a: b, b: a} {
		must.Get(n.peers.edit(n.peers.get(other.id()), func(_ *store.Tx, r *record) error {
			r.Pairing, r.Grants = "", []api.Grant{api.GrantWake}
			return nil
		}))(t)
	}
	a.restart()
	must.Get(b.Redeem(bounded(t), a.ticket(), nil))(t)
	a.gives(b, api.GrantWake)
	b.gives(a, api.GrantWake)
}

func TestCancellingATicket(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, "alder").run(), newNode(t, "birch").run()
	expired := must.Get(a.NewTicket(nil, time.Millisecond))(t)
	wantError(t, errOf(a.AwaitTicket(bounded(t), expired.ID)), api.Forbidden, "expired")
	ticket := must.Get(a.NewTicket([]api.Grant{"manage", "Wake", "wake"}, 0))(t)
	if open := must.Get(a.Tickets())(t); len(open) != 1 || open[0].ID != ticket.ID || !slices.Equal(open[0].Grants, []api.Grant{"wake", "manage"}) {
		t.Errorf("the open tickets are %+v", open)
	}
	awaited := make(chan error)
	go func() { awaited <- errOf(a.AwaitTicket(bounded(t), ticket.ID)) }()
	must.Get(a.CancelTicket(ticket.ID))(t)
	wantError(t, <-awaited, api.Forbidden, "cancelled")
	must.Get(a.CancelTicket(" " + ticket.ID + "\r\n"))(t)

	for range 2 {
		wantError(t, errOf(b.Redeem(bounded(t), ticket.Ticket, nil)), api.Forbidden, "unless it was cancelled")
		a.restart()
	}
	other := must.Get(a.NewTicket(nil, 0))(t)
	wantError(t, errOf(b.Redeem(bounded(t), ticket.Ticket, nil)), api.Forbidden, "this ticket was cancelled")
	must.Get(b.Redeem(bounded(t), other.Ticket, nil))(t)
	wantError(t, errOf(a.CancelTicket(other.ID)), api.Conflict, "peer remove "+b.id())
	if open := must.Get(a.Tickets())(t); len(open) > 0 {
		t.Errorf("the open tickets are %+v", open)
	}
}

func TestACallThatArrivesWhileItsPeerIsForgottenIsRefused(t *testing.T) {
	t.Parallel()
	a, b := pairedNodes(t)
	p := a.peers.get(b.id())
	a.peers.setUnpaired(p, true)
	wantError(t, b.Call(bounded(t), a.id(), "echo", "", nil), api.Forbidden, "no longer paired")
}
