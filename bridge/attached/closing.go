package attached

import (
	"context"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/node/store"
)

const (
	// returnTime is how long after the node's start a session that was open may take to reconnect.
	returnTime = 10 * time.Second
	// closedTTL is how long a session stays closed before it is archived.
	closedTTL = 7 * 24 * time.Hour
	// sweepEvery is short beside closedTTL, because a timer doesn't count a laptop's sleep.
	sweepEvery = time.Hour
)

// Run closes the sessions whose programs have gone, and archives those long closed, until ctx ends. A stopping
// node closes none, because their programs are still there.
func (as *Sessions) Run(ctx context.Context) {
	returned, sweep := time.After(returnTime), time.After(returnTime)
	for {
		select {
		case <-ctx.Done():
			return
		case <-returned:
			as.presences.stopExpecting()
		case <-as.presences.changed:
			as.cfg.Writer.ForEach(ctx, as.presences.takeToReconcile(), as.reconcile)
		case <-sweep:
			sweep = time.After(sweepEvery)
			as.cfg.Writer.ForEach(ctx, as.idsUnder(statuses), as.archiveIfLongClosed)
			as.cfg.Writer.ForEach(ctx, as.idsUnder(sources), as.forgetTrusted)
			present := as.presences.processes()
			as.cfg.Writer.ForEach(ctx, as.idsUnder(processes), func(tx *store.Tx, id string) { forgetOldProcess(tx, id, present) })
		}
	}
}

func (as *Sessions) idsUnder(table store.Key) (ids []string) {
	if err := as.cfg.Store.View(func(tx *store.Tx) error {
		for key := range store.Keys(tx, store.Range{Prefix: table}) {
			id, _ := key.CutStr()
			ids = append(ids, id)
		}
		return nil
	}); err != nil {
		as.cfg.Log.Error().Err(err).Msg("could not read the attached sessions")
	}
	return ids
}

// reconcile brings a session's record, its rooms and its waiting mail in line with its presences.
func (as *Sessions) reconcile(tx *store.Tx, id string) {
	s, ok := catalog.Load(tx, id)
	if !ok {
		return // the update that made it failed
	}
	kept, woken, expected := as.presences.of(id)
	switch open := kept || expected; {
	case open && s.Closed:
		as.reopen(tx, s)
	case !open && !s.Closed:
		as.close(tx, s)
	}
	was := statusOf(tx, id).Obstacle
	changeStatus(tx, id, func(st *status) {
		st.Waker = woken || expected && st.Waker
		st.HadWaker = st.HadWaker || st.Waker
		switch {
		case !kept && !expected:
			st.Obstacle = whyClosed
		case st.wakeable():
			st.Obstacle = st.Lull
		case st.WhyNoWake != "":
			st.Obstacle = inbox.CleanDetail(whyUnwakeable + " (" + st.WhyNoWake + ")")
		default:
			st.Obstacle = whyUnwakeable
		}
	})
	if statusOf(tx, id).Obstacle != was {
		as.explain(tx, id)
	}
}

func (as *Sessions) reopen(tx *store.Tx, s catalog.Session) {
	st := statusOf(tx, s.ID)
	s.Closed = false
	if st.Unnamed {
		catalog.Retitle(tx, &s, freeTitle(tx, s))
	}
	catalog.Save(tx, s)
	as.cfg.Rooms.Closed(tx, s.ID, false)
	if st.AutoArchived {
		as.cfg.Archive(tx, s, false)
	}
}

// close forgets what the program said of itself, since the next one to open the session may differ.
func (as *Sessions) close(tx *store.Tx, s catalog.Session) {
	s.Closed = true
	catalog.Save(tx, s)
	as.cfg.Rooms.Closed(tx, s.ID, true)
	as.endWithProgram(tx, s.ID)
	changeStatus(tx, s.ID, func(st *status) {
		st.ClosedAt, st.State, st.WhyNoWake, st.Lull = time.Now().Unix(), "", "", ""
		st.ReportsTyping, st.ReportsEnds, st.HadWaker = false, false, false
	})
}

// archiveIfLongClosed archives a session that has been closed for too long.
func (as *Sessions) archiveIfLongClosed(tx *store.Tx, id string) {
	s, _ := catalog.Load(tx, id)
	if !s.Closed || time.Since(time.Unix(statusOf(tx, id).ClosedAt, 0)) < closedTTL {
		return
	}
	tx.Fail(as.cfg.Inboxes.Finish(tx, id, inbox.Interrupted("its program never confirmed the hand-over")))
	if !s.Archived {
		as.cfg.Archive(tx, s, true)
		changeStatus(tx, id, func(st *status) { st.AutoArchived = true })
	}
}
