package workers

import (
	"context"
	"slices"

	"dshnode/bridge/catalog"
	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
)

// Stop asks to interrupt a worker's turn, to archive it, or both.
type Stop struct {
	Worker  string `json:"worker"`
	Cancel  bool   `json:"cancel,omitempty"`
	Message string `json:"message,omitempty"` // with Cancel: only the turn on this message
	Archive bool   `json:"archive,omitempty"`
}

func errNotOwn() error {
	return api.Errorf(api.Forbidden, "an agent may interrupt or archive only the workers that it has started; ask this node's person to do it")
}

// MayStop refuses a session that has no workers. It tells of nothing but that session.
func (ws *Workers) MayStop(lead string) error {
	return ws.cfg.Store.View(func(tx *store.Tx) error {
		if len(catalog.Workers(tx, lead)) == 0 {
			return errNotOwn()
		}
		return nil
	})
}

// Own finds one of a lead's workers. It looks at no other session, so their titles can't get in the way.
func (ws *Workers) Own(lead, ref string) (catalog.Session, error) {
	all, err := store.Read(ws.cfg.Store, func(tx *store.Tx) ([]catalog.Session, error) { return catalog.Workers(tx, lead), nil })
	if err != nil {
		return catalog.Session{}, err
	}
	active := slices.DeleteFunc(slices.Clone(all), func(s catalog.Session) bool { return s.Archived })
	for _, among := range [][]catalog.Session{active, all} {
		if s, err := naming.Match(among, ref, "worker", ""); api.CodeOf(err) != api.NotFound {
			return s, err
		}
	}
	return catalog.Session{}, errNotOwn()
}

// Stop acts on one of a lead's own workers. It archives first, so that no other turn starts in the place of the one that ends.
func (ws *Workers) Stop(ctx context.Context, lead string, how Stop) (api.Session, error) {
	worker, err := ws.Own(lead, how.Worker)
	if err == nil && how.Archive {
		err = ws.cfg.Store.Update(func(tx *store.Tx) error { dropTask(tx, worker); return nil })
	}
	if err == nil && how.Archive {
		_, err = ws.cfg.Bridge.SetArchived(worker.ID, true)
	}
	if err == nil && how.Cancel {
		if _, err = ws.cfg.Bridge.CancelForLead(ctx, worker.ID, how.Message); how.Archive && api.CodeOf(err) == api.Conflict {
			err = nil // it had no turn
		}
	}
	if err != nil {
		return api.Session{}, err
	}
	return ws.cfg.Bridge.Find(worker.ID)
}
