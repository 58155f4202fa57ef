package bridge

import (
	"cmp"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/bridge/message"
	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/store"
)

// Accept puts a room's message into a session's inbox, and reports it delivered or rejected.
func (b *Bridge) Accept(tx *store.Tx, w api.Wake) { b.inboxes.Enqueue(tx, b.inboxes.Enter(tx, w)) }

// Drop calls off a room's delivery unless its turn is running. It reports whether the delivery was
// still open.
func (b *Bridge) Drop(tx *store.Tx, room string, seq uint64, session, why string) (known bool) {
	number, known := inbox.Unfinished(tx, room, seq, session)
	if !known {
		return false
	}
	switch d := inbox.MustLoad(tx, number); {
	case d.State != api.Delivered || d.Leader != 0:
	case catalog.ActivityOf(tx, session).Running == number: // claimed, so its program may have it
		b.Attached.CallOff(tx, session, why)
	default:
		inbox.Of(session).Remove(tx, d.Slot)
		b.inboxes.CallOff(tx, d, api.Dropped, why)
	}
	return true
}

// Interrupt is Drop that also stops the delivery's turn, if the node is running it, and lets nobody
// retry it. An attached session's turn goes on, since only its program can stop it.
func (b *Bridge) Interrupt(tx *store.Tx, room string, seq uint64, session, why string) (known bool) {
	number, known := inbox.Unfinished(tx, room, seq, session)
	if known && catalog.ActivityOf(tx, session).Running == number {
		inbox.MustLoad(tx, number).MarkStopped(tx, why)
		if s, _ := catalog.Load(tx, session); !s.Attached() {
			tx.Fail(b.Managed.Cancel(tx, s))
		}
	}
	if !known {
		b.inboxes.Retire(tx, room, seq, session, why)
	}
	return b.Drop(tx, room, seq, session, why)
}

// Current returns the wake, without its text, of the turn that a session is running or, for an
// attached one, of the message that it was last handed.
func (b *Bridge) Current(tx *store.Tx, session string) (api.Wake, bool) {
	m, ok := b.workingOn(tx, session)
	if !ok {
		return api.Wake{}, false
	}
	w := m.Envelope(tx).Wake
	w.Session = session
	return w, true
}

func (b *Bridge) workingOn(tx *store.Tx, session string) (message.Ref, bool) {
	if d := inbox.Running(tx, session); d != nil {
		return d.Message, true
	}
	return b.Attached.LastHanded(tx, session)
}

// Erase removes the text of a withdrawn message, or all texts of a room, from inboxes, hand-overs, the
// log, transcripts and quotes, which all refer to one stored copy. The sessions' copies of its files, and what
// they made of it, follow a moment later. posted is the message, if the caller still has it.
func (b *Bridge) Erase(tx *store.Tx, what api.Erasure, posted api.Message) {
	tx.Erase()
	b.cfg.Approvals.Forget(tx, what.Room.ID)
	var text, author string
	if _, ours := catalog.Load(tx, posted.Author.ID); ours {
		text, author = posted.Text, posted.Author.ID
	}
	if what.Message != "" { // at once, so that no turn starts on it
		text = cmp.Or(text, message.Withdraw(tx, what.Room.ID, what.Message))
	}
	b.eraseMany(tx, what.Room.ID+" "+what.Message)
	b.copies.Erase(tx, files.Ref{Scope: what.Room.ID, Message: what.Message})
	b.Scrubber.Add(tx, what, text, author)
}
