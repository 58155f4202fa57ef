package room

import (
	"bytes"
	"crypto/sha256"

	"dshnode/node/api"
	"dshnode/node/store"
)

// KnowsSender reports whether a message that asks to go first is known to be from the sender that it names, on more
// than the word of an owner that lacks the grant wake. This node knows its own members' from having sent them.
func (rs *Rooms) KnowsSender(tx *store.Tx, w api.Wake) bool {
	r, ok := rs.open(tx, w.Room.ID)
	if !ok {
		return false
	}
	if w.From.Node.ID == r.self() {
		sent, _ := store.Get[[]byte](tx, r.key(sentNow).Str(w.MessageID))
		return bytes.Equal(sent, sentDigest(w.From.ID, w.Text))
	}
	owner, _ := rs.cfg.Peers.Peer(r.Owner.ID)
	return r.owned() || w.From.Node.ID == r.Owner.ID || owner.Has(api.GrantWake)
}

// noteNow remembers a post that asks to go first, before it leaves. A repeat of its key changes nothing.
func (r intake) noteNow(s submission) {
	if key := r.key(sentNow).Str(s.id(r.ID)); !r.tx.Has(key) {
		r.remember(key, sentDigest(s.Author, s.Text))
	}
}

func sentDigest(author, text string) []byte {
	sum := sha256.Sum256([]byte(author + " " + text))
	return sum[:]
}
