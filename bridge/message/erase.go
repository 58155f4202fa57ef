package message

import (
	"cmp"

	"dshnode/node/api"
	"dshnode/node/store"
)

const (
	carriers = store.Key("b/carrier/") // room, a message's id, a stored message that has its text → nothing
	quoters  = store.Key("b/quoter/")  // the same, for one that quotes it
)

// Withdrawn stands in the place of a text that its author took back.
const Withdrawn = "(withdrawn)"

// indexKeys returns the rows by which an erasure finds m.
func (m Ref) indexKeys(w api.Wake) []store.Key {
	if w.Room == nil {
		return nil
	}
	keys := []store.Key{m.key(carriers.Str(w.Room.ID).Str(w.MessageID))}
	if w.ReplyTo != nil {
		keys = append(keys, m.key(quoters.Str(w.Room.ID).Str(w.ReplyTo.ID)))
	}
	return keys
}

// Withdraw erases a room's message, and returns the text that it had if it was stored here. The quotes of it
// may be many, and are left to EraseMany.
func Withdraw(tx *store.Tx, room, messageID string) (text string) {
	amend(tx, carriers.Str(room).Str(messageID), func() bool { return false }, func(m Ref, e *Envelope) {
		text = cmp.Or(text, m.Text(tx))
		m.erase(tx, e, Withdrawn)
	})
	return text
}

func (m Ref) erase(tx *store.Tx, e *Envelope, with string) {
	e.Withdrawn, e.Wake.Content = true, api.Content{}
	tx.Put(m.key(texts), with)
	if e.Wake.Task != nil {
		e.Wake.Task.Note, e.Wake.Task.NoteFiles = "", nil
	}
}

// Erase erases a direct message, with what it quotes. Doing so again writes nothing.
func (m Ref) Erase(tx *store.Tx) {
	if e := m.Envelope(tx); !e.Withdrawn {
		if m.erase(tx, &e, api.ErasedText); e.Wake.ReplyTo != nil {
			e.Wake.ReplyTo.Text = api.ErasedText
		}
		tx.Put(m.key(envelopes), e)
	}
}

// EraseMany erases the quotes of a message or, if there is none, a room's texts and quotes. It reports
// whether it has finished.
func EraseMany(tx *store.Tx, room, messageID string) bool {
	tx.Erase()
	quotes, with := quoters.Str(room).Str(messageID), Withdrawn
	if messageID == "" {
		quotes, with = quoters.Str(room), api.ErasedText
		if !amend(tx, carriers.Str(room), tx.Full, func(m Ref, e *Envelope) { m.erase(tx, e, with) }) {
			return false
		}
	}
	return amend(tx, quotes, tx.Full, func(_ Ref, e *Envelope) { e.Wake.ReplyTo.Text = with })
}

// amend changes each message that is listed under prefix and removes it from the list, unless enough says to stop.
func amend(tx *store.Tx, prefix store.Key, enough func() bool, change func(Ref, *Envelope)) bool {
	for key := range store.Keys(tx, store.Range{Prefix: prefix}) {
		if enough() {
			return false
		}
		var name string
		for rest := key; rest != ""; { // it is the last part
			name, rest = rest.CutStr()
		}
		m := Ref(name)
		e := m.Envelope(tx)
		change(m, &e)
		tx.Put(m.key(envelopes), e)
		tx.Delete(prefix + key)
	}
	return true
}
