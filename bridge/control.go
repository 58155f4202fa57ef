package bridge

import (
	"context"

	"dshnode/node/api"
	"dshnode/node/store"
)

// CancelDelivery interrupts a session's turn, and returns once it has ended. If no turn has started,
// it drops the message that is next, which then never runs. Later messages run as usual. Given a
// message's id, it refuses to end the turn of any other.
func (b *Bridge) CancelDelivery(ctx context.Context, ref, messageID string) (api.Session, error) {
	var (
		s       session
		running uint64
	)
	err := b.cfg.Store.Update(func(tx *store.Tx) (err error) {
		if s, err = find(tx, ref); err != nil {
			return err
		}
		if running = activityOf(tx, s.ID).Running; running != 0 {
			if err := mustLoad(tx, running).isOf(messageID, "cancel"); err != nil {
				return err
			}
			if s.attached() {
				return b.giveUp(tx, s)
			}
			// Hooks run in the order of their updates, so this can't reach a later turn.
			tx.OnCommit(func() { b.turns.stop(s.ID, errCancelled) })
			return nil
		}
		next, ok := inbox(s.ID).pop(tx)
		if !ok {
			return api.Errorf(api.Conflict, "the session %q has no turn to cancel; see `dshnode session log`", s.Title)
		}
		d := mustLoad(tx, next)
		if err := d.isOf(messageID, "cancel"); err != nil {
			return err
		}
		if inbox(s.ID).len(tx) == 0 {
			b.abandonResume(s.ID)
		}
		b.set(tx, d, api.Dropped, "cancelled before its turn started")
		return nil
	})
	if err != nil {
		return api.Session{}, err
	}
	w := b.cfg.Store.Watch(api.Change{Topic: api.TopicSession, ID: s.ID})
	defer w.Close()
	for running != 0 {
		now, err := store.Read(b.cfg.Store, func(tx *store.Tx) (uint64, error) { return activityOf(tx, s.ID).Running, nil })
		if err != nil {
			return api.Session{}, err
		}
		if now != running {
			break
		}
		if err := w.Wait(ctx); err != nil {
			return api.Session{}, err
		}
	}
	return b.Find(s.ID)
}

// abandonResume stops a resume that nobody waits for. Call it inside an update that sees no turn
// running. It acts at once, because by the commit a later message's turn may have begun; if the
// update fails, the session merely resumes again.
func (b *Bridge) abandonResume(id string) { b.turns.stop(id, errCancelled) }

// RetryDelivery puts the session's last failed or interrupted turn at the front of its inbox. Given a
// message's id, it refuses to run the turn of any other.
func (b *Bridge) RetryDelivery(ref, messageID string) (api.Session, error) {
	return store.Write(b.cfg.Store, func(tx *store.Tx) (api.Session, error) {
		s, err := find(tx, ref)
		if err != nil {
			return api.Session{}, err
		}
		number := activityOf(tx, s.ID).Retry
		if number == 0 {
			return api.Session{}, api.Errorf(api.Conflict,
				"the session %q has no failed or interrupted turn to retry; see `dshnode session log`", s.Title)
		}
		d := mustLoad(tx, number)
		if err := d.isOf(messageID, "retry"); err != nil {
			return api.Session{}, err
		}
		for _, why := range []string{refusal(tx, s.ID), b.lapsed(tx, d)} {
			if why != "" {
				return api.Session{}, api.Errorf(api.Conflict, "the turn can't run again: %s", why)
			}
		}
		changeActivity(tx, s.ID, func(a *activity) { a.Retry = 0 })
		d.Slot = inbox(s.ID).pushFront(tx, number)
		b.await(tx, d, false)
		return b.describe(tx, s), nil
	})
}

// isOf keeps a request that was made on an old view of the session from acting on another turn.
func (d *delivery) isOf(messageID, verb string) error {
	if messageID == "" || messageID == d.wake.MessageID {
		return nil
	}
	return api.Errorf(api.Conflict, "nothing was done: the turn to %s is that of another message, %s; see `dshnode session log`",
		verb, d.wake.MessageID)
}
