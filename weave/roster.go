package weave

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/node/usertext"
	"dshnode/weave/calls"
)

// roster is the node's peers: their stored records, and their streams and states.
type roster struct {
	self   api.NodeRef
	store  *store.Store
	log    zerolog.Logger
	life   *lifetime
	server *calls.Server
	block  func(peerID string) bool // may be nil

	onGrants  func()        // a peer's grants have changed
	onStreams func(*remote) // its streams or its hello have changed; called with mu held

	mu            sync.RWMutex
	byID          map[string]*remote
	keepConnected func(*remote) // nil until Run
	onTrust       []func(*store.Tx, api.TrustChange)
	onUnpair      []func(*store.Tx, api.Peer, api.NodeRef) error
}

func newRoster(cfg Config, life *lifetime, server *calls.Server) *roster {
	return &roster{store: cfg.Store, log: cfg.Log, life: life, server: server, block: cfg.Blocked, byID: map[string]*remote{}}
}

func (rs *roster) load(tx *store.Tx) error {
	for _, r := range store.All[record](tx, peerRows) {
		id, err := peer.Decode(r.ID)
		if err != nil {
			return store.Damaged("its peer %q has no valid id", r.Name)
		}
		rs.byID[r.ID] = rs.newRemote(id, r)
	}
	return nil
}

func (rs *roster) newRemote(id peer.ID, r record) *remote {
	p := &remote{id: id, key: r.ID, record: r, state: api.Connecting, interrupt: func() {}, redials: rate.NewLimiter(1, redialBurst)}
	p.fetches, p.served = semaphore.NewWeighted(maxFetches), semaphore.NewWeighted(maxServed)
	if err := r.whyCutOff(); err != nil {
		p.state, p.lastError = api.Offline, err.Error()
	}
	p.ctx, p.cancel = context.WithCancel(rs.life.ctx)
	p.calls = calls.NewPeer(p.ctx, rs.server, trustIn{rs, p})
	return p
}

// trustIn is what package calls may ask about one peer.
type trustIn struct {
	peers *roster
	p     *remote
}

// View reports a suspended peer as none, since its calls may still arrive while its connections are being closed.
func (t trustIn) View() (api.Peer, bool) {
	v, paired := t.peers.view(t.p)
	return v, paired && !v.Unconfirmed
}

func (t trustIn) Blocked() bool { return t.peers.blocked(t.p.key) }

func (rs *roster) get(id string) *remote {
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	return rs.byID[id]
}

// view also reports whether p is still a peer.
func (rs *roster) view(p *remote) (api.Peer, bool) {
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	return p.view(), !p.unpaired
}

func (rs *roster) pairingWith(p *remote) string {
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	return p.record.Pairing
}

// peer returns the peer with this id.
func (rs *roster) peer(id string) (api.Peer, bool) {
	if p := rs.get(id); p != nil {
		if v, ok := rs.view(p); ok {
			return v, true
		}
	}
	return api.Peer{}, false
}

// list returns every peer, by name.
func (rs *roster) list() []api.Peer {
	peers := []api.Peer{}
	rs.mu.RLock()
	for _, p := range rs.byID {
		if !p.unpaired {
			peers = append(peers, p.view())
		}
	}
	rs.mu.RUnlock()
	slices.SortFunc(peers, func(a, b api.Peer) int {
		return cmp.Or(cmp.Compare(usertext.Fold(a.Name), usertext.Fold(b.Name)), cmp.Compare(a.ID, b.ID))
	})
	return peers
}

// find returns the peer with this id or name.
func (rs *roster) find(ref string) (api.Peer, error) {
	return naming.Match(rs.list(), ref, "peer", "see `dshnode peer list`, or pair with `dshnode pair`")
}

func (rs *roster) findRemote(ref string) (*remote, error) {
	found, err := rs.find(ref)
	if err != nil {
		return nil, err
	}
	if p := rs.get(found.ID); p != nil {
		return p, nil
	}
	return nil, rs.errNoPeer(found.ID)
}

// errNoPeer takes no lock.
func (rs *roster) errNoPeer(id string) error {
	return rs.withIntroduction(api.Errorf(api.NotFound, "the node %s is not a peer of this one", usertext.InertExcerpt(id, api.MaxName)), id)
}

func (rs *roster) paired(id peer.ID) bool {
	_, ok := rs.peer(id.String())
	return ok
}

func (rs *roster) blocked(id string) bool { return rs.block != nil && rs.block(id) }

func (rs *roster) unconfirmed(id string) bool { return rs.whyCutOff(id) != nil }

// edit changes the record of a node that is still a peer.
func (rs *roster) edit(p *remote, change func(*store.Tx, *record) error) (api.Peer, error) {
	err := rs.store.Update(func(tx *store.Tx) error {
		r, ok := store.Get[record](tx, peerRows.Str(p.key))
		if _, current := rs.view(p); !ok || !current { // the row may be a later pairing's
			return rs.errNoPeer(p.key)
		}
		r.LastSeen = p.lastSeen(r)
		if err := change(tx, &r); err != nil {
			return err
		}
		rs.put(tx, p.id, r, 0)
		return nil
	})
	if err != nil {
		return api.Peer{}, err
	}
	v, _ := rs.view(p)
	return v, nil
}

// tryEdit is edit for what is merely nice to keep: a full disk must not cost the stream.
func (rs *roster) tryEdit(p *remote, change func(*store.Tx, *record)) {
	if _, err := rs.edit(p, func(tx *store.Tx, r *record) error { change(tx, r); return nil }); err != nil {
		rs.log.Debug().Err(err).Str("peer", p.key).Msg("news of a peer was not stored")
	}
}

func (rs *roster) saveLastSeen(p *remote) { rs.tryEdit(p, func(*store.Tx, *record) {}) }

// put stores a peer's record. If the peer is new, it is first dialled after firstDial.
func (rs *roster) put(tx *store.Tx, id peer.ID, r record, firstDial time.Duration) {
	tx.Put(peerRows.Str(r.ID), r)
	tx.OnCommit(func() {
		if regranted := rs.install(id, r, firstDial); regranted {
			rs.onGrants()
		}
	})
	tx.Notify(api.TopicPeer, r.ID)
}

// install puts a stored record to use, and reports whether it changes the grants of a known peer.
func (rs *roster) install(id peer.ID, r record, firstDial time.Duration) (regranted bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if p := rs.byID[r.ID]; p != nil {
		regranted, p.record = !slices.Equal(p.record.Grants, r.Grants), r
		return regranted
	}
	rs.byID[r.ID] = rs.newRemote(id, r)
	rs.startDialing(rs.byID[r.ID], firstDial)
	return false
}
