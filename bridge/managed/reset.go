package managed

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/bridge/transcript"
	"dshnode/node/api"
	"dshnode/node/store"
)

// Reset stores that a session's conversation is to go, which holds its inbox until it has, after a crash too.
func (ms *Sessions) Reset(tx *store.Tx, id string) {
	halt := inbox.Halt{Why: "a person reset the session during the turn", By: api.StoppedByPerson}
	catalog.ChangeActivity(tx, id, func(a *catalog.Activity) { a.Resetting, a.ResetError, a.Limits = true, "", 0 })
	if catalog.ActivityOf(tx, id).Running != 0 {
		ms.Halt(tx, id, halt)
	} else {
		ms.AbandonResume(id)
	}
	if d := inbox.Suspended(tx, id); d != nil && d.Suspension.Heard {
		inbox.Of(id).Pop(tx)
		ms.cfg.Inboxes.EndSuspended(tx, d, halt.Ending())
	}
	tx.OnCommit(func() { ms.scheduler.requestReset(id) })
}

// finishReset closes a session's agent and removes its conversation. It is the session's only worker.
func (ms *Sessions) finishReset(node context.Context, id string) {
	ms.closeAgent(id)
	err := ms.cfg.Engines.RemoveState(id)
	ms.cfg.Writer.Persist(node, func(tx *store.Tx) error {
		switch s, exists := catalog.Load(tx, id); {
		case !exists:
			return nil
		case !catalog.ActivityOf(tx, id).Resetting:
		case err != nil:
			catalog.ChangeActivity(tx, id, func(a *catalog.Activity) { a.ResetError = err.Error() })
		default:
			catalog.ChangeActivity(tx, id, func(a *catalog.Activity) { a.Resetting, a.ResetError = false, "" })
			catalog.NoteForgetting(tx, id)
			transcript.Append(tx, id, transcript.NewEntry(api.EntryNotice, "",
				strings.TrimSpace("the session was reset; a fresh conversation starts here, on "+s.Engine+" "+s.Model)))
		}
		ms.cfg.Inboxes.HoldChanged(tx, id)
		return nil
	})
}

// RemoveState removes what a session's engine remembers, in a way that lasts through a power cut.
func (es *Engines) RemoveState(id string) error {
	dir := es.stateDir(id)
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}
