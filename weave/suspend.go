package weave

import (
	"errors"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"

	"dshnode/node/store"
)

var errSuspended = errors.New("it was reported lost, and gets no connection until `dshnode peer confirm`")

// whyCutOff says why the peer gets no connection until it is confirmed, or is nil.
func (r *record) whyCutOff() error {
	switch {
	case r.Suspended:
		return errSuspended
	case r.Unconfirmed:
		return errUnconfirmed
	}
	return nil
}

func (rs *roster) whyCutOff(id string) error {
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	if p := rs.byID[id]; p != nil && !p.unpaired {
		return p.record.whyCutOff()
	}
	return nil
}

// Suspend makes a peer unconfirmed from tx's commit on, as a restore does, and ends its connections with their circuits and
// reservations. The peer is told nothing. It does nothing to a node that is not a peer.
func (w *Weave) Suspend(tx *store.Tx, id string) {
	r, stored := store.Get[record](tx, peerRows.Str(id))
	peerID, err := peer.Decode(id)
	if !stored || err != nil {
		return
	}
	r.Unconfirmed, r.Suspended = true, true
	w.peers.put(tx, peerID, r, 0)
	tx.OnCommit(func() {
		if p := w.peers.get(id); p != nil {
			w.life.spawn(func() { w.hangUp(p) })
		}
	})
}

func (w *Weave) hangUp(p *remote) {
	w.peers.mu.RLock()
	streams := slices.Clone(p.streams)
	w.peers.mu.RUnlock()
	for _, st := range streams {
		st.End(errSuspended)
	}
	w.greeter.disconnect(p)
}

// Abandon is Remove that tells the peer nothing. first runs in the same transaction, before the steps of OnUnpair. It runs
// alone if the node is not a peer.
func (w *Weave) Abandon(id string, first func(*store.Tx)) error {
	f := forgetting{peers: w.peers, by: w.Self()}
	err := w.cfg.Store.Update(func(tx *store.Tx) error {
		first(tx)
		if _, paired := w.peers.peer(id); !paired {
			return nil
		}
		_, err := f.forget(tx, w.peers.get(id))
		return err
	})
	if f.settle(err); err == nil && f.marked != nil {
		w.greeter.disconnect(f.marked)
	}
	return err
}
