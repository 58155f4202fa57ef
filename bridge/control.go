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
	return b.cancel(ctx, ref, messageID, false)
}

// CancelForLead is CancelDelivery at the wish of the session's lead.
func (b *Bridge) CancelForLead(ctx context.Context, worker, messageID string) (api.Session, error) {
	return b.cancel(ctx, worker, messageID, true)
}

// haltByLead says that no person has decided it. Whoever waits for the message is told, unless that is the lead.
func haltByLead(worker catalog.Session, d *inbox.Delivery) inbox.Halt {
	h := inbox.Halt{Why: "its lead cancelled the turn"}
	if d.Wake.From.ID == worker.Lead {
		h.By = api.StoppedByAsker
	}
	return h
}

func (b *Bridge) cancel(ctx context.Context, ref, messageID string, byLead bool) (api.Session, error) {
	var (
		s       catalog.Session
		running uint64
	)
	err := b.cfg.Store.Update(func(tx *store.Tx) (err error) {
		if s, err = catalog.Find(tx, ref); err != nil {
			return err
		}
		if running = catalog.ActivityOf(tx, s.ID).Running; running != 0 {
			d := inbox.MustLoad(tx, running)
			if err := checkTurnOf(d, messageID); err != nil {
				return err
			}
			if byLead {
				b.Managed.Halt(tx, s.ID, haltByLead(s, d))
				return nil
			}
			return b.runnerOf(s).Cancel(tx, s)
		}
		next, ok := inbox.Of(s.ID).Pop(tx)
		if !ok {
			return api.Errorf(api.Conflict, "the session %q has no turn to cancel; see `dshnode session log`", s.Title)
		}
		d := inbox.MustLoad(tx, next)
		if err := checkTurnOf(d, messageID); err != nil {
			return err
		}
		if inbox.Of(s.ID).Len(tx) == 0 {
			b.Managed.AbandonResume(s.ID)
		}
		halt := inbox.Halt{Why: "a person cancelled the paused turn", By: api.StoppedByPerson}
		if byLead {
			halt = haltByLead(s, d)
		}
		if d.Suspension != nil {
			b.inboxes.EndSuspended(tx, d, halt.Ending())
			return nil
		}
		d.StoppedBy = halt.By
		b.inboxes.Set(tx, d, api.Dropped, "cancelled before its turn started")
		return nil
	})
	if err == nil && running != 0 {
		err = b.await(ctx, s.ID, func(tx *store.Tx) bool { return catalog.ActivityOf(tx, s.ID).Running != running })
	}
	if err != nil {
		return api.Session{}, err
	}
	return b.Find(s.ID)
}

// await returns once holds is true. It asks again whenever the session with this id changes or, with none, any.
func (b *Bridge) await(ctx context.Context, id string, holds func(*store.Tx) bool) error {
	w := b.cfg.Store.Watch(api.Change{Topic: api.TopicSession, ID: id})
	defer w.Close()
	for {
		done, err := store.Read(b.cfg.Store, func(tx *store.Tx) (bool, error) { return holds(tx), nil })
		if err != nil || done {
			return err
		}
		if err := w.Wait(ctx); err != nil {
			return err
		}
	}
}

// checkTurnOf keeps a request that was made on an old view of the session from acting on another turn.
func checkTurnOf(d *inbox.Delivery, messageID string) error {
	if messageID == "" || messageID == d.Wake.MessageID {
		return nil
	}
	return api.Errorf(api.Conflict, "nothing was done: the turn to cancel is that of another message, %s; see `dshnode session log`",
		d.Wake.MessageID)
}
