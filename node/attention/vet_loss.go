package attention

import (
	"slices"
	"strings"

	"dshnode/node/api"
	"dshnode/node/usertext"
	"dshnode/weave"
)

// vetLoss is vetItem for the items about a lost node.
func vetLoss(peer api.Peer, sent api.InboxItem) (_ api.InboxItem, sound bool) {
	it := api.InboxItem{
		Kind: sent.Kind, Node: peer.Ref(), Since: sent.Since.UTC(), Lost: api.NodeRef{ID: sent.Lost.ID, Name: vetName(sent.Lost.Name)},
		To: peer.Ref().Person(),
	}
	if sent.Kind == api.InboxLost {
		it.From, it.Paired, sound = vetMember(sent.From), sent.Paired, true
	} else {
		it.Deed, sound = vetDeed(sent.Deed)
	}
	return describe(it), sound && weave.IsNodeID(it.Lost.ID) && fitsJSON(it.Since) && fitsJSON(it.Deed.At)
}

func vetDeed(sent api.Deed) (_ api.Deed, sound bool) {
	d := api.Deed{Kind: sent.Kind, ID: sent.ID, Name: vetName(sent.Name), Detail: usertext.InertExcerpt(sent.Detail, api.MaxDetail), At: sent.At.UTC()}
	switch d.Kind {
	case api.DeedTurn, api.DeedSession:
		sound = api.SessionID.Valid(d.ID)
	case api.DeedIntroduction:
		sound = weave.IsNodeID(d.ID)
	case api.DeedGrant:
		unknown := func(g string) bool { return !slices.Contains(api.Grants(), api.Grant(g)) }
		sound = weave.IsNodeID(d.ID) && !slices.ContainsFunc(strings.Split(d.Detail, ","), unknown)
	case api.DeedPass:
		d.Room = sent.Room
		sound = weave.IsNodeID(d.ID) && api.RoomID.Valid(d.Room)
	case api.DeedRule:
		sound = api.RuleID.Valid(d.ID)
	case api.DeedBrief:
		sound = api.RoomID.Valid(d.ID)
	}
	return d, sound
}
