package attention

import (
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

const (
	maxExcerpt = 400 // bytes of a message's text
	maxOmitted = 1_000_000
)

// vet builds anew the list that this node can show of a peer's.
func vet(peer api.Peer, sent api.Inbox) api.Inbox {
	var items []api.InboxItem
	seen := map[string]bool{}
	for _, it := range sent.Items {
		if it, sound := vetItem(peer, it); sound && !seen[it.ID] {
			seen[it.ID], items = true, append(items, it)
		}
	}
	list := bounded(items)
	list.Omitted = min(list.Omitted+min(max(sent.Omitted, 0), maxOmitted), maxOmitted)
	return list
}

// vetItem takes only the facts that an item of its kind has. Whatever a peer says, the item names that peer, its ids
// are ids, and its id and summary are made here.
func vetItem(peer api.Peer, sent api.InboxItem) (_ api.InboxItem, sound bool) {
	if sent.Kind == api.InboxLost || sent.Kind == api.InboxDeed {
		return vetLoss(peer, sent)
	}
	it := api.InboxItem{
		Kind: sent.Kind, Node: peer.Ref(), Since: sent.Since.UTC(),
		Detail: usertext.InertExcerpt(sent.Detail, api.MaxDetail), Stale: usertext.InertExcerpt(sent.Stale, api.MaxDetail/4),
	}
	if sent.Kind != api.InboxPaused {
		it.RoomID, it.Room, it.From = sent.RoomID, vetName(sent.Room), vetMember(sent.From)
	}
	if sent.Kind != api.InboxPaused && sent.Kind != api.InboxApproval {
		it.Message, it.Seq, it.Text = sent.Message, sent.Seq, usertext.Excerpt(sent.Text, maxExcerpt)
	}
	switch sent.Kind {
	case api.InboxApproval:
		it.Approval, it.Until, it.Futile = sent.Approval, sent.Until.UTC(), sent.Futile
		sound = api.ApprovalID.Valid(it.Approval)
	case api.InboxPaused:
		it.To, it.Until, it.MaxTokens, it.ByHand = member(peer.Ref(), sent.To.ID, vetName(sent.To.Alias)), sent.Until.UTC(), sent.MaxTokens, sent.ByHand
		sound = api.SessionID.Valid(it.To.ID) && it.MaxTokens >= 0
	case api.InboxTask:
		it.To, it.State, it.Retry, it.Task = vetMember(sent.To), sent.State, sent.Retry, sent.Task
		sound = api.MessageID.Valid(it.Task) && it.RoomID != ""
	case api.InboxDelivery:
		it.To, it.State, it.Retry = vetMember(sent.To), sent.State, sent.Retry
		sound = it.Message != "" && it.State != ""
	case api.InboxRefused:
		sound = it.Message != "" && it.RoomID != ""
	case api.InboxMention:
		states := []api.TaskState{api.TaskOffered, api.TaskDone, api.TaskFailed, api.TaskDeclined, api.TaskCancelled}
		if api.MessageID.Valid(sent.Task) && slices.Contains(states, sent.TaskState) {
			it.Task, it.TaskState = sent.Task, sent.TaskState
		}
		sound = it.RoomID == "" && it.Message != "" || it.RoomID != "" && it.Seq > 0
	}
	endings := []api.DeliveryState{"", api.Done, api.Failed, api.Interrupted, api.Expired, api.Rejected, api.Dropped}
	return describe(it), sound && slices.Contains(endings, it.State) && fitsJSON(it.Since) && fitsJSON(it.Until) &&
		(it.RoomID == "" || api.RoomID.Valid(it.RoomID)) && (it.Message == "" || api.MessageID.Valid(it.Message)) &&
		(!it.Retry || api.SessionID.Valid(it.To.ID) && it.Message != "")
}

func fitsJSON(t time.Time) bool { return t.Year() > 0 && t.Year() <= 9999 }

func vetName(name string) string { return usertext.InertExcerpt(name, 4*api.MaxName) }

func vetMember(m api.Member) api.Member {
	word := func(s string) string {
		if len(s) > api.MaxName || !api.IsPlainWord(s) {
			return ""
		}
		return s
	}
	return api.Member{
		ID: word(m.ID), Alias: vetName(m.Alias), Kind: api.MemberKind(word(string(m.Kind))), State: api.MemberState(word(string(m.State))),
		Node: api.NodeRef{ID: word(m.Node.ID), Name: vetName(m.Node.Name)},
	}
}
