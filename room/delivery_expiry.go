package room

import (
	"context"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/work"
	"dshnode/room/timeline"
)

// expirer keeps the time for the deliveries and the passes of every room.
type expirer struct {
	rs  *Rooms
	due work.Signal // a room has come with deliveries, or has thawed, or there is a new pass
}

// run ends the deliveries that have waited too long for their node or for a person. One that starts
// later is due later than any that the last pass saw, so only a transfer or a pass needs to wake it.
func (e expirer) run(ctx context.Context) {
	var next time.Time
	for {
		if !time.Now().Before(next) {
			work.Retry(ctx, e.rs.cfg.Log, "expire deliveries", func() (err error) { next, err = e.expireDue(); return err })
			work.Retry(ctx, e.rs.cfg.Log, "expire passes", func() (err error) { next, err = e.rs.expirePasses(next); return err })
		}
		// Timers stand still while a laptop sleeps, so the wall clock is read every minute.
		select {
		case <-ctx.Done():
			return
		case <-e.due:
			next = time.Time{}
		case <-time.After(min(time.Minute, max(time.Until(next), retryPause))):
		}
	}
}

// expireDue expires what is due, and returns the wall-clock time when more will be.
func (e expirer) expireDue() (time.Time, error) {
	ttl, now := e.rs.cfg.DeliveryTTL, time.Now().Round(0)
	next, due := now.Add(ttl), map[string]bool{}
	err := e.rs.cfg.Store.View(func(tx *store.Tx) error {
		for key, t := range store.Scan[tracking](tx, store.Range{Prefix: openDeliveries}) {
			prefix, _ := key.CutStr()
			switch at := t.Waiting.Add(ttl); {
			case t.Waiting.IsZero():
			case !at.After(now):
				due[timeline.RoomOf(prefix)] = true
			case at.Before(next):
				next = at
			}
		}
		return nil
	})
	for id := range due {
		if err == nil {
			err = e.rs.cfg.Store.Update(func(tx *store.Tx) error {
				if r, ok := e.rs.open(tx, id); ok {
					r.start(job{Kind: jobExpire})
				}
				return nil
			})
		}
	}
	return next, err
}

func (r deliverer) expire(j *job) bool {
	return r.eachOpen(j, func(seq uint64, to string, t tracking) {
		if t.Waiting.IsZero() || time.Since(t.Waiting) < r.rs.cfg.DeliveryTTL {
			return
		}
		why, by := "its node did not take it in time", api.Stopper("")
		if t.Hold == heldForBudget {
			by = api.StoppedByBudget
		}
		if t.Hold != notHeld {
			why = "nobody approved it in time"
		} else if r.mayHaveArrived(t) {
			why = "it was sent to its node, which never confirmed it: it may have run"
		}
		r.end(seq, to, api.Expired, why, by)
	})
}
