package bridge

import (
	"dshnode/bridge/inbox"
	"dshnode/node/store"
)

// Spoke records that a session has posted in the room, or written to the member, that has this id. If that is what woke
// its turn, the turn's final answer stays private.
func (b *Bridge) Spoke(tx *store.Tx, session, to string) {
	if d := inbox.Running(tx, session); d != nil && d.CameFrom(to) {
		d.MarkSpoke(tx)
	}
}

// Withheld records that a write of a session's has been held. Its turn's final answer then stays private, since
// it may repeat what was meant for elsewhere.
func (b *Bridge) Withheld(tx *store.Tx, session string) {
	if d := inbox.Running(tx, session); d != nil {
		d.MarkWithheld(tx)
	}
}
