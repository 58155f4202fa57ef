package managed

import (
	"context"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
)

// Ask waits for the person's answer to something that a session wants of the node itself. open returns the id of the approval,
// or "" if none is needed, and the record is then zero.
//
// If the node runs a turn of the session, that waits as it does for an engine's prompt, and stopping it withdraws the question.
// Otherwise the question outlasts ctx and the turn, since many programs give up on a tool's call long before a person answers.
func (ms *Sessions) Ask(ctx context.Context, session, capability string, open func(*store.Tx) (string, error)) (approval.Record, error) {
	id, err := ms.askInTurn(ctx, session, capability, open)
	if err != nil || id == "" {
		return approval.Record{}, err
	}
	return ms.cfg.Approvals.Wait(ctx, id)
}

// askInTurn opens the question, and waits for as long as both the call and a turn last.
func (ms *Sessions) askInTurn(ctx context.Context, session, capability string, open func(*store.Tx) (string, error)) (string, error) {
	ps := ms.takePrompt(ctx, session)
	if ps != nil {
		defer func() { <-ps.asking }()
	}
	id, err := store.Write(ms.cfg.Store, func(tx *store.Tx) (string, error) {
		if d := inbox.Running(tx, session); ctx.Err() != nil || d != nil && d.Halt != nil {
			return "", api.Errorf(api.Conflict, "the turn is being stopped")
		}
		id, err := open(tx)
		if err == nil && id != "" && ps != nil {
			ps.markAsking(tx, id, capability)
		}
		return id, err
	})
	if err != nil || id == "" || ps == nil {
		return id, err
	}
	both, cancel := context.WithCancel(ps.turn)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	ps.await(both, id, capability)
	ms.cfg.Writer.Persist(ps.turn, func(tx *store.Tx) error {
		catalog.ChangeActivity(tx, session, func(a *catalog.Activity) { a.Asking = "" })
		ms.cfg.Inboxes.ExplainTurn(tx, session, "")
		return nil
	})
	return id, nil
}

// takePrompt returns the permissions of a session's running turn, once no other prompt of it is open. The turn can't
// end until the caller has emptied asking. It returns nil if there is no such turn by then.
func (ms *Sessions) takePrompt(ctx context.Context, session string) *permissions {
	running, ok := ms.prompts.Load(session)
	if !ok {
		return nil
	}
	ps := running.(*permissions)
	select {
	case ps.asking <- struct{}{}:
		return ps
	case <-ps.turn.Done():
	case <-ctx.Done():
	}
	return nil
}
