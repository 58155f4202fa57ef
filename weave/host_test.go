package weave

import (
	"net/netip"
	"strconv"
	"testing"

	ma "github.com/multiformats/go-multiaddr"
)

// A peer's hole punch and its answer to identify both put addresses in the swarm's book unvetted.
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
