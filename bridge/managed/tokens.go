package managed

import (
	"context"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/store"
)

// charge stores what a session's running turn has used so far. If that spends the last of its payer's tokens, it pauses
// all who share them and stops their turns, but for this one: an answer that is paid for may be finished, and
// stopIfSpent stops a turn that does more.
func (ms *Sessions) charge(tx *store.Tx, id string, used api.Tokens) {
	if used == (api.Tokens{}) {
		return
	}
	catalog.ChangeActivity(tx, id, func(a *catalog.Activity) { a.TurnUsage = used })
	s, _ := catalog.Load(tx, id)
	payer := catalog.Payer(tx, s)
	if payer.MaxTokens == 0 || !payer.Exhausted.IsZero() || catalog.Spent(tx, payer.ID) < payer.MaxTokens {
		return
	}
	payer.Exhausted = time.Now().UTC()
	catalog.Save(tx, payer)
	for _, member := range catalog.PaidBy(tx, payer.ID) {
		if member.ID != id {
			ms.haltSpent(tx, member)
		}
		ms.cfg.Inboxes.HoldChanged(tx, member.ID)
	}
	ms.cfg.Exhausted(tx, payer.ID, id)
}

// haltSpent pauses the running turn of a session on a model. A command spends nothing, and could only start again.
func (ms *Sessions) haltSpent(tx *store.Tx, s catalog.Session) {
	if d := inbox.Running(tx, s.ID); d != nil && d.Halt == nil && !s.Attached() && s.Engine != engine.Exec {
		ms.Halt(tx, s.ID, inbox.Halt{Why: "its limit of tokens is spent", Pause: true})
	}
}

// stopIfSpent pauses a turn whose tokens are spent. It is called at each use of a tool, which is what leads to a model's
// next request, and returns only once the turn is stopped, so that no step is too quick for it.
func (ms *Sessions) stopIfSpent(ctx context.Context, m *monitor) {
	spent, _ := store.Read(ms.cfg.Store, func(tx *store.Tx) (bool, error) {
		s, _ := catalog.Load(tx, m.session)
		payer := catalog.Payer(tx, s)
		if payer.MaxTokens == 0 {
			return false, nil
		}
		unsaved := m.spent().Total() - catalog.ActivityOf(tx, s.ID).TurnUsage.Total()
		return catalog.Spent(tx, payer.ID)+unsaved >= payer.MaxTokens, nil
	})
	if !spent || ctx.Err() != nil {
		return
	}
	ms.cfg.Writer.Persist(ctx, func(tx *store.Tx) error {
		ms.charge(tx, m.session, m.spent())
		if s, _ := catalog.Load(tx, m.session); !catalog.Payer(tx, s).Exhausted.IsZero() { // a person may have raised the limit since
			ms.haltSpent(tx, s)
		}
		return nil
	})
}
