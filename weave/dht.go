package weave

import (
	"context"
	"time"

	dht "github.com/libp2p/go-libp2p-kad-dht"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/core/routing"
	ma "github.com/multiformats/go-multiaddr"
	"golang.org/x/sync/errgroup"
)

const (
	dhtPrefix     protocol.ID = "/dshnode"
	dhtProtocol               = dhtPrefix + "/kad/1.0.0"
	lookupTimeout             = 3 * time.Second
	maxLookups                = 8 // at once
)

// startDHT starts a Kademlia that stores nothing and only finds peers. It asks linked peers alone,
// so there is nothing for it to refresh.
func (w *Weave) startDHT() (*dht.IpfsDHT, error) {
	kad, err := dht.New(dhtHost{w.linked()},
		dht.Mode(dht.ModeServer), dht.ProtocolPrefix(dhtPrefix),
		dht.DisableValues(), dht.DisableProviders(), dht.DisableAutoRefresh(), dht.RoutingTablePersistence(0),
		dht.QueryFilter(func(_ any, next peer.AddrInfo) bool { return w.linkTo(next.ID) != nil }),
	)
	if err != nil {
		w.cfg.Log.Error().Err(err).Msg("the DHT did not start")
		return nil, err
	}
	w.kadStarted.Store(kad)
	return kad, nil
}

// lookUp asks the linked peers where the missing ones are.
func (w *Weave) lookUp(ctx context.Context, missing []*remote) {
	kad := w.kadStarted.Load()
	if kad == nil {
		return
	}
	for _, l := range w.allLinks() {
		_, _ = kad.RoutingTable().TryAddPeer(l.peer.id, true, true) // a full bucket has enough
	}
	var lookups errgroup.Group
	lookups.SetLimit(maxLookups)
	for _, p := range missing {
		lookups.Go(func() error { w.findPeer(ctx, kad, p); return nil })
	}
	_ = lookups.Wait()
}

// findPeer takes each answer as it comes, so that a peer which is slow to answer delays nothing.
func (w *Weave) findPeer(ctx context.Context, kad *dht.IpfsDHT, p *remote) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	ctx, events := routing.RegisterForQueryEvents(ctx)
	w.tasks.Go(func() {
		defer cancel()
		_, _ = kad.FindPeer(ctx, p.id)
	})
	for event := range events {
		for _, answer := range event.Responses {
			if answer.ID == p.id {
				w.discovered(p, answer.Addrs)
			}
		}
	}
}

// dhtHost gives the DHT an address book that holds linked peers only, and that it can't write to. So
// it never passes on an outdated address, or one that it was merely told.
type dhtHost struct{ linkedHost }

func (h dhtHost) Peerstore() peerstore.Peerstore { return linkedBook{h.Host.Peerstore(), h.w} }

type linkedBook struct {
	peerstore.Peerstore
	w *Weave
}

func (linkedBook) AddAddrs(peer.ID, []ma.Multiaddr, time.Duration) {}

func (b linkedBook) PeerInfo(id peer.ID) peer.AddrInfo {
	info := peer.AddrInfo{ID: id}
	l := b.w.linkTo(id)
	if l == nil {
		return info
	}
	// An inbound TCP connection comes from a port that nobody listens on.
	if l.via == viaQUIC || l.stream.Conn().Stat().Direction == network.DirOutbound {
		info.Addrs = []ma.Multiaddr{l.remoteAddr()}
	}
	b.w.mu.RLock()
	defer b.w.mu.RUnlock()
	info.Addrs = merged(info.Addrs, parseAddrs(l.peer.record.Addrs))
	return info
}
