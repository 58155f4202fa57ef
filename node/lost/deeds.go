package lost

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
)

// Deeds come from the records of the things themselves, and not from the audit log. So one leaves the list once it is undone,
// and no flood of other requests can push it out of sight.
const (
	introductions = store.Key("n/lost/introduced/") // peer → by manager, what its introductions gave that peer

	// lately is how long before a loss a deed counts, since a machine may be missed only long after it was taken.
	lately     = 30 * 24 * time.Hour
	maxPerKind = 100
)

type introduction struct {
	At     time.Time   `json:"at"`
	Grants []api.Grant `json:"grants,omitempty"`
	Began  bool        `json:"began,omitzero"` // the two nodes were not paired before
}

func (b *Book) noteIntroduction(tx *store.Tx, c api.TrustChange) {
	if c.Introducer.ID == "" {
		return
	}
	byManager := map[string]introduction{}
	tx.Get(introductions.Str(c.Peer.ID), &byManager)
	_, known := b.cfg.Weave.Peer(c.Peer.ID) // a new peer is known only from the commit on
	earlier := byManager[c.Introducer.ID]
	grants := slices.Concat(earlier.Grants, c.Given)
	slices.Sort(grants)
	byManager[c.Introducer.ID] = introduction{At: time.Now().UTC(), Grants: slices.Compact(grants), Began: earlier.Began || !known}
	tx.Put(introductions.Str(c.Peer.ID), byManager)
}

// introduced returns the pairings that a manager began, and the grants that it added to others.
func (b *Book) introduced(tx *store.Tx, manager string) (deeds []api.Deed) {
	for _, p := range b.cfg.Weave.Peers() {
		byManager, _ := store.Get[map[string]introduction](tx, introductions.Str(p.ID))
		var held []string
		for _, g := range byManager[manager].Grants {
			if slices.Contains(p.Grants, g) {
				held = append(held, string(g))
			}
		}
		d := api.Deed{Kind: api.DeedGrant, ID: p.ID, Name: p.Name, Detail: strings.Join(held, ","), At: byManager[manager].At}
		if byManager[manager].Began {
			d.Kind = api.DeedIntroduction
		}
		if d.Kind == api.DeedIntroduction || len(held) > 0 {
			deeds = append(deeds, d)
		}
	}
	return deeds
}

// mattersAtAnyAge is true of what is still running, or has stopped working because of the loss.
func mattersAtAnyAge(kind api.DeedKind) bool {
	return kind == api.DeedTurn || kind == api.DeedPass || kind == api.DeedBrief
}

// deeds returns what a lost node did here lately and still stands, and counts what did not fit.
func (b *Book) deeds(tx *store.Tx, l loss) (deeds []api.Deed, omitted int) {
	all := slices.Concat(b.introduced(tx, l.Node.ID), b.cfg.Bridge.Deeds(tx, l.Node.ID), b.cfg.Rooms.Deeds(tx, l.Node.ID))
	slices.SortFunc(all, func(x, y api.Deed) int { return cmp.Or(y.At.Compare(x.At), cmp.Compare(x.ID, y.ID)) })
	deeds = []api.Deed{}
	for _, kind := range api.DeedKinds() {
		listed := 0
		for _, d := range all {
			switch {
			case d.Kind != kind:
			case l.Since.Sub(d.At) > lately && !mattersAtAnyAge(kind):
			case listed == maxPerKind:
				omitted++
			default:
				d.At, d.Command = d.At.UTC(), "dshnode "+strings.Join(d.Undo(), " ")
				deeds, listed = append(deeds, d), listed+1
			}
		}
	}
	return deeds, omitted
}
