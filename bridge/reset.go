package bridge

import (
	"cmp"
	"context"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
)

// Reset gives a managed session a fresh conversation, and returns once the old one is gone. A turn that has
// begun is interrupted, since it can't go on without the conversation that it began in.
func (b *Bridge) Reset(ctx context.Context, ref string, r api.Reset) (api.Session, error) {
	was, err := store.Read(b.cfg.Store, func(tx *store.Tx) (catalog.Session, error) { return catalog.Find(tx, ref) })
	if err != nil {
		return api.Session{}, err
	}
	chosen, err := b.chooseAfresh(was, r) // it reads files, which an update must not wait for
	if err != nil {
		return api.Session{}, err
	}
	if err := b.cfg.Store.Update(func(tx *store.Tx) error { b.reset(tx, chosen); return nil }); err != nil {
		return api.Session{}, err
	}
	var a catalog.Activity
	if err := b.await(ctx, was.ID, func(tx *store.Tx) bool {
		a = catalog.ActivityOf(tx, was.ID)
		return !a.Resetting || a.ResetError != ""
	}); err != nil {
		return api.Session{}, err
	}
	if a.Resetting {
		return api.Session{}, api.Errorf(api.Internal,
			"the old conversation could not be removed, so the session's mail waits: %s; mend that, and reset it again", a.ResetError)
	}
	return b.Find(was.ID)
}

// chooseAfresh returns s with the preset, the engine and the model that it has after a reset.
func (b *Bridge) chooseAfresh(s catalog.Session, r api.Reset) (_ catalog.Session, err error) {
	if s.Attached() {
		return s, api.Errorf(api.Conflict, "the session %q lives in %s, which keeps its conversation; start a new one there", s.Title, s.Program)
	}
	preset := cmp.Or(r.Preset, s.Preset)
	if r.Model != "" {
		if s.Model, err = naming.Clean("model's name", r.Model); err != nil {
			return s, err
		}
		s.ModelNamed = true
	} else if c, err := b.cfg.Switch.Choose(preset, s.Parent != ""); err == nil && c.Engine.ID() != s.Engine {
		s.ModelNamed = false // it was named for the other engine
	}
	err = b.Engines.Assign(&s, preset)
	return s, err
}

func (b *Bridge) reset(tx *store.Tx, chosen catalog.Session) {
	s, exists := catalog.Load(tx, chosen.ID)
	if !exists {
		tx.Fail(catalog.ErrDeleted())
		return
	}
	moved := s.Engine != chosen.Engine || s.Model != chosen.Model
	s.Preset, s.Engine, s.Model, s.ModelNamed = chosen.Preset, chosen.Engine, chosen.Model, chosen.ModelNamed
	catalog.Save(tx, s)
	b.Managed.Reset(tx, s.ID)
	if p := inbox.OwnPause(tx, s.ID); moved && p != nil && p.Limit { // the limit was another model's
		b.inboxes.Resume(tx, s.ID)
	}
}
