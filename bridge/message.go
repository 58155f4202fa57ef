package bridge

import (
	"crypto/sha256"
	"encoding/base64"

	"github.com/fxamacker/cbor/v2"

	"dshnode/node/api"
	"dshnode/node/store"
)

const (
	envelopes = store.Key("b/envelope/") // message → envelope
	texts     = store.Key("b/text/")     // message → its text
	carriers  = store.Key("b/carrier/")  // room, a message's id, a stored message that has or quotes its text → nothing
)

// message is a stored message, shared by all the deliveries and transcripts that refer to it. It
// is named by a digest of its whole content: a peer chooses ids, and so could otherwise make its
// text stand in for someone else's.
type message string

type envelope struct {
	Wake      api.Wake `json:"wake"` // without Session and Text
	Refs      int      `json:"refs"`
	Withdrawn bool     `json:"withdrawn,omitempty"`
}

// digest is short for the sake of keys, and still too long to collide.
func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return base64.RawURLEncoding.EncodeToString(sum[:24])
}

// digester remembers the last text that it hashed. The wakes of one post share their text's memory,
// and Go compares such strings without reading them, so a broadcast hashes its text once.
type digester struct{ text, sum string }

func (d *digester) of(text string) string {
	if d.sum == "" || text != d.text {
		d.sum = digest(text)
	}
	d.text = text
	return d.sum
}

// keep stores w's message unless it is there already, and adds a reference to it.
func (b *Bridge) keep(tx *store.Tx, w api.Wake) message {
	text := w.Text
	w.Session, w.Text = "", ""
	head, err := cbor.Marshal(w)
	tx.Fail(err)
	m := message(digest(string(head) + b.digests.of(text)))
	if tx.Has(m.key(envelopes)) {
		m.refer(tx, 1)
	} else {
		tx.Put(m.key(envelopes), envelope{Wake: w, Refs: 1})
		tx.Put(m.key(texts), text)
		for _, key := range m.carries(w) {
			tx.Put(key, true)
		}
	}
	return m
}

// refer adds n references, and frees the message when none is left.
func (m message) refer(tx *store.Tx, n int) {
	e := m.envelope(tx)
	if e.Refs += n; e.Refs > 0 {
		tx.Put(m.key(envelopes), e)
		return
	}
	tx.Delete(m.key(envelopes))
	tx.Delete(m.key(texts))
	for _, key := range m.carries(e.Wake) {
		tx.Delete(key)
	}
}

// carries returns the rows by which Erase finds m.
func (m message) carries(w api.Wake) []store.Key {
	if w.Room == nil {
		return nil
	}
	keys := []store.Key{m.key(carriers.Str(w.Room.ID).Str(w.MessageID))}
	if w.ReplyTo != nil {
		keys = append(keys, m.key(carriers.Str(w.Room.ID).Str(w.ReplyTo.ID)))
	}
	return keys
}

// Erase removes the text of a room's withdrawn message from inboxes, the log, transcripts and quotes.
func (b *Bridge) Erase(tx *store.Tx, room, messageID string) {
	const gone = "(withdrawn)"
	for key := range store.Keys(tx, store.Range{Prefix: carriers.Str(room).Str(messageID)}) {
		name, _ := key.CutStr()
		m := message(name)
		e := m.envelope(tx)
		if e.Wake.MessageID == messageID {
			e.Withdrawn = true
			tx.Put(m.key(texts), gone)
			if e.Wake.Task != nil {
				e.Wake.Task.Note = ""
			}
		} else {
			e.Wake.ReplyTo.Text = gone
		}
		tx.Put(m.key(envelopes), e)
	}
}

func (m message) envelope(tx *store.Tx) envelope {
	e, _ := store.Get[envelope](tx, m.key(envelopes))
	return e
}

func (m message) text(tx *store.Tx) string {
	text, _ := store.Get[string](tx, m.key(texts))
	return text
}

func (m message) key(table store.Key) store.Key { return table.Str(string(m)) }
