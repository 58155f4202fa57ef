package managed

import (
	"context"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/node/store"
)

// WhileStopped ends a session's turn and its agent's processes, and runs fn before any other can start. fn is told
// whether there was a turn.
func (ms *Sessions) WhileStopped(ctx context.Context, id string, h inbox.Halt, fn func(interrupted bool) error) error {
	granted := ms.scheduler.seize(id)
	interrupted, err := store.Write(ms.cfg.Store, func(tx *store.Tx) (bool, error) {
		running := catalog.ActivityOf(tx, id).Running != 0
		if running {
			ms.Halt(tx, id, h)
		} else {
			ms.AbandonResume(id)
		}
		return running, nil
	})
	if err == nil {
		select {
		case <-granted:
			defer ms.scheduler.done(id)
			ms.closeAgent(id)
			return fn(interrupted)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	go func() { // it ends with the present worker, which the node waits for
		<-granted
		ms.scheduler.done(id)
	}()
	return err
}

// Forget deletes what confined a deleted session.
func (*Sessions) Forget(tx *store.Tx, id string) { tx.Delete(origins.Str(id)) }
