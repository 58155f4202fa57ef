package lost

import (
	"cmp"

	"dshnode/node/api"
	"dshnode/node/store"
)

// List returns the nodes that this one takes for lost.
func (b *Book) List() ([]api.Loss, error) {
	return store.Read(b.cfg.Store, func(tx *store.Tx) ([]api.Loss, error) {
		list := []api.Loss{}
		for _, l := range store.All[loss](tx, losses) {
			list = append(list, b.show(tx, l))
		}
		return list, nil
	})
}

func (b *Book) show(tx *store.Tx, l loss) api.Loss {
	shown := api.Loss{Node: l.Node, By: l.By, Since: l.Since.UTC(), Peers: []api.Hearer{}}
	_, shown.Paired = b.cfg.Weave.Peer(l.Node.ID)
	shown.Deeds, shown.Omitted = b.deeds(tx, l)
	for _, p := range b.cfg.Weave.Peers() {
		state, told := l.Told[p.ID]
		if !told {
			continue
		}
		h := api.Hearer{NodeRef: p.Ref(), State: state}
		if state == api.HearingWaiting {
			h.Detail = cmp.Or(p.Absence(), "it has not answered")
		}
		shown.Peers = append(shown.Peers, h)
	}
	return shown
}

// Items returns the facts of what the person's inbox lists: each loss that a peer has reported, and the deeds of all.
func (b *Book) Items(tx *store.Tx) (items []api.InboxItem) {
	for _, l := range store.All[loss](tx, losses) {
		if l.By.ID != b.self.ID {
			items = append(items, b.item(l))
		}
		deeds, _ := b.deeds(tx, l)
		for _, d := range deeds {
			items = append(items, api.InboxItem{Kind: api.InboxDeed, To: b.self.Person(), Lost: l.Node, Deed: d, Since: l.Since.UTC()})
		}
	}
	return items
}

func (b *Book) item(l loss) api.InboxItem {
	_, paired := b.cfg.Weave.Peer(l.Node.ID)
	return api.InboxItem{Kind: api.InboxLost, From: l.By.Person(), To: b.self.Person(), Lost: l.Node, Paired: paired, Since: l.Since.UTC()}
}
