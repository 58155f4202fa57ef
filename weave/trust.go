package weave

import (
	"slices"

	"dshnode/node/api"
	"dshnode/node/store"
)

// SetGrants gives a peer these grants, or takes them away.
func (w *Weave) SetGrants(ref string, grants []api.Grant, allow bool) (api.Peer, error) {
	grants, err := api.CleanGrants(grants)
	if err != nil {
		return api.Peer{}, err
	}
	p, err := w.peers.findRemote(ref)
	if allow {
		err = w.peers.ifNoPeer(err, ref)
	}
	if err != nil {
		return api.Peer{}, err
	}
	return w.peers.edit(p, func(tx *store.Tx, r *record) error {
		w.peers.trust(tx, r, api.TrustChange{}, grants, allow)
		return nil
	})
}

// OnTrust adds a step to each transaction that pairs, or sets a peer's grants.
func (w *Weave) OnTrust(fn func(*store.Tx, api.TrustChange)) {
	w.peers.mu.Lock()
	defer w.peers.mu.Unlock()
	w.peers.onTrust = append(w.peers.onTrust, fn)
}

// trust sets grants in r, and tells the steps of OnTrust what that adds to change.
func (rs *roster) trust(tx *store.Tx, r *record, change api.TrustChange, grants []api.Grant, allow bool) {
	except := func(all, some []api.Grant) []api.Grant {
		return slices.DeleteFunc(slices.Clone(all), func(g api.Grant) bool { return slices.Contains(some, g) })
	}
	was := r.Grants
	r.setGrants(grants, allow)
	change.Peer, change.Given, change.Taken = api.NodeRef{ID: r.ID, Name: r.Name}, except(r.Grants, was), except(was, r.Grants)
	rs.mu.RLock()
	steps := rs.onTrust
	rs.mu.RUnlock()
	for _, step := range steps {
		step(tx, change)
	}
}
