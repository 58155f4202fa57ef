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

func (m message) envelope(tx *store.Tx) envelope {
	e, _ := store.Get[envelope](tx, m.key(envelopes))
	return e
}

func (m message) text(tx *store.Tx) string {
	text, _ := store.Get[string](tx, m.key(texts))
	return text
}

func (m message) key(table store.Key) store.Key { return table.Str(string(m)) }
