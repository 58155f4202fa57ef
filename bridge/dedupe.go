package bridge

import (
	"dshnode/node/api"
	"dshnode/node/store"
)

const (
	seenRows = store.Key("b/seen/") // seenKey → seen

	// seenOrder lists the keys of each remembered send, oldest first.
	seenOrder = queue[[]seenKey]("b/seenorder/")
)

// seenKey names a direct send that must not be taken twice. Each kind includes the other node's id,
// so no peer can reach the rows of another.
type seenKey string

// received is the key of a message that this node took, from itself or from a peer.
func received(node, messageID string) seenKey {
	return seenKey(api.MessageID.Derive("received", node, messageID))
}

// addressed is a second key for it, which doesn't depend on how the recipient was spelt.
func addressed(from api.Member, to, key string) seenKey {
	return seenKey(api.MessageID.Derive("addressed", from.Node.ID, from.ID, to, key))
}

// dispatched is the key of a message that this node sent to a peer.
func dispatched(peer, from, messageID string) seenKey {
	return seenKey(api.MessageID.Derive("dispatched", peer, from, messageID))
}

type seen struct {
	SameAs   seenKey  `json:"sameAs,omitempty"` // if set, that row has the rest
	Delivery uint64   `json:"delivery,omitempty"`
	Digest   string   `json:"digest,omitempty"` // of the text
	Final    api.Sent `json:"final,omitzero"`   // how it ended, once the delivery's own row has gone
}

func (k seenKey) row() store.Key { return seenRows.Str(string(k)) }

func (k seenKey) load(tx *store.Tx) (seen, bool) {
	s, ok := store.Get[seen](tx, k.row())
	if s.SameAs != "" {
		return s.SameAs.load(tx)
	}
	return s, ok
}

// remember makes repeats of d's key, and of its second key if it has one, find d.
func (b *Bridge) remember(tx *store.Tx, d *delivery, textDigest string, second ...seenKey) {
	tx.Put(d.Seen.row(), seen{Delivery: d.number, Digest: textDigest})
	for _, k := range second {
		tx.Put(k.row(), seen{SameAs: d.Seen})
	}
	seenOrder.push(tx, append(second, d.Seen))
	for range min(trimStep, seenOrder.len(tx)-b.cfg.DedupeCapacity) {
		keys, _ := seenOrder.pop(tx)
		for _, k := range keys {
			tx.Delete(k.row())
		}
	}
}

// settle keeps the ending of a delivery whose row is about to go.
func (k seenKey) settle(tx *store.Tx, d *delivery) {
	if s, ok := k.load(tx); ok && s.Delivery == d.number {
		s.Final = d.sent()
		tx.Put(k.row(), s)
	}
}

// current returns how the send stands now.
func (s seen) current(tx *store.Tx) api.Sent {
	if d, ok := loadDelivery(tx, s.Delivery); ok {
		return d.sent()
	}
	return s.Final
}

// repeat answers a send whose key has been used before.
func (s seen) repeat(tx *store.Tx, textDigest string) (api.Sent, error) {
	if s.Digest != textDigest {
		return api.Sent{}, api.Errorf(api.Conflict, "this key was already used for another text to this session; use a new key")
	}
	return s.current(tx), nil
}
