package attached

import (
	"crypto/rand"
	"slices"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/bridge/prompt"
	"dshnode/bridge/transcript"
	"dshnode/node/api"
	"dshnode/node/store"
)

// owesAnswer reports whether the sender of d still waits for something that the session could give.
func (as *Sessions) owesAnswer(tx *store.Tx, d *inbox.Delivery) bool {
	s, _ := catalog.Load(tx, d.To)
	if d.Wake.IsOutcome() || d.Withheld || d.WhyStopped != "" || s.Archived || as.cfg.Inboxes.WhyDropped(tx, d) != "" {
		return false
	}
	if owes, known := as.owesReport(tx, d); known {
		return owes
	}
	return !d.Spoke
}

// owesReport knows nothing of a delivery that gave no task.
func (as *Sessions) owesReport(tx *store.Tx, d *inbox.Delivery) (owes, known bool) {
	if !prompt.Assigns(d.Wake) {
		return false, false
	}
	return as.cfg.Rooms.OwesReport(tx, d.Wake.Room.ID, d.Wake.Task.ID, d.To)
}

// trackedStage is the stage of a session's tracked claim. With none it is inTurn.
func trackedStage(tx *store.Tx, id string) stage {
	if catalog.ActivityOf(tx, id).Running == 0 {
		return inTurn
	}
	return handoverOf(tx, id).Stage
}

func owesReminder(tx *store.Tx, id string) bool {
	return trackedStage(tx, id) == reminderDue || slices.ContainsFunc(followedOf(tx, id), func(f followed) bool { return f.Stage == reminderDue })
}

// remind gives out the one reminder for all that is due. Whatever has been answered, withdrawn or cancelled since is
// done instead, so there may be none.
func (as *Sessions) remind(tx *store.Tx, id string) (_ api.Letter, ok bool) {
	var owed []*inbox.Delivery
	sift(tx, id, func(f *followed, d *inbox.Delivery) bool {
		switch {
		case f.Stage != reminderDue:
		case as.owesAnswer(tx, d):
			f.Stage, f.Since, owed = reminded, time.Now().UnixNano(), append(owed, d)
		default:
			as.cfg.Inboxes.Conclude(tx, d, d.WellEnded())
			return false
		}
		return true
	})
	claim := rand.Text()
	if trackedStage(tx, id) == reminderDue {
		if d := inbox.Running(tx, id); as.owesAnswer(tx, d) {
			changeHandover(tx, id, func(h *handover) { h.Claim, h.Stage, h.Begun = claim, reminded, false })
			owed = append(owed, d)
		} else {
			tx.Fail(as.settle(tx, id, d.WellEnded()))
		}
	}
	if len(owed) == 0 {
		return api.Letter{}, false
	}
	// The session goes back to a peer's message, though its user may have typed since.
	for _, d := range owed {
		as.noteSource(tx, d)
	}
	if inbox.Running(tx, id) == nil {
		changeHandover(tx, id, func(h *handover) { h.Message, h.At, h.Over = owed[len(owed)-1].Message, time.Now(), false })
	}
	transcript.Append(tx, id, transcript.NewEntry(api.EntryNotice, "", "the session was reminded that its sender has seen no answer"))
	return as.reminderOf(claim, owed...), true
}

func (as *Sessions) reminderOf(claim string, owed ...*inbox.Delivery) api.Letter {
	var wakes []api.Wake
	for _, d := range owed {
		wakes = append(wakes, d.Wake)
	}
	return api.Letter{Claim: claim, MessageID: wakes[0].MessageID, Prompt: prompt.Reminder(as.cfg.Self, wakes), Byline: prompt.ReminderByline(wakes[0])}
}

// reminderProgress is Progress for the reminder of the tracked claim d. The message's own turn went well, so it is done
// however this one ends.
func (as *Sessions) reminderProgress(tx *store.Tx, d *inbox.Delivery, state api.DeliveryState) error {
	switch h := handoverOf(tx, d.To); {
	case h.Stage == reminderDue: // a repeat of the report that made it so
	case state == api.Running:
		as.noteSource(tx, d)
		changeHandover(tx, d.To, func(h *handover) { h.Begun = true })
	case state == api.Delivered && !h.Begun:
		changeHandover(tx, d.To, func(h *handover) { h.Stage = reminderDue })
	default:
		return as.settle(tx, d.To, d.WellEnded())
	}
	return nil
}
