// Package weave joins a node to its peers. It owns the node's identity, pairing and grants, and keeps a
// stream open to each peer. It and the packages beneath it are the only ones that import libp2p.
//
// It promises that nobody but a paired peer reaches a handler; that a ticket pairs one node, once;
// that a peer is online only while it is answering; and that a failed call says whether the request
// may have been run. docs/protocol.md describes the wire.
//
// The roster has the peers and their states, and the ticketBook the open tickets. Each mirrors its stored
// rows in memory by commit hooks, so both change in the same order, and neither's lock is held around
// the store, the network or a call. The gate keeps strangers out. The dialer makes connections, the
// greeter exchanges hellos on them, and package calls runs the stream from there on. Each fetch has a
// stream of its own beside that one, which package bulk runs. A guest is no peer: the gate hands its streams
// to package lobby.
package weave

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"sync"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/rs/zerolog"

	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/node/work"
	"dshnode/weave/address"
	"dshnode/weave/calls"
	"dshnode/weave/discovery"
	"dshnode/weave/guest"
	"dshnode/weave/lobby"
	"dshnode/weave/p2p"
)

// The rows that weave owns.
const (
	selfRow    = store.Key("w/self")    // this node's id
	peerRows   = store.Key("w/peer/")   // peer id → record
	ticketRows = store.Key("w/ticket/") // ticket id → issued
	relayRow   = store.Key("w/relay")   // whether this node serves as a relay
)

// Config is what a Weave is made from.
type Config struct {
	Home          string // the folder of the key file
	Name, Version string // what peers are told
	Listen        string // HOST:PORT for both QUIC and TCP; no host is every interface, port 0 a free one
	Store         *store.Store
	Log           zerolog.Logger
	// Blocked is optional. While it returns true there is no connection or traffic with that peer.
	Blocked func(peerID string) bool

	NoMDNS, NoDHT   bool     // turn off a way of finding a peer that has moved
	PortMapping     bool     // ask the router to forward the port
	PublicAddresses []string // IP:PORT at which others can reach this node
}

// Weave is one node's end of all its pairings.
type Weave struct {
	cfg   Config
	life  *lifetime
	close func() error

	peers   *roster
	tickets *ticketBook
	host    *p2p.Host
	server  *calls.Server
	sources *sources
	finder  *discovery.Finder

	greeter     *greeter
	dialer      *dialer
	puncher     *puncher
	watcher     *networkWatcher
	relayServer *relayServer
	relayClient *relayClient

	lobby  *lobby.Lobby
	relist work.Signal // the passes, the relay in use or the stream to it have changed

	welcome func(tx *store.Tx, room, peer string) error // see OnRoomTicket

	introducible func(tx *store.Tx, id string) error // see OnIntroduction
}

// New loads or creates the node's identity and binds its listeners. It answers nobody until Run.
func New(cfg Config) (*Weave, error) {
	var err error
	if cfg.Name, err = naming.Clean("node name", cfg.Name); err != nil {
		return nil, err
	}
	at, err := p2p.ParseListen(cfg.Listen)
	if err != nil {
		return nil, err
	}
	public, err := p2p.ParsePublic(cfg.PublicAddresses)
	if err != nil {
		return nil, err
	}
	key, err := loadIdentity(cfg.Home, cfg.Store)
	if err != nil {
		return nil, err
	}
	beacon, err := discovery.BeaconKey(key)
	if err != nil {
		return nil, err
	}

	w := &Weave{cfg: cfg, life: newLifetime(), server: calls.NewServer(cfg.Name, cfg.Log), tickets: newTicketBook()}
	w.close = sync.OnceValue(w.shutDown)
	w.peers = newRoster(cfg, w.life, w.server)
	w.sources = &sources{name: cfg.Name, log: cfg.Log, peers: w.peers, byMethod: map[string]peercall.Source{}}
	if err := cfg.Store.View(func(tx *store.Tx) error { w.tickets.load(tx); return w.peers.load(tx) }); err != nil {
		return nil, err
	}
	if err := w.openLobby(key); err != nil {
		return nil, err
	}
	gate := &gate{life: w.life, peers: w.peers, tickets: w.tickets, lobby: w.lobby}
	w.host, err = p2p.New(p2p.Config{
		Key: key, Gater: gate, Log: cfg.Log, Public: public, PortMapping: cfg.PortMapping,
		DHTProtocol: discovery.DHTProtocol, GuestProtocol: guest.Protocol, IsGuest: gate.isGuest,
	})
	if err != nil {
		return nil, err
	}
	w.assemble(beacon)
	gate.guard(w.host, w.answerPairing, w.greeter.answerStream, w.sources.answer)
	if err := w.listen(at); err != nil {
		_ = w.Close()
		return nil, err
	}
	return w, nil
}

// assemble makes the parts that need the host, and has the roster tell them of its changes.
func (w *Weave) assemble(beacon []byte) {
	cfg, life, peers, host := w.cfg, w.life, w.peers, w.host
	online := onlineHost{host, peers}
	w.finder = discovery.New(discovery.Config{
		Peers: peersToFind{peers}, Log: cfg.Log, Host: online, Beacon: beacon, Listening: host.LocalPorts, NoMDNS: cfg.NoMDNS, NoDHT: cfg.NoDHT,
	})
	w.relayServer = &relayServer{store: cfg.Store, host: online, lobby: w.lobby}
	w.relayClient = &relayClient{store: cfg.Store, log: cfg.Log, peers: peers, host: online, renew: work.NewSignal()}
	w.greeter = &greeter{
		name: cfg.Name, version: cfg.Version, protocol: protocolVersion, boot: rand.Text(), beacon: beacon,
		life: life, peers: peers, host: host, finder: w.finder, relayServer: w.relayServer,
	}
	w.dialer = &dialer{log: cfg.Log, life: life, peers: peers, host: host, greeter: w.greeter}
	w.puncher = &puncher{log: cfg.Log, life: life, peers: peers, host: host, greeter: w.greeter, dialer: w.dialer}
	w.dialer.whileRelayed = w.puncher.upgrade
	w.watcher = &networkWatcher{log: cfg.Log, life: life, peers: peers, host: host, greeter: w.greeter, finder: w.finder}

	peers.self = w.Self()
	w.OnUnpair(func(tx *store.Tx, gone api.Peer, _ api.NodeRef) error { w.tickets.cancelFor(tx, gone.ID); return nil })
	peers.onGrants = w.greeter.tellPeers
	peers.onStreams = func(p *remote) {
		w.finder.Search()
		if p.record.Relay {
			w.relayClient.renew.Raise()
			w.relist.Raise()
		}
		if len(p.streams) == 0 {
			w.lobby.DropListings(func(owner peer.ID) bool { return owner == p.id })
		}
	}
}

func (w *Weave) listen(at *net.TCPAddr) error {
	if err := w.host.Bind(at); err != nil {
		return err
	}
	if err := w.puncher.start(); err != nil {
		return err
	}
	return w.relayServer.resume()
}

// Run answers peers and keeps a stream to each of them. When ctx ends it closes the Weave.
func (w *Weave) Run(ctx context.Context) {
	w.peers.dialWith(w.dialer.keepConnected)
	for _, task := range []func(context.Context){w.watcher.run, w.finder.Run, w.relayClient.keepReserved, w.lobby.Run, w.keepListing} {
		w.life.spawn(func() { task(w.life.ctx) })
	}
	close(w.life.started)

	select {
	case <-ctx.Done():
	case <-w.life.ctx.Done():
	}
	if err := w.Close(); err != nil {
		w.cfg.Log.Warn().Err(err).Msg("the network did not close cleanly")
	}
}

// Close tells peers that this node is stopping, frees the port, and waits for every handler to
// return. It may be called more than once, with or without Run.
func (w *Weave) Close() error { return w.close() }

func (w *Weave) shutDown() error {
	w.life.beginStopping()
	_ = w.Guests().Close() // never fails
	var goodbyes sync.WaitGroup
	// A relayed goodbye needs the connection to the relay, so it goes first.
	for _, relayed := range []bool{true, false} {
		for _, conn := range w.host.Network().Conns() {
			if address.IsRelayed(conn) == relayed {
				goodbyes.Go(func() { _ = conn.CloseWithError(network.ConnShutdown) })
			}
		}
		goodbyes.Wait()
	}
	w.life.cancel()
	w.relayServer.close()
	err := w.host.Close()
	w.life.tasks.Wait()
	w.server.Wait()
	return errors.Join(err, w.puncher.close(), w.finder.Close())
}

// Self returns this node's id and name.
func (w *Weave) Self() api.NodeRef { return api.NodeRef{ID: w.host.ID().String(), Name: w.cfg.Name} }

// Listen returns the HOST:PORT that is bound.
func (w *Weave) Listen() string { return w.host.Bound().String() }

// Addrs returns the multiaddresses at which peers are told to find this node.
func (w *Weave) Addrs() []string { return address.Strings(w.greeter.ownAddrs()) }

// Handle sets the handler of a method. Each call runs on a goroutine of its own.
func (w *Weave) Handle(method string, h peercall.Handler) { w.server.Handle(method, h) }

// Call runs a method on a peer and decodes its answer into resp, which may be nil. It waits for a
// peer that is connecting, and fails at once for one that is offline.
//
// After api.Unreachable or api.Busy the request was certainly not run; after api.Unanswered it may
// have been. The handler's own api.Error keeps its code. Giving up cancels the handler's context.
func (w *Weave) Call(ctx context.Context, peerID, method string, req, resp any) error {
	p := w.peers.get(peerID)
	if p == nil {
		return w.peers.errNoPeer(peerID)
	}
	err := p.calls.Call(ctx, func() (*calls.Stream, error) {
		st, err := w.peers.awaitStream(ctx, p)
		if err != nil {
			return nil, err
		}
		return st.Stream, nil
	}, method, req, resp)
	if errors.Is(err, calls.ErrUnpaired) {
		return w.peers.withIntroduction(err, peerID)
	}
	return err
}
