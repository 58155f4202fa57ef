package weave

import (
	"net/netip"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/libp2p/go-libp2p/core/network"
	ma "github.com/multiformats/go-multiaddr"
)

// A peer's hole punch puts addresses in the swarm's book unvetted.
func TestHostNamesAreNeverLookedUp(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, "alder").run(), newNode(t, "birch").run()
	b.ticket()
	port := strconv.Itoa(int(netip.MustParseAddrPort(b.Listen()).Port()))
	byName := []ma.Multiaddr{ma.StringCast("/dns4/localhost/udp/" + port + "/quic-v1"), ma.StringCast("/dns4/localhost/tcp/" + port)}
	if conn, err := a.dial(bounded(t), b.host.ID(), byName); err == nil {
		t.Errorf("a name was looked up, and led to %s", conn.RemoteMultiaddr())
	}
	a.connect(b)
}

func TestAStrangerIsNotAskedToIdentify(t *testing.T) {
	t.Parallel()
	a, stranger := newNode(t, "alder").run(), newNode(t, "stranger")
	a.ticket()
	var asked atomic.Bool
	stranger.swarm().SetStreamHandler(func(s network.Stream) {
		if n, _ := s.Read(make([]byte, 1)); n > 0 {
			asked.Store(true)
		}
		_ = s.Reset()
	})
	stranger.connect(a)
	var conns []network.Conn
	eventually(t, "the stranger is connected", func() bool {
		conns = a.swarm().ConnsToPeer(stranger.host.ID())
		return len(conns) > 0
	})
	if <-identifier(a.host).IdentifyWait(conns[0]); asked.Load() {
		t.Error("the node asked, and would have stored the answer")
	}
}
