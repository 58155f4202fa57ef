package weave

import (
	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
)

// Peer returns the peer with this id. It reads memory only, so it is safe inside a store.Update.
func (w *Weave) Peer(id string) (api.Peer, bool) { return w.peers.peer(id) }

// Peers returns every peer, by name.
func (w *Weave) Peers() []api.Peer { return w.peers.list() }

// FindPeer returns the peer with this id or name.
func (w *Weave) FindPeer(ref string) (api.Peer, error) {
	p, err := w.peers.find(ref)
	return p, w.peers.ifNoPeer(err, ref)
}

// WordFor names a peer in a command for this node: by its id, unless its name finds it and a shell would leave that alone.
func (w *Weave) WordFor(p api.Peer) string {
	if found, _ := w.FindPeer(p.Name); found.ID == p.ID {
		return p.Ref().Word()
	}
	return p.ID
}

// CheckGrant refuses a peer that doesn't have the grant now. It is for manage and approve.
func (w *Weave) CheckGrant(from api.Peer, grant api.Grant) error {
	if now, _ := w.Peer(from.ID); now.Has(grant) {
		return nil
	}
	self := w.Self().Name
	return api.Errorf(api.Forbidden, "%s has not given this node the grant %s, which amounts to a shell there; "+
		"to give it, run on %s: dshnode peer allow %s %s", self, grant, self, w.WordFor(from), grant)
}

// Rename sets the name that this node knows a peer by.
func (w *Weave) Rename(ref, name string) (api.Peer, error) {
	name, err := naming.Clean("peer name", name)
	if err != nil {
		return api.Peer{}, err
	}
	p, err := w.peers.findRemote(ref)
	if err != nil {
		return api.Peer{}, err
	}
	return w.peers.edit(p, func(tx *store.Tx, r *record) error {
		if nameTaken(tx, r.ID, name) {
			return api.Errorf(api.Conflict, "another peer is already named %q; choose another name", name)
		}
		r.Name, r.Renamed = name, true
		return nil
	})
}
