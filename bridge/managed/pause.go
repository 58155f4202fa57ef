package managed

import (
	"cmp"
	"context"
	"errors"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const (
	// A session that meets one limit after another waits at least a second, then four, and so on up to maxRest.
	maxRest = 15 * time.Minute
	// maxLimit is the longest that a limit is believed to last. A longer one has no stated time.
	maxLimit = 366 * 24 * time.Hour
	// clockCheck is how often the clock is read while a limit lasts, because a timer doesn't count a laptop's sleep.
	clockCheck = 15 * time.Second
)

// Halt stops a session's running turn once tx is committed. The turn gets no permission from then on.
func (ms *Sessions) Halt(tx *store.Tx, id string, h inbox.Halt) {
	inbox.Running(tx, id).MarkHalted(tx, h)
	// Hooks run in the order of their updates, so this can't reach a later turn.
	tx.OnCommit(func() { ms.scheduler.stop(id, errCancelled) })
	ms.cfg.Inboxes.WithdrawQuestion(tx, id)
}

func limitOf(err error) *engine.Limited {
	limit, _ := errors.AsType[*engine.Limited](err)
	return limit
}

func reasonFor(limit *engine.Limited) string {
	return usertext.InertExcerpt(cmp.Or(limit.Reason, "it has met a usage limit"), api.MaxDetail/2)
}

// settle ends a turn that has stopped or, if a pause or a limit stopped it and it can go on, suspends it.
func (ms *Sessions) settle(tx *store.Tx, t *turn, end inbox.Ending) error {
	id := t.wake.Session
	s, _ := catalog.Load(tx, id)
	d := inbox.Running(tx, id)
	if d == nil {
		return nil
	}
	if t.retold.Load() {
		ms.cfg.Inboxes.Retold(tx, d, t.prompt.Brief)
	}
	if t.forgot.Load() {
		catalog.NoteForgetting(tx, id)
	}
	ms.charge(tx, id, end.Usage)
	halt := d.Halt
	if t.limit == nil && catalog.ActivityOf(tx, id).Limits > 0 {
		catalog.ChangeActivity(tx, id, func(a *catalog.Activity) { a.Limits = 0 })
	}
	paused := halt != nil && halt.Pause && end.State == api.Interrupted
	ended := halt != nil && !halt.Pause || s.Archived || d.WhyStopped != "" || ms.cfg.Inboxes.WhyDropped(tx, d) != ""
	if t.limit != nil && !catalog.ActivityOf(tx, id).Resetting {
		ms.pauseFor(tx, id, t.limit)
	}
	switch {
	case t.limit != nil && halt != nil && !halt.Pause:
		end.State, end.Reply = api.Interrupted, nil
	case ended, s.Engine == engine.Exec: // a command can only start again
	case paused:
		if end.Detail = halt.Why; halt.By == api.StoppedByPerson {
			end.Detail = "a person paused the session"
		}
		fallthrough
	case t.limit != nil:
		ms.cfg.Inboxes.Suspend(tx, id, end, t.heard.Load())
		return nil
	}
	return ms.cfg.Inboxes.Finish(tx, id, end)
}

// pauseFor pauses a session until its limit ends.
func (ms *Sessions) pauseFor(tx *store.Tx, id string, limit *engine.Limited) {
	now := time.Now().UTC()
	p := api.Pause{Since: now, Until: limit.Until.UTC(), Reason: reasonFor(limit), Limit: true}
	rest := min(time.Second<<(2*min(catalog.ActivityOf(tx, id).Limits, 8)), maxRest)
	switch left := p.Until.Sub(now); {
	case limit.Until.IsZero(), left > maxLimit:
		p.Until = time.Time{}
	case left < rest:
		p.Until = now.Add(rest)
	}
	catalog.ChangeActivity(tx, id, func(a *catalog.Activity) { a.Limits++ })
	ms.cfg.Limited(tx, id, p)
	tx.OnCommit(ms.limited.Raise)
}

// endLimits resumes each session when its limit ends, until ctx does.
func (ms *Sessions) endLimits(ctx context.Context) {
	over := func(p api.Pause) bool { return !p.Until.IsZero() && !p.Until.After(time.Now()) }
	for {
		var (
			due   []string
			sleep time.Duration
		)
		if err := ms.cfg.Store.View(func(tx *store.Tx) error {
			for id, p := range inbox.Pauses(tx) {
				if over(p) {
					due = append(due, id)
				} else if !p.Until.IsZero() {
					sleep = min(cmp.Or(sleep, clockCheck), max(time.Until(p.Until), time.Millisecond))
				}
			}
			return nil
		}); err != nil {
			sleep = clockCheck
		}
		ms.cfg.Writer.ForEach(ctx, due, func(tx *store.Tx, id string) {
			if p := inbox.OwnPause(tx, id); p != nil && over(*p) { // a person may have paused it since
				ms.cfg.Inboxes.Resume(tx, id)
			}
		})
		var next <-chan time.Time
		if sleep > 0 {
			next = time.After(sleep)
		}
		select {
		case <-ctx.Done():
			return
		case <-ms.limited:
		case <-next:
		}
	}
}
