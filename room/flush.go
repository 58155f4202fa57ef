package room

import (
	"context"
	"slices"
	"time"

	"dshnode/node/store"
	"dshnode/node/work"
)

// follower is a link of a room that this node owns.
type follower struct{ room, node string }

// Flush waits until the peers that are online know what this node has done in its rooms, or ctx ends.
// It is for a node that stops: they would otherwise show its turns as running until it is back.
func (rs *Rooms) Flush(ctx context.Context) {
	const pause = 2 * time.Millisecond
	var untold []func(*store.Tx) bool
	err := rs.cfg.Store.View(func(tx *store.Tx) error {
		for _, r := range rs.all(tx) {
			seq, memo := r.timeline().Head().Seq, r.outbox().state().MemoTail
			untold = append(untold, func(tx *store.Tx) bool {
				r, ok := rs.open(tx, r.ID)
				return !ok || r.role().told(seq, memo)
			})
		}
		return nil
	})
	for err == nil {
		err = rs.cfg.Store.View(func(tx *store.Tx) error {
			untold = slices.DeleteFunc(untold, func(told func(*store.Tx) bool) bool { return told(tx) })
			return nil
		})
		if len(untold) == 0 || !work.Sleep(ctx, pause) {
			return
		}
	}
}
