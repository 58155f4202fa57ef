package bridge

import (
	"dshnode/node/api"
	"dshnode/node/store"
)

const (
	carriers = store.Key("b/carrier/") // room, a message's id, a stored message that has its text → nothing
	quoters  = store.Key("b/quoter/")  // the same, for one that quotes it

	erased = "(withdrawn)"
)

// carries returns the rows by which Erase finds m.
func (m message) carries(w api.Wake) []store.Key {
	if w.Room == nil {
		return nil
	}
	keys := []store.Key{m.key(carriers.Str(w.Room.ID).Str(w.MessageID))}
	if w.ReplyTo != nil {
		keys = append(keys, m.key(quoters.Str(w.Room.ID).Str(w.ReplyTo.ID)))
	}
	return keys
}

// Erase removes the text of a room's withdrawn message from inboxes, hand-overs, the log, transcripts
// and quotes. All of those refer to one stored copy.
func (b *Bridge) Erase(tx *store.Tx, room, messageID string) {
	amend(tx, carriers.Str(room).Str(messageID), func() bool { return false }, func(m message, e *envelope) {
		e.Withdrawn = true
		tx.Put(m.key(texts), erased)
		if e.Wake.Task != nil {
			e.Wake.Task.Note = ""
		}
	})
	b.do(tx, chore{Kind: choreUnquote, Subject: room + " " + messageID})
}

// unquote erases the quotes of a message, which may be many, and reports whether it has finished.
func unquote(tx *store.Tx, room, messageID string) bool {
	return amend(tx, quoters.Str(room).Str(messageID), tx.Full, func(_ message, e *envelope) { e.Wake.ReplyTo.Text = erased })
}

// amend changes each message that is listed under prefix and strikes it off, unless enough says to stop.
func amend(tx *store.Tx, prefix store.Key, enough func() bool, change func(message, *envelope)) bool {
	for key := range store.Keys(tx, store.Range{Prefix: prefix}) {
		if enough() {
			return false
		}
		name, _ := key.CutStr()
		m := message(name)
		e := m.envelope(tx)
		change(m, &e)
		tx.Put(m.key(envelopes), e)
		tx.Delete(prefix + key)
	}
	return true
}
