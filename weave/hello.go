package weave

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"
	ma "github.com/multiformats/go-multiaddr"

	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/node/usertext"
	"dshnode/weave/address"
	"dshnode/weave/discovery"
	"dshnode/weave/p2p"
	"dshnode/weave/wire"
)

const (
	protocolVersion = 4
	helloTimeout    = 5 * time.Second
	maxVersion      = 64 // bytes
	maxStreamID     = 32
)

// hello is what each side says first. Every version must be able to read protocol and version.
type hello struct {
	Protocol int      `json:"protocol"`
	Version  string   `json:"version"`
	Name     string   `json:"name"`
	Boot     string   `json:"boot"`
	Addrs    []string `json:"addrs"`
	Beacon   []byte   `json:"beacon"`
	Relay    bool     `json:"relay,omitempty"`   // the sender serves as one; a change has its users reserve again
	Stream   string   `json:"link,omitempty"`    // the id of the stream that this opens
	Ended    []string `json:"ended,omitempty"`   // streams that the sender has given up
	Copy     bool     `json:"copy,omitempty"`    // the receiver is refused as a second copy of its home
	Pairing  string   `json:"pairing,omitempty"` // the one that the sender has with the receiver

	Grants []api.Grant `json:"grants,omitempty"` // that the sender has given the receiver
}

// greeter exchanges hellos. It makes the streams that carry calls, and repeats the hello on them when
// what it says has changed.
type greeter struct {
	name, version string
	protocol      int
	boot          string // differs with every start
	beacon        []byte // the key by which peers know this node's announcements

	life        *lifetime
	peers       *roster
	host        *p2p.Host
	finder      *discovery.Finder
	relayServer *relayServer

	telling sync.Mutex // keeps older news from being sent after newer; taken before the other locks
}

func (g *greeter) hello() hello {
	return hello{Protocol: g.protocol, Version: g.version, Name: g.name, Boot: g.boot, Addrs: address.Strings(g.ownAddrs()),
		Beacon: g.beacon, Relay: g.relayServer.on.Load()}
}

// ownAddrs returns where peers are told to find this node. Those that work from farthest away come first.
func (g *greeter) ownAddrs() []ma.Multiaddr {
	return address.Merge(g.outerAddrs(), g.host.LocalAddrs())
}

// outerAddrs returns the addresses that are on no interface: relayed, stated and mapped.
func (g *greeter) outerAddrs() (addrs []ma.Multiaddr) {
	g.peers.mu.RLock()
	if relay := g.peers.relayInUse(); relay != nil {
		addrs = append(addrs, address.Circuit(relay.id))
	}
	g.peers.mu.RUnlock()
	return address.Merge(addrs, g.host.PublicAddrs())
}

func (g *greeter) helloTo(p *remote, streamID string) hello {
	h := g.hello()
	g.peers.mu.RLock()
	defer g.peers.mu.RUnlock()
	h.Stream, h.Ended, h.Pairing = streamID, slices.Clone(p.ended), p.record.Pairing
	h.Grants = p.record.Grants
	return h
}

// tellPeers repeats the hello on every stream, after a change to what it says.
func (g *greeter) tellPeers() {
	g.telling.Lock()
	defer g.telling.Unlock()
	for _, st := range g.peers.streams() {
		body, _ := wire.Marshal(g.helloTo(st.peer, "")) // strings and numbers always encode
		st.SendNews(body)
	}
}

// tellIfStale repeats the hello if it changed while a stream was being opened, since tellPeers missed that stream.
func (g *greeter) tellIfStale(p *remote, said hello) {
	if now := g.helloTo(p, ""); now.Relay != said.Relay || !slices.Equal(now.Addrs, said.Addrs) || !slices.Equal(now.Grants, said.Grants) {
		g.tellPeers()
	}
}

// takeNews takes in a repeated hello.
func (g *greeter) takeNews(p *remote, body []byte) error {
	var h hello
	if len(body) > wire.MaxOpening || cbor.Unmarshal(body, &h) != nil || g.check(&h) != nil {
		return fmt.Errorf("%w: news that is no greeting", wire.ErrGarbled)
	}
	g.peers.tryEdit(p, func(tx *store.Tx, r *record) { r.learn(tx, h); r.Granted = h.Grants })
	g.peers.mu.Lock()
	defer g.peers.mu.Unlock()
	g.peers.streamsChanged(p)
	return nil
}

// check makes a peer's hello fit to keep and to show, or says why there can be no stream.
func (g *greeter) check(h *hello) (err error) {
	h.Version = usertext.InertExcerpt(h.Version, maxVersion)
	if h.Protocol != g.protocol {
		older := "there"
		if h.Protocol > g.protocol {
			older = "here"
		}
		return incompatibleError{fmt.Errorf("it runs dshnode %s (protocol %d) and this node runs %s (protocol %d); upgrade dshnode %s",
			h.Version, h.Protocol, g.version, g.protocol, older)}
	}
	if h.Name, err = naming.Clean("name", h.Name); err != nil {
		return fmt.Errorf("%w: a name that no node can have", wire.ErrGarbled)
	}
	if len(h.Stream) > maxStreamID {
		return fmt.Errorf("%w: an overlong link id", wire.ErrGarbled)
	}
	if h.Pairing != "" && !ticketKind.Valid(h.Pairing) {
		return fmt.Errorf("%w: a malformed pairing id", wire.ErrGarbled)
	}
	h.Addrs = address.Strings(address.Parse(h.Addrs))
	h.Grants = slices.DeleteFunc(api.Grants(), func(g api.Grant) bool { return !slices.Contains(h.Grants, g) })
	return nil
}
