package approval

import (
	"maps"
	"slices"

	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

// maxSeen bounds the ids that are remembered of one peer's approvals.
const maxSeen = 1000

// wholeID returns the id that ref is, or shortens. A prefix counts every approval that this node has ever had, and those
// that it has lately seen of its peers, even absent ones. So one that was copied from an old list can't mean a newer question.
func (d *Desk) wholeID(ref string) (string, error) {
	prefix, ok := naming.Prefix(ref)
	if !ok {
		return usertext.Fold(ref), nil
	}
	d.mu.Lock()
	theirs := slices.Concat(slices.Collect(maps.Values(d.seen))...)
	d.mu.Unlock()
	return store.Read(d.book.store, func(tx *store.Tx) (string, error) {
		return naming.CompleteID(func(yield func(string) bool) {
			for id := range store.Starting(tx, records, prefix) {
				if !yield(id) {
					return
				}
			}
			slices.Values(theirs)(yield)
		}, ref, "approval, open or ended,", errUnknown(ref))
	})
}

// Seen has prefixes count approvals that a peer has shown in some other list, such as that of its sessions.
func (d *Desk) Seen(peerID string, ids []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.remember(peerID, ids)
}

// remember adds ids to what has been seen of a peer. The caller holds d.mu.
func (d *Desk) remember(peerID string, ids []string) {
	all := d.seen[peerID]
	for _, id := range ids[max(0, len(ids)-maxSeen):] {
		all = append(slices.DeleteFunc(all, func(other string) bool { return other == id }), id)
	}
	if len(all) > 0 {
		d.seen[peerID] = all[max(0, len(all)-maxSeen):]
	}
}

// Find returns one of this node's approvals, or one that a peer lists. It asks no other node.
func (d *Desk) Find(ref string) (api.Approval, error) {
	id, err := d.wholeID(ref)
	if err != nil {
		return api.Approval{}, err
	}
	for _, a := range slices.Concat(d.ofPeers(true), d.ofPeers(false)) {
		if a.ID == id {
			return a, nil
		}
	}
	r, err := d.book.find(id)
	return r.Approval, err
}
