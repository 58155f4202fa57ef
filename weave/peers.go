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
