package direct

import (
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
)

// rights maps a peer, our sender and the peer's recipient to that recipient's rights to answer. Each message that
// we send gives one, with which an answer gets in without the grant wake.
const rights = store.Key("b/due/")

// anyone stands for the recipient until the peer has said who it is. The right to answer is stored
// before a message leaves, because the answer can overtake the acknowledgement.
const anyone = ""

type answerRights struct {
	Count int       `json:"count"`
	Until time.Time `json:"until"`
}

func rightsKey(peer, ours, theirs string) store.Key { return rights.Str(peer).Str(ours).Str(theirs) }

func loadRights(tx *store.Tx, key store.Key) answerRights {
	if row, _ := store.Get[answerRights](tx, key); time.Now().Before(row.Until) {
		return row
	}
	return answerRights{}
}

func (ds *Sends) addRight(tx *store.Tx, key store.Key) {
	tx.Put(key, answerRights{Count: loadRights(tx, key).Count + 1, Until: time.Now().Add(ds.cfg.DeliveryTTL)})
}

func takeRight(tx *store.Tx, key store.Key) bool {
	row := loadRights(tx, key)
	if row.Count--; row.Count > 0 {
		tx.Put(key, row)
	} else if row.Count == 0 {
		tx.Delete(key)
	}
	return row.Count >= 0
}

// useRight uses up one right of from, on a peer, to answer ours. The peer's person may answer in
// the place of any of its sessions.
func useRight(tx *store.Tx, from api.Member, ours string) bool {
	peer := from.Node.ID
	if from.Kind == api.KindSession {
		return takeRight(tx, rightsKey(peer, ours, from.ID)) || takeRight(tx, rightsKey(peer, ours, anyone))
	}
	prefix := rights.Str(peer).Str(ours)
	for theirs := range store.Keys(tx, store.Range{Prefix: prefix}) {
		if takeRight(tx, prefix+theirs) {
			return true
		}
	}
	return false
}

// Unpaired ends a former peer's rights to answer. What its unfinished sends have left is swept.
func (ds *Sends) Unpaired(tx *store.Tx, peer string) {
	tx.Delete(arriving.Str(peer))
	ds.forgetRights(tx, peer)
}
