package bridge

import (
	"slices"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/bridge/trust"
	"dshnode/node/api"
	"dshnode/node/store"
)

// Bar keeps whatever comes from a node from starting a turn, from tx on, and ends all of it that waits. A turn that
// is running goes on, confined.
func (b *Bridge) Bar(tx *store.Tx, node string) {
	trust.Bar(tx, node)
	b.cfg.Approvals.CancelPeer(tx, node)
	b.dropBarred(tx, "")
}

// Barred reports whether a wake comes from a barred node.
func (*Bridge) Barred(tx *store.Tx, w api.Wake) bool { return trust.BarredWake(tx, w, time.Now()) }

// Lift ends a node's bar, if it has one, for what it writes from now on.
func (*Bridge) Lift(tx *store.Tx, node string) { trust.Lift(tx, node) }

func (b *Bridge) dropAllBarred(tx *store.Tx, _ string) bool {
	for _, s := range slices.Collect(catalog.From(tx, "")) {
		if !b.inboxes.DropBarred(tx, s.ID) {
			return false
		}
	}
	return true
}

// Deeds returns what another node has left among the sessions: those that it made, their rules that it gave, and the turns
// that are working on what it wrote.
func (b *Bridge) Deeds(tx *store.Tx, node string) []api.Deed {
	deeds := b.Rules.GivenBy(tx, node)
	for s := range catalog.From(tx, "") {
		if s.Manager == node && !s.Archived {
			deeds = append(deeds, api.Deed{Kind: api.DeedSession, ID: s.ID, Name: s.Title, At: s.Created})
		}
		if d := inbox.Running(tx, s.ID); d != nil && slices.Contains(trust.Sources(d.Wake), node) {
			deeds = append(deeds, api.Deed{Kind: api.DeedTurn, ID: s.ID, Name: s.Title, At: d.TakenAt()})
		}
	}
	return deeds
}
