package direct

import (
	"cmp"
	"slices"
	"time"

	"dshnode/bridge/inbox"
	"dshnode/bridge/message"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const (
	unreadRow = store.Key("b/unread") // → []unread, oldest first
	maxUnread = 100
)

// unread is a direct message that the node's person has yet to read. Its text stays with its delivery.
type unread struct {
	Delivery uint64     `json:"delivery"`
	Message  string     `json:"message"`
	From     api.Member `json:"from"`
	At       time.Time  `json:"at"`
}

func unreadList(tx *store.Tx) []unread {
	list, _ := store.Get[[]unread](tx, unreadRow)
	return list
}

func noteUnread(tx *store.Tx, d *inbox.Delivery) {
	list := append(unreadList(tx), unread{d.Number, d.Wake.MessageID, d.Wake.From, d.TakenAt().UTC()})
	tx.Put(unreadRow, list[max(0, len(list)-maxUnread):])
	tx.Notify(api.TopicInbox, "")
}

func (u unread) text(tx *store.Tx) (string, bool) {
	d, ok := inbox.Load(tx, u.Delivery)
	if !ok || d.Wake.MessageID != u.Message { // a repair may have given the number to another
		return "", false
	}
	return d.Content(tx).Text, true
}

// Unread returns the direct messages that the node's person has not read, as items with no id, summary or command.
func (ds *Sends) Unread(tx *store.Tx) (items []api.InboxItem) {
	for _, u := range unreadList(tx) {
		it := api.InboxItem{Kind: api.InboxMention, Message: u.Message, From: u.From, Since: u.At}
		text, kept := u.text(tx)
		if it.Text = usertext.Excerpt(text, message.QuoteSize); !kept {
			it.Detail = "its text has left the log of recent deliveries"
		}
		items = append(items, it)
	}
	return items
}

// UnreadText returns all that an unread message says, if the log still has it.
func (ds *Sends) UnreadText(tx *store.Tx, messageID string) (text string) {
	for _, u := range unreadList(tx) {
		if u.Message == messageID {
			text, _ = u.text(tx)
		}
	}
	return text
}

// MarkRead records that the node's person has read a direct message.
func (ds *Sends) MarkRead(tx *store.Tx, messageID string) {
	tx.Put(unreadRow, slices.DeleteFunc(unreadList(tx), func(u unread) bool { return u.Message == messageID }))
	tx.Notify(api.TopicInbox, "")
}

// sendOf returns what is remembered of the send that an item is about.
func (ds *Sends) sendOf(tx *store.Tx, it api.InboxItem) (inbox.Seen, bool) {
	if it.To.Node.ID == ds.cfg.Self.ID {
		return received(it.From.Node.ID, it.Message).Load(tx)
	}
	return sentToPeer(it.To.Node.ID, it.From.ID, it.Message).Load(tx)
}

// Standing brings the item of a direct send's stall up to date, and reports whether it still waits.
func (ds *Sends) Standing(tx *store.Tx, it api.InboxItem) (api.InboxItem, bool) {
	send, remembered := ds.sendOf(tx, it)
	if now := send.Current(tx); remembered && now.State != "" {
		it.State, it.Detail, it.Retry = now.State, now.Detail, now.State.Retriable()
	} else if it.Retry {
		it.Stale = "this node no longer follows that message"
	}
	if node := it.To.Node; node.ID != ds.cfg.Self.ID && it.Retry {
		peer, paired := ds.cfg.Peers.Peer(node.ID)
		it.Retry, it.Stale = paired, cmp.Or(it.Stale, peer.Absence())
	}
	return it, !it.State.Open() && it.State != api.Done && it.State != api.Handed
}

// AskAbout asks peers, briefly, whether they have retried the sends that these items are about. Standing then knows.
func (ds *Sends) AskAbout(items []api.InboxItem) error {
	var (
		rows       []api.LoggedDelivery
		deliveries []*inbox.Delivery
	)
	err := ds.cfg.Store.View(func(tx *store.Tx) error {
		for _, it := range items {
			send, _ := ds.sendOf(tx, it)
			if d, ok := inbox.Load(tx, send.Delivery); ok && d.Remote != nil {
				rows, deliveries = append(rows, ds.cfg.Inboxes.Describe(tx, d)), append(deliveries, d)
			}
		}
		return nil
	})
	ds.Refresh(rows, deliveries)
	return err
}
