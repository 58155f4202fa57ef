package p2p

import (
	"bytes"
	"context"
	"net"
	"os/exec"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/quic-go/quic-go"

	"dshnode/testnet/must"
	"dshnode/weave/address"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newKey(t *testing.T) crypto.PrivKey {
	key, _, err := crypto.GenerateEd25519Key(nil)
	must.OK(t, err)
	return key
}

// listening returns a host on loopback that lets anyone connect.
func listening(t *testing.T) *Host {
	t.Helper()
	h := must.Get(New(Config{Key: newKey(t), DHTProtocol: "/dht"}))(t)
	t.Cleanup(func() { must.OK(t, h.Close()) })
	must.OK(t, h.Bind(must.Get(ParseListen("127.0.0.1:0"))(t)))
	return h
}

func dial(t *testing.T, from, to *Host, addrs ...ma.Multiaddr) (network.Conn, error) {
	from.Peerstore().AddAddrs(to.ID(), addrs, time.Minute)
	return from.Swarm.DialPeer(t.Context(), to.ID())
}

func TestEachTransportConnects(t *testing.T) {
	b := listening(t)
	for i, want := range []string{address.QUIC, address.TCP} {
		if conn := must.Get(dial(t, listening(t), b, b.LocalAddrs()[i]))(t); address.Via(conn.RemoteMultiaddr()) != want {
			t.Errorf("got %s, want %s", conn.RemoteMultiaddr(), want)
		}
	}
}

// A peer's hole punch puts addresses in the swarm's book unchecked.
func TestHostNamesAreNeverLookedUp(t *testing.T) {
	a, b := listening(t), listening(t)
	port := strconv.Itoa(int(b.Bound().Port()))
	byName := []ma.Multiaddr{ma.StringCast("/dns4/localhost/udp/" + port + "/quic-v1"), ma.StringCast("/dns4/localhost/tcp/" + port)}
	if conn, err := dial(t, a, b, byName...); err == nil {
		t.Errorf("a name was looked up, and led to %s", conn.RemoteMultiaddr())
	}
	must.Get(dial(t, a, b, b.LocalAddrs()...))(t)
}

func TestAStrangerIsNotAskedToIdentify(t *testing.T) {
	a, stranger := listening(t), listening(t)
	var asked atomic.Bool
	stranger.Swarm.SetStreamHandler(func(s network.Stream) {
		if n, _ := s.Read(make([]byte, 1)); n > 0 {
			asked.Store(true)
		}
		_ = s.Reset()
	})
	arrived := make(chan network.Conn, 2)
	a.Swarm.Notify(&network.NotifyBundle{ConnectedF: func(_ network.Network, conn network.Conn) { arrived <- conn }})
	must.Get(dial(t, stranger, a, a.LocalAddrs()...))(t)
	if <-a.IDService().IdentifyWait(<-arrived); asked.Load() {
		t.Error("the node asked, and would have stored the answer")
	}
}

func TestAnUnfinishedHandshakeCountsUntilItEnds(t *testing.T) {
	resources := must.Get(newResourceManager(Config{DHTProtocol: "/dht"}))(t)
	defer resources.Close()
	inbound := func() (n int) {
		must.OK(t, resources.ViewSystem(func(s network.ResourceScope) error { n = s.Stat().NumConnsInbound; return nil }))
		return n
	}
	ctx, end := context.WithCancel(t.Context())
	must.Get(countHandshakes(resources)(ctx, &quic.ClientInfo{RemoteAddr: &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1}}))(t)
	if n := inbound(); n != 1 {
		t.Errorf("%d connections are counted", n)
	}
	for end(); inbound() > 0; {
		time.Sleep(time.Millisecond)
	}
}

func TestUnusedTransportsAreNotLinked(t *testing.T) {
	packages := must.Get(exec.CommandContext(t.Context(), "go", "list", "-deps", "dshnode/weave").Output())(t)
	for _, unused := range []string{"webrtc", "webtransport", "websocket", "go.uber.org/fx"} {
		if bytes.Contains(packages, []byte(unused)) {
			t.Errorf("%s is linked; see `go mod why`", unused)
		}
	}
}

func FuzzParsePublic(f *testing.F) {
	for _, text := range []string{"[::ffff:127.0.0.1%lo]:1", "127.0.0.1:0", "[fe80::1]:1", "localhost:1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if addrs, _ := ParsePublic([]string{text}); !slices.EqualFunc(addrs, address.Parse(address.Strings(addrs)), ma.Multiaddr.Equal) {
			t.Fatalf("%q was taken as %v, which a peer would refuse", text, addrs)
		}
	})
}
