package inbox

import (
	"slices"

	"dshnode/node/api"
	"dshnode/node/store"
)

// Received returns, oldest first, the direct messages in the log that one party sent to another of this
// node's. It looks no further back than the delivery numbered after. node is the id of the sender's node, since a
// peer can give its sessions the ids of ours.
func (in *Inboxes) Received(tx *store.Tx, node, from, to string, after uint64) (found []*Delivery) {
	r := logBounds(tx)
	for number := r.Next - 1; number >= in.oldestShown(r) && number > after; number-- {
		d := MustLoad(tx, number)
		if w := d.Wake; d.To == to && d.Remote == nil && w.Room == nil && w.From.ID == from && w.From.Node.ID == node {
			found = append(found, d)
		}
	}
	slices.Reverse(found)
	return found
}

// AsMessage returns a direct message in the shape of a room's.
func (d *Delivery) AsMessage(tx *store.Tx) api.Message {
	w := d.Wake
	m := api.Message{
		ID: w.MessageID, State: api.Committed, Author: w.From, Content: d.Content(tx), Mentions: []string{},
		SentAt: w.SentAt, Deliveries: []api.Delivery{}, Now: w.Now, Automatic: w.Automatic,
	}
	if w.ReplyTo != nil {
		m.ReplyTo = w.ReplyTo.ID
	}
	return m
}
