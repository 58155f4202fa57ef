package weave

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/node/work"
	"dshnode/weave/address"
	"dshnode/weave/guest"
	"dshnode/weave/lobby"
)

const (
	guestsMethod  = "relay.guests"
	guestsTimeout = 10 * time.Second // without progress
)

// openLobby loads the passes. It comes before the host, whose gater and limits ask it.
func (w *Weave) openLobby(key crypto.PrivKey) error {
	self, err := peer.IDFromPrivateKey(key)
	if err != nil {
		return err
	}
	w.relist = work.NewSignal()
	w.lobby = lobby.New(lobby.Config{Self: self, Changed: w.relist.Raise, Carry: func(s network.Stream) { w.relayServer.carry(s) }})
	w.Handle(guestsMethod, peercall.Serve(w.takeListings))
	return w.cfg.Store.View(w.lobby.Load)
}

// NewPass draws the key of a pass for a room, and returns its ID, its text and whether it is Local. It stores nothing, and
// the pass opens nothing until AdmitGuest.
func (w *Weave) NewPass(room string, expires time.Time) (api.Pass, error) {
	p, text, err := guest.Draw(room, expires, peer.AddrInfo{ID: w.host.ID(), Addrs: w.greeter.ownAddrs()}, w.peers.whereRelayIs())
	return api.Pass{ID: p.Guest, Pass: text, Local: p.Local()}, err
}

// AdmitGuest lets a pass's key reach Guests, from the commit of tx until it expires, also through this node's relay. It
// lasts across restarts, but not across a restore.
func (w *Weave) AdmitGuest(tx *store.Tx, guestID string, expires time.Time) {
	w.lobby.Admit(tx, guestID, expires)
}

// DismissGuest ends a pass and its connections, from the commit of tx. Whoever shows it then is told so.
func (w *Weave) DismissGuest(tx *store.Tx, guestID string) { w.lobby.Dismiss(tx, guestID) }

// DismissMovedGuest is DismissGuest for a pass whose room has been transferred.
func (w *Weave) DismissMovedGuest(tx *store.Tx, guestID string) { w.lobby.DismissMoved(tx, guestID) }

// Guests returns the one listener for the streams of admitted guests. A connection's RemoteAddr is its guest's id.
func (w *Weave) Guests() net.Listener { return w.lobby.Listener() }

// whereRelayIs returns the relay in use, or nothing. A guest is not its peer, and so must be told its addresses.
func (rs *roster) whereRelayIs() peer.AddrInfo {
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	p := rs.relayInUse()
	if p == nil {
		return peer.AddrInfo{}
	}
	var reached []ma.Multiaddr
	if found := address.Parse([]string{p.record.Reached}); len(found) > 0 {
		if at, err := netip.ParseAddrPort(address.HostPort(found[0])); err == nil {
			reached = address.At(at) // a guest may lack the transport that this node used
		}
	}
	addrs := address.Merge(reached, p.addrs())
	if far := slices.DeleteFunc(slices.Clone(addrs), func(addr ma.Multiaddr) bool { return !address.IP(addr).IsGlobalUnicast() }); len(far) > 0 {
		addrs = far
	}
	return peer.AddrInfo{ID: p.id, Addrs: addrs}
}

// keepListing tells the relay in use of this node's passes, whenever they change or the stream to it does.
func (w *Weave) keepListing(ctx context.Context) {
	var told peer.ID
	for ctx.Err() == nil {
		relay, pause := w.peers.whereRelayIs().ID, renewEvery
		if w.peers.streamTo(relay) != nil {
			if err := w.listGuests(ctx, relay, w.lobby.Listings()); err != nil && api.CodeOf(err) != api.Conflict { // a relay says when it starts
				w.cfg.Log.Debug().Err(err).Stringer("peer", relay).Msg("the relay was not told of the passes")
				pause = work.Jitter(maxPause)
			}
		}
		if told != relay && w.peers.streamTo(told) != nil {
			_ = w.listGuests(ctx, told, nil) // it forgets them with the stream too, and its circuits are refused here
		}
		told = relay
		w.relist.WaitFor(ctx, pause)
	}
}

func (w *Weave) listGuests(ctx context.Context, relay peer.ID, listings []lobby.Listing) error {
	ctx, cancel := peercall.WhileMoving(ctx, w, relay.String(), guestsTimeout)
	defer cancel()
	return w.Call(ctx, relay.String(), guestsMethod, listings, nil)
}

// takeListings is the relay's side. A peer's word lasts only while it has a stream, since it couldn't take it back without one.
func (w *Weave) takeListings(_ context.Context, from api.Peer, listings []lobby.Listing) (struct{}, error) {
	p := w.peers.get(from.ID)
	if p == nil {
		return struct{}{}, w.peers.errNoPeer(from.ID)
	}
	// With these locks, the end of the service or of the last stream can't come between the check and the change.
	w.relayServer.mu.Lock()
	defer w.relayServer.mu.Unlock()
	w.peers.mu.RLock()
	defer w.peers.mu.RUnlock()
	if !w.relayServer.on.Load() || len(p.streams) == 0 {
		return struct{}{}, api.Errorf(api.Conflict, "%v", errNotServing)
	}
	return struct{}{}, w.lobby.TakeListings(p.id, listings)
}
