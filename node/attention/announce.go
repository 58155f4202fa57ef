package attention

import (
	"dshnode/node/api"
	"dshnode/node/store"
)

// Announce has the person told of an item, which has only its facts, once tx is committed.
func (in *Inbox) Announce(tx *store.Tx, it api.InboxItem) {
	it.Text = "" // a notification may wait for longer than a withdrawal does
	tx.OnCommit(func() { in.cfg.Tell(in.advised(describe(it), in.cfg.Self)) })
}

// Paused announces that a usage limit, or its own limit of tokens, has paused a session.
func (in *Inbox) Paused(tx *store.Tx, s api.Session) { in.Announce(tx, in.pausedItem(s)) }
