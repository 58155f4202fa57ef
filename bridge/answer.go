package bridge

import (
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
)

// answersDue maps a peer, our sender and the peer's recipient to the answers that may still come.
const answersDue = store.Key("b/due/")

// anyone stands for the recipient until the peer has said who it is. The right to answer is stored
// before a message leaves, because the answer can overtake the acknowledgement.
const anyone = ""

type due struct {
	Count int       `json:"count"`
	Until time.Time `json:"until"`
}

func dueKey(peer, ours, theirs string) store.Key { return answersDue.Str(peer).Str(ours).Str(theirs) }

func loadDue(tx *store.Tx, key store.Key) due {
	if row, _ := store.Get[due](tx, key); time.Now().Before(row.Until) {
		return row
	}
	return due{}
}

func (b *Bridge) addDue(tx *store.Tx, key store.Key) {
	tx.Put(key, due{Count: loadDue(tx, key).Count + 1, Until: time.Now().Add(b.cfg.DeliveryTTL)})
}

func takeDue(tx *store.Tx, key store.Key) bool {
	row := loadDue(tx, key)
	if row.Count--; row.Count > 0 {
		tx.Put(key, row)
	} else if row.Count == 0 {
		tx.Delete(key)
	}
	return row.Count >= 0
}

// takeAnswer uses up one right of from, on a peer, to answer ours. The peer's person may answer in
// the place of any of its sessions.
func takeAnswer(tx *store.Tx, from api.Member, ours string) bool {
	peer := from.Node.ID
	if from.Kind == api.KindSession {
		return takeDue(tx, dueKey(peer, ours, from.ID)) || takeDue(tx, dueKey(peer, ours, anyone))
	}
	prefix := answersDue.Str(peer).Str(ours)
	for theirs := range store.Keys(tx, store.Range{Prefix: prefix}) {
		if takeDue(tx, prefix+theirs) {
			return true
		}
	}
	return false
}
