package attached

import (
	"slices"
	"time"

	"dshnode/bridge/inbox"
	"dshnode/node/store"
)

const (
	followedRows = store.Key("b/followed/") // session → its followed deliveries, oldest first

	// maxFollowed is what one update can end. Older deliveries stay handed, as do all of a program that tells of no turn.
	maxFollowed = 256
)

// stage is how far a message that a program has taken has come.
type stage string

const (
	inTurn      stage = ""         // its own turn has not ended
	reminderDue stage = "due"      // that turn ended with no answer
	reminded    stage = "reminded" // the program has the reminder, and the next end of a turn is the last
)

// followed is a delivery that is handed, and that ends when its program tells of the end of a turn.
type followed struct {
	Delivery uint64 `json:"delivery"`
	Stage    stage  `json:"stage,omitempty"`
	Since    int64  `json:"since"` // when the program took the message or its reminder, in Unix nanoseconds
}

func followedOf(tx *store.Tx, id string) []followed {
	all, _ := store.Get[[]followed](tx, followedRows.Str(id))
	return all
}

func saveFollowed(tx *store.Tx, id string, all []followed) {
	if len(all) > 0 {
		tx.Put(followedRows.Str(id), all)
	} else if tx.Has(followedRows.Str(id)) {
		tx.Delete(followedRows.Str(id))
	}
}

func (as *Sessions) follow(tx *store.Tx, d *inbox.Delivery) {
	d.Follow(tx)
	all := append(followedOf(tx, d.To), followed{Delivery: d.Number, Since: time.Now().UnixNano()})
	if len(all) > maxFollowed {
		as.cfg.Inboxes.Unfollow(tx, inbox.MustLoad(tx, all[0].Delivery))
		all = all[1:]
	}
	saveFollowed(tx, d.To, all)
}

// sift shows keep each of a session's followed deliveries, which it may change. It must conclude or unfollow
// those that it doesn't keep.
func sift(tx *store.Tx, id string, keep func(*followed, *inbox.Delivery) bool) {
	var kept []followed
	all := followedOf(tx, id)
	for _, f := range all {
		if keep(&f, inbox.MustLoad(tx, f.Delivery)) {
			kept = append(kept, f)
		}
	}
	if !slices.Equal(kept, all) {
		saveFollowed(tx, id, kept)
	}
}

// Followed returns the handed deliveries that a session's program is taken to be working on.
func (*Sessions) Followed(tx *store.Tx, id string) (all []*inbox.Delivery) {
	for _, f := range followedOf(tx, id) {
		all = append(all, inbox.MustLoad(tx, f.Delivery))
	}
	return all
}
