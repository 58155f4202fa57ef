package room

import (
	"dshnode/node/api"
	"dshnode/node/store"
)

// Deeds returns what another node has left in the rooms that this one owns.
func (rs *Rooms) Deeds(tx *store.Tx, node string) (deeds []api.Deed) {
	for _, r := range rs.all(tx) {
		if !r.owned() {
			continue
		}
		if b := r.timeline().Brief(); b.Text != "" && b.By.ID == node {
			deeds = append(deeds, api.Deed{Kind: api.DeedBrief, ID: r.ID, Name: r.Name, At: b.At})
		}
	}
	for _, p := range rs.showPasses(tx, store.All[pass](tx, passRows)) {
		if p.By.ID == node {
			deeds = append(deeds, api.Deed{Kind: api.DeedPass, ID: p.ID, Name: p.Name, Room: p.Room.ID, Detail: p.Room.Name, At: p.CreatedAt})
		}
	}
	return deeds
}

func (r room) lost(node string) bool { return r.rs.cfg.Lost != nil && r.rs.cfg.Lost(r.tx, node) }

// suspended reports whether a pass was made by a node that is taken for lost, whose thief may have the secret.
func (r room) suspended(p pass) bool { return r.lost(p.By.ID) }

// CutOff is for a node that has just been taken for lost, and barred. In the rooms that this node owns, it calls off a transfer
// to it and the deliveries that come from it, and stops showing its approvals.
func (rs *Rooms) CutOff(tx *store.Tx, node string) {
	for _, r := range rs.all(tx) {
		if !r.owned() {
			continue
		}
		if r.transferring() && r.Transfer.To.ID == node {
			r.abortTransfer(r.Transfer.To.Name + " was reported lost")
		}
		if o, ok := r.asOwner(); ok && !tx.Full() {
			o.closeApprovalsOf(node)
		}
		r.start(job{Kind: jobBar})
	}
}

// RevokePassesOf ends the passes that a node has made. That is for when it is trusted again, since its secrets stay stolen.
func (rs *Rooms) RevokePassesOf(tx *store.Tx, node string) {
	for _, p := range store.All[pass](tx, passRows) {
		if r, ok := rs.open(tx, p.Room); ok && p.By.ID == node {
			r.revoke(api.Caller{}, p)
		}
	}
}

// Nodes returns the other nodes that have members in this node's rooms, each once.
func (rs *Rooms) Nodes(tx *store.Tx) (nodes []api.NodeRef) {
	seen := map[string]bool{rs.cfg.Self.ID: true}
	for _, r := range rs.all(tx) {
		for _, n := range r.timeline().Nodes() {
			if !seen[n.ID] {
				seen[n.ID], nodes = true, append(nodes, n)
			}
		}
	}
	return nodes
}
