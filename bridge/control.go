package bridge

import (
	"context"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/store"
)

// CancelDelivery interrupts a session's turn, and returns once it has ended. If no turn has started,
// it drops the message that is next, which then never runs. Later messages run as usual. Given a
// message's id, it refuses to end the turn of any other.
func (b *Bridge) CancelDelivery(ctx context.Context, ref, messageID string) (api.Session, error) {
	var (
		s       catalog.Session
		running uint64
	)
	err := b.cfg.Store.Update(func(tx *store.Tx) (err error) {
		if s, err = catalog.Find(tx, ref); err != nil {
			return err
		}
		if running = catalog.ActivityOf(tx, s.ID).Running; running != 0 {
			if err := checkTurnOf(inbox.MustLoad(tx, running), messageID, "cancel"); err != nil {
				return err
			}
			return b.runnerOf(s).Cancel(tx, s)
		}
		next, ok := inbox.Of(s.ID).Pop(tx)
		if !ok {
			return api.Errorf(api.Conflict, "the session %q has no turn to cancel; see `dshnode session log`", s.Title)
		}
		d := inbox.MustLoad(tx, next)
		if err := checkTurnOf(d, messageID, "cancel"); err != nil {
			return err
		}
		if inbox.Of(s.ID).Len(tx) == 0 {
			b.Managed.AbandonResume(s.ID)
		}
		d.StoppedBy = api.StoppedByPerson
		b.inboxes.Set(tx, d, api.Dropped, "cancelled before its turn started")
		return nil
	})
	if err != nil {
		return api.Session{}, err
	}
	w := b.cfg.Store.Watch(api.Change{Topic: api.TopicSession, ID: s.ID})
	defer w.Close()
	for running != 0 {
		now, err := store.Read(b.cfg.Store, func(tx *store.Tx) (uint64, error) { return catalog.ActivityOf(tx, s.ID).Running, nil })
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

// RetryDelivery puts the session's last failed or interrupted turn at the front of its inbox. Given a
// message's id, it refuses to run the turn of any other.
func (b *Bridge) RetryDelivery(ref, messageID string) (api.Session, error) {
	return store.Write(b.cfg.Store, func(tx *store.Tx) (api.Session, error) {
		s, err := catalog.Find(tx, ref)
		if err != nil {
			return api.Session{}, err
		}
		number := catalog.ActivityOf(tx, s.ID).Retry
		if number == 0 {
			return api.Session{}, api.Errorf(api.Conflict,
				"the session %q has no failed or interrupted turn to retry; see `dshnode session log`", s.Title)
		}
		d := inbox.MustLoad(tx, number)
		if err := checkTurnOf(d, messageID, "retry"); err != nil {
			return api.Session{}, err
		}
		for _, why := range []string{inbox.WhyRefused(tx, s.ID), b.inboxes.WhyDropped(tx, d)} {
			if why != "" {
				return api.Session{}, api.Errorf(api.Conflict, "the turn can't run again: %s", why)
			}
		}
		catalog.ChangeActivity(tx, s.ID, func(a *catalog.Activity) { a.Retry = 0 })
		b.inboxes.Requeue(tx, d)
		return b.describe(tx, s), nil
	})
}

// checkTurnOf keeps a request that was made on an old view of the session from acting on another turn.
func checkTurnOf(d *inbox.Delivery, messageID, verb string) error {
	if messageID == "" || messageID == d.Wake.MessageID {
		return nil
	}
	return api.Errorf(api.Conflict, "nothing was done: the turn to %s is that of another message, %s; see `dshnode session log`",
		verb, d.Wake.MessageID)
}
