package weave

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/pb"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/proto"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/util"
	"github.com/libp2p/go-libp2p/p2p/protocol/holepunch"
	"github.com/libp2p/go-libp2p/p2p/protocol/identify"
	"github.com/multiformats/go-multistream"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
	"dshnode/weave/address"
	"dshnode/weave/discovery"
	"dshnode/weave/guest"
	"dshnode/weave/lobby"
	"dshnode/weave/p2p"
	"dshnode/weave/sealed"
	"dshnode/weave/wire"
)

// serveGuests answers each request with its guest's id and its body's length, until the node stops.
func (n *testNode) serveGuests() *testNode {
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, r.RemoteAddr, " ", size)
	})}
	guests := n.Guests()
	go func() { _ = server.Serve(guests) }()
	return n
}

// testPass is a pass with its text.
type testPass struct {
	guest.Pass
	text string
}

func (n *testNode) drawPass() testPass {
	n.t.Helper()
	text := must.Get(n.NewPass("r_1", time.Now().Add(time.Hour)))(n.t).Pass
	return testPass{must.Get(guest.Parse(text))(n.t), text}
}

func (n *testNode) admit(p testPass, ttl time.Duration) testPass {
	n.t.Helper()
	must.OK(n.t, n.config.Store.Update(func(tx *store.Tx) error { n.AdmitGuest(tx, p.Guest, time.Now().Add(ttl)); return nil }))
	return p
}

func (n *testNode) pass() testPass { return n.admit(n.drawPass(), time.Hour) }

func (n *testNode) dismiss(p testPass) {
	n.t.Helper()
	must.OK(n.t, n.config.Store.Update(func(tx *store.Tx) error { n.DismissGuest(tx, p.Guest); return nil }))
}

func (p testPass) id(t testing.TB) peer.ID { return must.Get(peer.Decode(p.Guest))(t) }

func (p testPass) connect(t testing.TB) *guest.Conn {
	t.Helper()
	c := must.Get(guest.Connect(bounded(t), p.Pass))(t)
	t.Cleanup(func() { must.OK(t, c.Close()) })
	return c
}

// post sends that many bytes, twice over one stream, and checks that the owner saw them come from this guest.
func (p testPass) post(ctx context.Context, c *guest.Conn, size int) error {
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return c.Dial(ctx) }}
	defer transport.CloseIdleConnections()
	for _, size := range []int{size, 1} {
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://dshnode/", strings.NewReader(strings.Repeat("x", size)))
		resp, err := transport.RoundTrip(req)
		if err != nil {
			return err
		}
		got, err := io.ReadAll(resp.Body)
		if err := errors.Join(err, resp.Body.Close()); err != nil || string(got) != fmt.Sprint(p.Guest, " ", size) {
			return errors.Join(err, fmt.Errorf("%d bytes were answered with %q", size, got))
		}
	}
	return nil
}

// job is all that one run of a command does.
func (p testPass) job(t testing.TB, size int) error {
	c, err := guest.Connect(bounded(t), p.Pass)
	if err != nil {
		return err
	}
	defer c.Close()
	return p.post(bounded(t), c, size)
}

// rawDial connects with the pass's key, for a test that writes the streams itself.
func (p testPass) rawDial(t testing.TB, to *testNode) (*p2p.Dialer, network.MuxedConn) {
	t.Helper()
	seed := must.Get(sealed.Pass.Find(p.text))(t)[2:][:ed25519.SeedSize]
	d := must.Get(p2p.NewDialer(must.Get(crypto.UnmarshalEd25519PrivateKey(ed25519.NewKeyFromSeed(seed)))(t)))(t)
	conn := must.Get(d.Dial(bounded(t), to.host.ID(), to.host.LocalAddrs()[0]))(t)
	t.Cleanup(func() { _ = conn.Close(); must.OK(t, d.Close()) })
	return d, conn
}

func rawOpen(t testing.TB, conn network.MuxedConn, opening guest.Opening) (network.MuxedStream, error) {
	t.Helper()
	s := must.Get(conn.OpenStream(bounded(t)))(t)
	var answer guest.Answer
	if err := errors.Join(multistream.SelectProtoOrFail(guest.Protocol, s), wire.WriteOpening(s, opening), wire.ReadOpening(s, &answer)); err != nil {
		return nil, err
	}
	if answer.Error != nil {
		return nil, errors.Join(answer.Error.Local(), s.Reset())
	}
	return s, nil
}

func towards(n *testNode) guest.Opening { return guest.Opening{Version: guest.Version, To: n.id()} }

// wantHungUp waits for the other end to end a connection.
func wantHungUp(t *testing.T, conn net.Conn) {
	t.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(patience)) // fails only if it has ended
	if _, err := conn.Read(make([]byte, 1)); err == nil || errors.Is(err, context.DeadlineExceeded) || strings.Contains(err.Error(), "deadline") {
		t.Errorf("the connection was not ended: %v", err)
	}
}

// eachWay runs a test with an owner that can be reached only by QUIC, by TCP and through its relay.
func eachWay(t *testing.T, test func(t *testing.T, owner *testNode, told func(testPass))) {
	t.Parallel()
	for i, way := range []string{address.TCP, address.QUIC} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			owner := newNode(t, "alder")
			owner.host.Swarm.ListenClose(owner.host.LocalAddrs()[i])
			test(t, owner.run().serveGuests(), func(testPass) {})
		})
	}
	t.Run(address.Relay, func(t *testing.T) {
		t.Parallel()
		relay, owner, _ := relayedNodes(t)
		test(t, owner.serveGuests(), func(p testPass) {
			eventually(t, "the relay is told", func() bool {
				id := p.id(t)
				return relay.lobby.Knows(id) && relay.lobby.Carries(id, owner.host.ID()) == owner.lobby.Carries(id, owner.host.ID())
			})
		})
	})
}

func TestGuestJobsShareOnePass(t *testing.T) {
	eachWay(t, func(t *testing.T, owner *testNode, told func(testPass)) {
		p, peers := owner.pass(), len(owner.Peers())
		told(p)
		const jobs = 40 // more connections than a peer or the strangers of one address may have
		var connected, done sync.WaitGroup
		connected.Add(jobs)
		for i := range jobs {
			done.Go(func() {
				c, err := guest.Connect(bounded(t), p.Pass)
				connected.Done()
				if connected.Wait(); err == nil {
					err = errors.Join(p.post(bounded(t), c, 300<<10+i), c.Close())
				}
				if err != nil {
					t.Errorf("job %d: %v", i, err)
				}
			})
		}
		done.Wait()
		eventually(t, "the jobs have left", func() bool { return len(owner.host.Swarm.ConnsToPeer(p.id(t))) == 0 })
		if len(owner.Peers()) != peers {
			t.Errorf("the peers are now %+v", owner.Peers())
		}
	})
}

func TestAGuestIsToldThatItsPassHasEnded(t *testing.T) {
	eachWay(t, func(t *testing.T, owner *testNode, told func(testPass)) {
		kept := owner.pass()
		for words, end := range map[string]func(testPass){
			"was revoked": owner.dismiss,
			"has expired": func(p testPass) { owner.admit(p, 50*time.Millisecond) },
		} {
			p := owner.pass()
			told(p)
			c := p.connect(t)
			waiting := must.Get(c.Dial(bounded(t)))(t)
			end(p)
			wantHungUp(t, waiting)
			told(p)
			wantError(t, errOf(c.Dial(bounded(t))), api.Revoked, words)
			wantError(t, p.job(t, 1), api.Revoked, words)
		}
		must.OK(t, kept.job(t, 1))
	})
}

func TestAnOpenPassAdmitsNoOtherGuestOrStranger(t *testing.T) {
	t.Parallel()
	owner := newNode(t, "alder").run().serveGuests()
	owner.pass()
	unknown := owner.drawPass()
	_, conn := unknown.rawDial(t, owner)
	eventually(t, "the stranger is turned away", conn.IsClosed)
	wantError(t, unknown.job(t, 1), api.Revoked, "doesn't know this pass")
	owner.ticket()
	wantError(t, unknown.job(t, 1), api.Revoked, "doesn't know this pass")
}

func TestAGuestReachesOnlyItsProtocol(t *testing.T) {
	t.Parallel()
	relay, a, b := relayedNodes(t)
	relay.ticket()
	own, listed, revoked := relay.pass(), a.pass(), relay.pass()
	relay.dismiss(revoked)
	eventually(t, "the relay is told", func() bool { return relay.lobby.Knows(listed.id(t)) })
	offersNothingElse := func(n *testNode, conn network.MuxedConn) {
		t.Helper()
		others := []protocol.ID{
			pairProtocol, callsProtocol, fetchProtocol, discovery.DHTProtocol, holepunch.Protocol, circuit.ProtoIDv2Hop, circuit.ProtoIDv2Stop, identify.ID,
		}
		s := must.Get(conn.OpenStream(bounded(t)))(t)
		if got, err := multistream.SelectOneOf(append(others, n.host.Mux().Protocols()...), s); !errors.As(err, new(multistream.ErrNotSupported[protocol.ID])) {
			t.Errorf("a guest was offered %q: %v", got, err)
		}
	}
	for _, p := range []testPass{own, listed, revoked} {
		_, conn := p.rawDial(t, relay)
		offersNothingElse(relay, conn)
	}
	d, conn := listed.rawDial(t, relay)
	through := must.Get(d.Through(bounded(t), must.Get(rawOpen(t, conn, towards(a)))(t), a.host.ID()))(t)
	defer through.Close()
	offersNothingElse(a, through)

	_, conn = listed.rawDial(t, relay)
	reserving, answer := must.Get(rawOpen(t, conn, towards(a)))(t), new(pb.HopMessage)
	must.OK(t, util.NewDelimitedWriter(reserving).WriteMsg(&pb.HopMessage{Type: pb.HopMessage_RESERVE.Enum()}))
	if err := util.NewDelimitedReader(reserving, 1<<10).ReadMsg(answer); answer.GetStatus() != pb.Status_PERMISSION_DENIED {
		t.Errorf("a guest's reservation got %v: %v", answer, err)
	}

	d, conn = listed.rawDial(t, relay)
	for _, other := range []*testNode{relay, b} {
		wantError(t, errOf(rawOpen(t, conn, towards(other))), api.Forbidden, "doesn't lead to that node")
	}
	wantError(t, errOf(rawOpen(t, conn, guest.Opening{Version: guest.Version + 1, To: a.id()})), api.Incompatible, "same version")
	must.Get(b.UseRelay(bounded(t), "rowan"))(t)
	hop := must.Get(rawOpen(t, conn, towards(a)))(t)
	if _, err := d.Through(bounded(t), hop, b.host.ID()); err == nil || !strings.Contains(err.Error(), "PERMISSION_DENIED") {
		t.Errorf("a circuit to another node got %v", err)
	}
	wantError(t, errOf(rawOpen(t, conn, towards(a))), api.Forbidden, "already in use")
}

func TestAGuestOutlastsARestartButNotARestore(t *testing.T) {
	t.Parallel()
	owner := newNode(t, "alder").run().serveGuests()
	p := owner.pass()
	c := p.connect(t)
	owner.stop()
	wantError(t, p.job(t, 1), api.Unreachable, "doesn't answer at "+owner.config.Listen)
	owner.create().run().serveGuests()
	must.OK(t, p.post(bounded(t), c, 1))

	owner.stop()
	must.Get(Restored(owner.config.Store))(t)
	owner.create().run().serveGuests()
	wantError(t, p.job(t, 1), api.Revoked, "restored from a backup")
}

func TestARelayKnowsGuestsOnlyWhileTheirOwnerListsThem(t *testing.T) {
	t.Parallel()
	relay, owner, other := relayedNodes(t)
	p := owner.serveGuests().pass()
	carried := func() {
		t.Helper()
		eventually(t, "the relay is told", func() bool { return relay.lobby.Knows(p.id(t)) && owner.Relay().State == api.Online })
		eventually(t, "the guest gets through", func() bool { return p.job(t, 1) == nil })
	}
	forgotten := func() {
		t.Helper()
		eventually(t, "the relay forgets", func() bool { return !relay.lobby.Knows(p.id(t)) })
	}
	carried()

	// Another peer's word ends no pass of the owner's, and makes no guest of a peer.
	must.OK(t, other.listGuests(bounded(t), relay.host.ID(), []lobby.Listing{{Guest: p.Guest, Ended: "dismissed"}, {Guest: owner.id(), Left: time.Hour}}))
	must.OK(t, p.job(t, 1))
	owner.echo(relay, "still a peer")
	wantError(t, other.listGuests(bounded(t), relay.host.ID(), make([]lobby.Listing, 5000)), api.Limit, "passes of one owner")
	wantError(t, other.listGuests(bounded(t), relay.host.ID(), []lobby.Listing{{Guest: "ci"}}), api.Invalid, "malformed")

	relay.restart()
	carried()
	must.OK(t, relay.ServeRelay(false))
	forgotten()
	must.OK(t, relay.ServeRelay(true))
	carried()
	must.Get(owner.UseRelay(bounded(t), ""))(t)
	forgotten()
	must.Get(owner.UseRelay(bounded(t), "rowan"))(t)
	carried()
	owner.stop()
	forgotten()
	wantError(t, p.job(t, 1), api.Unreachable, "the owner is away")
	owner.create().run().serveGuests()
	carried()

	waiting := must.Get(p.connect(t).Dial(bounded(t)))(t)
	must.Get(relay.Remove(bounded(t), "alder"))(t)
	wantHungUp(t, waiting)
	forgotten()
}

func TestGuestsLeaveARelayRoomForPeers(t *testing.T) {
	t.Parallel()
	relay, owner, other := relayedNodes(t)
	p := owner.serveGuests().pass()
	eventually(t, "the relay is told", func() bool { return relay.lobby.Knows(p.id(t)) })
	var seated []network.MuxedConn
	for {
		d, conn := p.rawDial(t, relay)
		hop, err := rawOpen(t, conn, towards(owner))
		if err != nil {
			wantError(t, err, api.Busy, "every place")
			break
		}
		through := must.Get(d.Through(bounded(t), hop, owner.host.ID()))(t)
		t.Cleanup(func() { _ = through.Close() })
		seated = append(seated, conn)
	}
	other.Reconnect(owner.id())
	other.sees(owner, api.Online)
	other.echo(owner, "past the guests")

	late := make(chan error, 1)
	var asked atomic.Int32
	relay.host.Swarm.Notify(&network.NotifyBundle{DisconnectedF: func(network.Network, network.Conn) { asked.Add(1) }})
	go func() { late <- p.job(t, 1) }()
	eventually(t, "the late job is refused", func() bool { return asked.Load() > 0 })
	must.OK(t, seated[0].Close())
	must.OK(t, <-late)
}

func TestAGuestHasFewStreamsAndPlaces(t *testing.T) {
	t.Parallel()
	owner, other := pairedNodes(t)
	p := owner.serveGuests().pass()
	_, conn := p.rawDial(t, owner)
	var err error
	for err == nil {
		_, err = rawOpen(t, conn, towards(owner))
	}
	if !errors.Is(err, &network.StreamError{Remote: true, ErrorCode: network.StreamRateLimited}) {
		t.Errorf("one stream too many got %v", err)
	}
	for err = nil; err == nil; {
		_, conn = p.rawDial(t, owner)
		_, err = rawOpen(t, conn, towards(owner))
	}
	wantError(t, err, api.Busy, "every place")
	must.OK(t, owner.pass().job(t, 1))
	other.Reconnect(owner.id())
	other.sees(owner, api.Online)
}
