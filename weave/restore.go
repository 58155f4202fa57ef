package weave

import (
	"errors"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/weave/lobby"
)

var errUnconfirmed = errors.New("this node was restored from a backup or copied, and makes no connection until `dshnode peer confirm`")

// Restored voids the tickets and passes in a store that was put back from a backup, and returns its peers, now
// unconfirmed. Since the backup a ticket may have been used, and a peer removed or denied a grant.
// Call it before New.
func Restored(s *store.Store) ([]api.Peer, error) {
	if err := lobby.Restored(s); err != nil {
		return nil, err
	}
	for done := false; !done; {
		if err := s.Update(func(tx *store.Tx) error { done = tx.DeleteAll(ticketRows); return nil }); err != nil {
			return nil, err
		}
	}
	records, err := store.Read(s, func(tx *store.Tx) ([]record, error) { return store.All[record](tx, peerRows), nil })
	peers := []api.Peer{}
	for _, r := range records {
		r.Unconfirmed = true
		if err := s.Update(func(tx *store.Tx) error { tx.Put(peerRows.Str(r.ID), r); return nil }); err != nil {
			return nil, err
		}
		v := r.view()
		v.State = api.Offline
		peers = append(peers, v)
	}
	return peers, err
}

// Confirm lets a peer connect again after a restore or a suspension, with the grants that it has now.
func (w *Weave) Confirm(ref string) (api.Peer, error) {
	p, err := w.peers.findRemote(ref)
	if err != nil {
		return api.Peer{}, err
	}
	if _, err := w.peers.edit(p, func(tx *store.Tx, r *record) error {
		w.peers.trust(tx, r, api.TrustChange{Confirmed: r.Unconfirmed}, nil, true)
		r.Unconfirmed, r.Suspended = false, false
		return nil
	}); err != nil {
		return api.Peer{}, err
	}
	w.peers.mu.Lock()
	defer w.peers.mu.Unlock()
	if p.state != api.Online {
		w.peers.setState(p, api.Connecting, "")
		w.peers.redial(func(other *remote) bool { return other == p })
	}
	return p.view(), nil
}
