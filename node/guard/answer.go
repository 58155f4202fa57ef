package guard

import (
	"context"
	"sync"
	"time"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
	"dshnode/node/usertext"
	"dshnode/node/work"
)

// heldAnswered runs in the transaction that ends the approval.
func (g *Guard) heldAnswered(tx *store.Tx, a approval.Record) error {
	key := held{Session: a.Session, Identity: a.Subject}.key()
	switch h, _ := store.Get[held](tx, heldWrites+key); {
	case a.State != api.ApprovalAllowed:
		g.forget(tx, h)
	case h.Futile:
		return api.Errorf(api.Conflict, "%s", h.Detail)
	default:
		tx.Put(allowedRows+key, time.Now().UTC())
	}
	return nil
}

// Run does the allowed writes until ctx ends, starting with those that a stop has left. Each session's are done in the order
// in which they were allowed. One may take hours to send its files, so no session waits for another.
func (g *Guard) Run(ctx context.Context) {
	w := g.cfg.Store.Watch(api.Change{Topic: api.TopicApproval})
	defer w.Close()
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { g.followReports(ctx) })
	busy, settled := map[string]bool{}, make(chan string)
	for ctx.Err() == nil {
		w.Take()
		var sessions []string
		work.Retry(ctx, g.cfg.Log, "list the allowed requests", func() (err error) {
			sessions, err = store.Read(g.cfg.Store, sessionsAllowed)
			return err
		})
		for _, session := range sessions {
			if busy[session] {
				continue
			}
			busy[session] = true
			wg.Go(func() {
				work.Retry(ctx, g.cfg.Log, "finish an allowed request", func() error { return g.settleFirst(ctx, session) })
				select {
				case settled <- session:
				case <-ctx.Done():
				}
			})
		}
		select {
		case session := <-settled:
			delete(busy, session)
		case <-w.C:
		case <-ctx.Done():
		}
	}
}

// sessionsAllowed returns the session of each allowed write.
func sessionsAllowed(tx *store.Tx) (sessions []string, _ error) {
	for key := range store.Keys(tx, store.Range{Prefix: allowedRows}) {
		session, _ := key.CutStr()
		sessions = append(sessions, session)
	}
	return sessions, nil
}

// settleFirst settles the write of a session that was allowed first, if there is one.
func (g *Guard) settleFirst(ctx context.Context, session string) error {
	first, err := store.Read(g.cfg.Store, func(tx *store.Tx) (first *held, _ error) {
		var earliest time.Time
		for identity, at := range store.Scan[time.Time](tx, store.Range{Prefix: allowedRows.Str(session)}) {
			if first == nil || at.Before(earliest) {
				first, earliest = new(held), at
				tx.Get(heldWrites.Str(session)+identity, first)
			}
		}
		return first, nil
	})
	if err != nil || first == nil {
		return err
	}
	return g.settle(ctx, *first)
}

// settle performs a write. One that fails goes back to the person as a new approval, so that neither
// the failure nor the text is lost.
func (g *Guard) settle(ctx context.Context, h held) error {
	h.Failure = api.AsError(g.perform(ctx, api.Caller{Session: h.Session, OnBehalf: true, Threads: h.Write.Threads}, h.Write))
	if h.Failure != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	if h.Failure != nil && g.keepFiles(h.Write) != nil && api.Final(h.Failure) {
		h.Futile, h.Detail = true, "It can't be done, so deny it: its files are no longer kept, and the session must attach them again"
	}
	return g.cfg.Store.Update(func(tx *store.Tx) error {
		defer g.reportSettled(tx, h) // after any new approval, so that its room sees no gap
		tx.Delete(allowedRows + h.key())
		tx.Notify(api.TopicApproval, h.Approval)
		if h.Failure != nil && tx.Has(heldWrites+h.key()) { // or else it has gone with its session
			return g.askAbout(tx, &h)
		}
		g.forget(tx, h)
		return nil
	})
}

// ForgetSession deletes the writes of a deleted session, also those that are allowed and not yet done. It reports whether it has finished.
func (g *Guard) ForgetSession(tx *store.Tx, session string) bool {
	return tx.DeleteAll(allowedRows.Str(session)) && g.forgetAll(tx, heldWrites.Str(session))
}

// DropHeld deletes as many of the held writes as fit into tx, and reports whether that was all.
func (g *Guard) DropHeld(tx *store.Tx) bool {
	return tx.DeleteAll(allowedRows) && g.forgetAll(tx, heldWrites)
}

// forgetAll forgets as many of the writes under a prefix as fit into tx, and reports whether that was all.
func (g *Guard) forgetAll(tx *store.Tx, prefix store.Key) bool {
	for key, h := range store.Scan[held](tx, store.Range{Prefix: prefix}) {
		if tx.Full() {
			return false
		}
		tx.Delete(prefix + key)
		g.reportSettled(tx, h)
		g.cfg.Files.Drop(tx, h.Write.attach().Uploads)
		tx.Notify(api.TopicApproval, h.Approval)
	}
	return true
}

// Decide answers one of this node's approvals, and waits for the write that it allows.
func (g *Guard) Decide(ctx context.Context, id string, d approval.Decision) (api.Approval, error) {
	write, err := g.heldBehind(id)
	if err != nil {
		return api.Approval{}, err
	}
	a, err := g.cfg.Approvals.Decide(id, d)
	if err == nil && d.Allow && write != "" {
		err = g.awaitWrite(ctx, write, a.ID)
	}
	return a, err
}

// heldBehind returns the key of the write that an open approval is about, or "".
func (g *Guard) heldBehind(id string) (store.Key, error) {
	return store.Read(g.cfg.Store, func(tx *store.Tx) (store.Key, error) {
		for _, a := range g.cfg.Approvals.Open(tx) {
			if a.ID == usertext.Fold(id) && a.Handler == heldHandler {
				return held{Session: a.Session, Identity: a.Subject}.key(), nil
			}
		}
		return "", nil
	})
}

// awaitWrite returns once the write that approval id allowed has been done, or has failed.
func (g *Guard) awaitWrite(ctx context.Context, key store.Key, id string) error {
	w := g.cfg.Store.Watch(api.Change{Topic: api.TopicApproval, ID: id})
	defer w.Close()
	for {
		h, err := store.Read(g.cfg.Store, func(tx *store.Tx) (h held, _ error) {
			session, _ := key.CutStr()
			if _, exists := g.cfg.Bridge.Session(tx, session); !exists {
				return h, api.Errorf(api.Conflict, "the request was allowed, but its session has been deleted, so it may not have been done")
			}
			tx.Get(heldWrites+key, &h)
			return h, nil
		})
		switch {
		case err != nil:
			return err
		case h.Approval != id && h.Failure != nil:
			return api.Errorf(h.Failure.Code, "the request to %s was allowed, and failed: %s; approval %s asks whether to try again",
				h.Write.capability(), h.Failure.Message, h.Approval)
		case h.Approval != id:
			return nil
		}
		if err := w.Wait(ctx); err != nil {
			return err
		}
	}
}
