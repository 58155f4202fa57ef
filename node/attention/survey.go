package attention

import (
	"cmp"
	"slices"

	"dshnode/node/api"
	"dshnode/node/store"
)

// survey is what waits on this node and on those that it manages, at one moment.
type survey struct {
	waiting []api.InboxItem // one for each matter, in no order and with no command
	omitted int             // by the peers
	// twins has, by matter, the items that wait on any node. One failure or mention can wait on several nodes.
	twins map[string][]api.InboxItem
	// owed has, by peer, the items that it still lists though the person has dealt with them here.
	owed map[string][]api.InboxItem
}

// matterOf is the same for the items that different nodes have for one thing. A stuck task stands for the failure of
// its delivery, which the assignee's node lists.
func matterOf(it api.InboxItem) string {
	if it.Kind == api.InboxTask || it.Kind == api.InboxDelivery {
		return api.ItemID.Derive(it.RoomID, it.Message, it.To.ID)
	}
	return it.ID
}

func (in *Inbox) survey() (survey, error) {
	s := survey{twins: map[string][]api.InboxItem{}, owed: map[string][]api.InboxItem{}}
	own, err := in.gather()
	if err != nil {
		return s, err
	}
	var theirs []api.InboxItem
	theirs, s.omitted = in.elsewhere()
	err = in.cfg.Store.View(func(tx *store.Tx) error {
		places := map[string]int{} // by matter, in s.waiting
		for _, it := range own {
			if matter := matterOf(it); !dismissed(tx, it) {
				places[matter], s.waiting, s.twins[matter] = len(s.waiting), append(s.waiting, it), append(s.twins[matter], it)
			}
		}
		for _, it := range theirs {
			matter := matterOf(it)
			quoted := it.Message
			if it.Kind == api.InboxTask {
				quoted = it.Task
			}
			if it.Kind != api.InboxRefused && it.Text != "" && in.cfg.Rooms.Erased(tx, it.RoomID, quoted) {
				continue // the peer is away, or it would have dropped it
			}
			if in.dealtWith(tx, it) {
				s.owed[it.Node.ID] = append(s.owed[it.Node.ID], it)
				continue
			}
			it.Room = cmp.Or(in.cfg.Rooms.NameOf(tx, it.RoomID), it.Room)
			s.twins[matter] = append(s.twins[matter], it)
			switch i, listed := places[matter]; {
			case !listed:
				places[matter], s.waiting = len(s.waiting), append(s.waiting, describe(it))
			case in.givesWay(s.waiting[i], it):
				s.waiting[i] = describe(it)
			}
		}
		return nil
	})
	return s, err
}

// givesWay reports whether a peer's item is to stand for a matter in place of the one that is listed. A task says more
// than its delivery, but only a peer that is trusted can make one of this node's failures into one.
func (in *Inbox) givesWay(listed, it api.InboxItem) bool {
	peer, _ := in.cfg.Peers.Peer(it.Node.ID)
	return listed.Kind == api.InboxDelivery && it.Kind == api.InboxTask && (listed.Node.ID != "" || peer.Has(api.GrantWake))
}

func (in *Inbox) managed() []api.Peer {
	return slices.DeleteFunc(in.cfg.Peers.Peers(), func(p api.Peer) bool { return in.manager != "" || p.Unconfirmed || !p.Gave(api.GrantManage) })
}

// elsewhere returns the items of managed peers, those of trusted peers first. An absent one's stay, since they most
// likely still wait, but for its approvals, which nobody can answer.
func (in *Inbox) elsewhere() (items []api.InboxItem, omitted int) {
	var untrusted []api.InboxItem
	for _, peer := range in.managed() {
		list, into := in.copies.of(peer.ID), &untrusted
		if omitted += list.Omitted; peer.Has(api.GrantWake) {
			into = &items
		}
		for _, it := range list.Items {
			if it.Kind == api.InboxApproval && (peer.Gave(api.GrantApprove) || peer.State != api.Online) {
				continue // with that grant the desk has it
			}
			if it.To.Node.ID == peer.ID {
				it.To.Node = peer.Ref()
			}
			it.Node, it.Stale = peer.Ref(), cmp.Or(peer.Absence(), it.Stale)
			*into = append(*into, it)
		}
	}
	return append(items, untrusted...), omitted
}
