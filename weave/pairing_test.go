package weave

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/protocol/identify"

	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/testnet/must"
	"dshnode/weave/discovery"
	"dshnode/weave/wire"
)

func TestPairing(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, "alder").run(), newNode(t, "birch").run()
	ticket := must.Get(a.NewTicket([]api.Grant{" Wake"}, 0))(t)
	awaited := make(chan api.Peer)
	go func() { p, _ := a.AwaitTicket(bounded(t), ticket.ID); awaited <- p }()

	wantError(t, errOf(a.Redeem(bounded(t), ticket.Ticket, nil)), api.Invalid, "made by this node")
	wantError(t, errOf(b.Redeem(bounded(t), ticket.Ticket, []api.Grant{"root"})), api.Invalid, `no grant "root"`)
	alder := must.Get(b.Redeem(bounded(t), "`"+ticket.Ticket+"`\r\n", []api.Grant{api.GrantManage}))(t)
	birch, _ := a.Peer(b.id())
	for _, side := range []struct {
		got   api.Peer
		of    *testNode
		grant api.Grant
	}{{alder, a, api.GrantManage}, {birch, b, api.GrantWake}, {<-awaited, b, api.GrantWake}} {
		p := side.got
		if p.Ref() != side.of.Self() || p.State != api.Online || p.Version != "1.0" || p.Via == "" ||
			p.LastSeen == nil || p.LastError != "" || !slices.Equal(p.Grants, []api.Grant{side.grant}) {
			t.Errorf("%s is shown as %+v", side.of.config.Name, p)
		}
	}
	a.echo(b, "one way")
	b.echo(a, "and back")
	wantError(t, errOf(b.Redeem(bounded(t), ticket.Ticket, nil)), api.Conflict, "already been used, by this node")

	must.Get(b.Rename("alder", "desk"))(t)
	again := must.Get(b.Redeem(bounded(t), a.ticket(), []api.Grant{api.GrantWake}))(t)
	if again.Name != "desk" || !slices.Equal(again.Grants, []api.Grant{api.GrantWake, api.GrantManage}) || len(a.Peers()) != 1 {
		t.Errorf("after pairing again: %+v and %+v", again, a.Peers())
	}
}

func TestBadTicketsAreRefused(t *testing.T) {
	t.Parallel()
	a, b, c := newNode(t, "alder").run(), newNode(t, "birch").run(), newNode(t, "cedar").run()
	used, expired := a.ticket(), must.Get(a.NewTicket(nil, time.Millisecond))(t)
	must.Get(b.Redeem(bounded(t), used, nil))(t)
	wantError(t, errOf(a.AwaitTicket(bounded(t), expired.ID)), api.Forbidden, "expired")
	wantError(t, errOf(a.AwaitTicket(bounded(t), "t_\x00")), api.NotFound, "no ticket")
	wantError(t, errOf(a.NewTicket(nil, -time.Second)), api.Invalid, "can't last")
	wantError(t, errOf(a.NewTicket(nil, maxTTL+1)), api.Limit, "720h")

	wantError(t, errOf(c.Redeem(bounded(t), used, nil)), api.Forbidden, "already been used, unless")
	wantError(t, errOf(c.Redeem(bounded(t), expired.Ticket, nil)), api.Forbidden, "has expired, if")

	// With a ticket open the issuer listens, and gives the reason itself.
	forged := must.Get(parseTicket(a.ticket()))(t)
	forged.secret[0]++
	extended := must.Get(parseTicket(expired.Ticket))(t)
	extended.expires = time.Now().Add(time.Hour)
	wantError(t, errOf(c.Redeem(bounded(t), used, nil)), api.Forbidden, "already been used; ")
	wantError(t, errOf(c.Redeem(bounded(t), extended.encode(), nil)), api.Forbidden, "has expired; ")
	wantError(t, errOf(c.Redeem(bounded(t), forged.encode(), nil)), api.Forbidden, "doesn't know this ticket")

	must.Get(a.Remove(bounded(t), "birch"))(t)
	b.sees(a, "")
	wantError(t, errOf(b.Redeem(bounded(t), used, nil)), api.Forbidden, "already been used; ")
	if len(a.Peers())+len(b.Peers())+len(c.Peers()) > 0 {
		t.Errorf("peers: %v, %v, %v", a.Peers(), b.Peers(), c.Peers())
	}
}

func TestTicketOutlivesItsIssuersRestart(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, "alder").run(), newNode(t, "birch").run()
	ticket := must.Get(parseTicket(a.ticket()))(t)
	stored := must.Get(store.Read(a.config.Store, func(tx *store.Tx) ([]byte, error) {
		return wire.Marshal(store.All[map[string]any](tx, ticketRows))
	}))(t)
	if bytes.Contains(stored, ticket.secret[:]) || !bytes.Contains(stored, []byte(ticketID(ticket.secret[:]))) {
		t.Errorf("the ticket is stored as %q", stored)
	}

	a.stop()
	wantError(t, errOf(b.Redeem(bounded(t), ticket.encode(), nil)), api.Unreachable, a.Listen())
	a.create().run()
	// To a redeemer whose clock is ahead, the ticket looks as if it had expired.
	ticket.expires = time.Now().Add(-time.Hour)
	must.Get(b.Redeem(bounded(t), ticket.encode(), nil))(t)
	a.echo(b, "paired")
}

func TestOneOfManyRedeemersWins(t *testing.T) {
	t.Parallel()
	a := newNode(t, "alder").run()
	ticket := a.ticket()
	rivals := []*testNode{newNode(t, "b").run(), newNode(t, "c").run(), newNode(t, "d").run(), newNode(t, "e").run()}
	var all sync.WaitGroup
	for _, n := range rivals {
		all.Go(func() {
			if _, err := n.Redeem(bounded(t), ticket, nil); err != nil {
				wantError(t, err, api.Forbidden, "already been used")
			}
		})
	}
	all.Wait()
	winners := slices.DeleteFunc(rivals, func(n *testNode) bool { return len(n.Peers()) == 0 })
	if peers := a.Peers(); len(winners) != 1 || len(peers) != 1 || peers[0].ID != winners[0].id() {
		t.Errorf("%d nodes won, and the issuer has %+v", len(winners), peers)
	}
}

func TestLostAnswerLetsTheRedeemerFinish(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, "alder").run(), newNode(t, "birch").run()
	ticket := a.ticket()
	must.Get(b.showTicket(bounded(t), must.Get(parseTicket(ticket))(t)))(t)
	a.restart()
	if p := a.sees(b, api.Offline); p.LastError != errRefused.Error()+"; "+api.IntroduceHint(a.Self(), b.Self()) {
		t.Errorf("the half-paired node is shown as %+v", p)
	}
	must.Get(b.Redeem(bounded(t), ticket, nil))(t)
	b.echo(a, "paired")
}

func TestStrangerReachesOnlyPairing(t *testing.T) {
	t.Parallel()
	a, stranger := newNode(t, "alder").run(), newNode(t, "stranger").run()
	open := func(id protocol.ID) error {
		conn := stranger.connect(a)
		defer conn.Close()
		return errOf(exchange(bounded(t), conn, id, pairRequest{}, new(pairAnswer)))
	}
	if err := open(pairProtocol); !errors.Is(err, errRefused) || len(a.host.Swarm.Conns()) > 0 {
		t.Errorf("with no ticket open: %v, and the connections %v", err, a.host.Swarm.Conns())
	}
	a.ticket()
	must.OK(t, a.ServeRelay(true))
	a.finder.StartDHT()
	if offered := a.host.Mux().Protocols(); !slices.Contains(offered, discovery.DHTProtocol) || slices.Contains(offered, identify.ID) {
		t.Errorf("peers are offered %v", offered)
	}
	for _, id := range append(a.host.Mux().Protocols(), identify.IDPush) {
		if id == pairProtocol {
			continue
		}
		if err := open(id); !errors.Is(err, errRefused) {
			t.Errorf("%s: %v", id, err)
		}
	}
	var answer pairAnswer
	must.Get(exchange(bounded(t), stranger.connect(a), pairProtocol, pairRequest{}, &answer))(t)
	if answer.Hello != nil || answer.Error == nil || len(a.Peers()) > 0 {
		t.Errorf("without a secret it was told %+v", answer)
	}
}

func TestUnpairing(t *testing.T) {
	t.Parallel()
	a, b := pairedNodes(t)
	const row = store.Key("n/unpaired")
	veto := api.Errorf(api.Conflict, "not now")
	for _, n := range []*testNode{a, b} {
		n.OnUnpair(func(tx *store.Tx, p api.Peer, _ api.NodeRef) error { tx.Put(row, p.ID); return veto })
	}
	wantError(t, errOf(a.Remove(bounded(t), "birch")), api.Conflict, "not now")
	b.echo(a, "still paired")

	veto = nil
	ours, theirs := a.park(context.Background(), b), b.park(context.Background(), a)
	must.Get(a.Remove(bounded(t), " BIRCH "))(t)
	wantError(t, <-ours, api.Unanswered, "")
	wantError(t, <-theirs, api.Unanswered, "")
	for n, other := range map[*testNode]*testNode{a: b, b: a} {
		n.sees(other, "")
		eventually(t, "the parked handler returns", func() bool { return n.parked.Load() == 0 })
		wantError(t, n.Call(bounded(t), other.id(), "echo", "", nil), api.NotFound, "not a peer")
		n.restart()
		stored := must.Get(store.Read(n.config.Store, func(tx *store.Tx) (id string, _ error) { tx.Get(row, &id); return id, nil }))(t)
		if stored != other.id() || len(n.Peers()) > 0 {
			t.Errorf("%s stored %q, and has %+v", n.config.Name, stored, n.Peers())
		}
	}
}

func TestUnpairingAnAbsentPeer(t *testing.T) {
	t.Parallel()
	a, b := pairedNodes(t)
	b.stop()
	must.Get(a.Remove(bounded(t), b.id()))(t)
	if p := b.create().run().sees(a, api.Offline); p.LastError != errRefused.Error()+"; "+api.IntroduceHint(b.Self(), a.Self()) {
		t.Errorf("the node that unpaired is shown as %+v", p)
	}
	must.Get(b.Redeem(bounded(t), a.ticket(), nil))(t)
	b.echo(a, "paired again")
}

func TestGrantsAndNames(t *testing.T) {
	t.Parallel()
	a, b := pairedNodes(t)
	c := newNode(t, "Birch").run()
	must.Get(c.Redeem(bounded(t), a.ticket(), nil))(t)
	wantError(t, errOf(a.FindPeer("birch")), api.Ambiguous, c.id())
	wantError(t, errOf(a.Rename(c.id(), "ＢＩＲＣＨ")), api.Conflict, "already named")
	wantError(t, errOf(a.Rename(c.id(), "a\nb")), api.Invalid, "control character")
	must.Get(a.Rename(c.id(), "cedar"))(t)
	must.Get(a.SetGrants("birch", api.Grants(), true))(t)
	must.Get(a.SetGrants("birch", []api.Grant{api.GrantListSessions, api.GrantApprove}, false))(t)
	wantError(t, errOf(a.SetGrants("oak", nil, true)), api.NotFound, "peer list")

	a.restart()
	a.Handle("who", peercall.Serve(func(_ context.Context, from api.Peer, _ any) (api.Peer, error) { return from, nil }))
	for _, step := range []struct {
		n             *testNode
		says, shownAs string
		grants        []api.Grant
	}{
		{c, "oak", "cedar", nil},
		{b, "cedar", "birch", []api.Grant{api.GrantWake, api.GrantManage}},
		{b, "beech", "beech", []api.Grant{api.GrantWake, api.GrantManage}},
	} {
		step.n.config.Name = step.says
		step.n.restart()
		step.n.sees(a, api.Online)
		var me api.Peer
		must.OK(t, step.n.Call(bounded(t), a.id(), "who", nil, &me))
		if me.ID != step.n.id() || me.Name != step.shownAs || !slices.Equal(me.Grants, step.grants) {
			t.Errorf("the peer that calls itself %s is %+v", step.says, me)
		}
	}
}
