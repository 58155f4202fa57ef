package bridge

import (
	"cmp"
	"slices"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/bridge/trust"
	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
)

// List returns the sessions, oldest first. archived includes the archived ones.
func (b *Bridge) List(archived bool) ([]api.Session, error) {
	return store.Read(b.cfg.Store, func(tx *store.Tx) ([]api.Session, error) {
		all := catalog.All(tx)
		slices.SortStableFunc(all, func(x, y catalog.Session) int { return x.Created.Compare(y.Created) })
		list, checkouts := []api.Session{}, catalog.Checkouts{}
		for _, s := range all {
			if archived || !s.Archived {
				list = append(list, b.describeAmong(tx, s, checkouts))
			}
		}
		return list, nil
	})
}

// Find returns the session with this id or title.
func (b *Bridge) Find(ref string) (api.Session, error) {
	return b.lookup(ref, api.LookupAuto, catalog.PreferActive)
}

// TellApart describes the sessions in the error for a title that several have. Only a person who manages the node may see that.
func TellApart(err error) error { return catalog.TellApart(err) }

func (b *Bridge) lookup(ref string, mode api.Lookup, prefer catalog.Preference) (api.Session, error) {
	return store.Read(b.cfg.Store, func(tx *store.Tx) (api.Session, error) {
		s, err := catalog.Lookup(tx, ref, mode, prefer)
		if err != nil {
			return api.Session{}, err
		}
		return b.describe(tx, s), nil
	})
}

// Session returns the session with this id, without its count of retryable messages.
func (b *Bridge) Session(tx *store.Tx, id string) (api.Session, bool) {
	s, ok := catalog.Load(tx, id)
	if !ok {
		return api.Session{}, false
	}
	return b.outline(tx, s), true
}

// Rename gives a session another title. Its aliases in rooms stay as they are.
func (b *Bridge) Rename(ref, title string) (api.Session, error) {
	title, err := naming.Clean("session title", title)
	if err != nil {
		return api.Session{}, err
	}
	return store.Write(b.cfg.Store, func(tx *store.Tx) (api.Session, error) {
		s, err := catalog.Find(tx, ref)
		if err != nil {
			return api.Session{}, err
		}
		catalog.Retitle(tx, &s, title)
		b.Attached.Renamed(tx, s.ID)
		return b.describe(tx, s), nil
	})
}

// SetPreset gives a session another preset, and so perhaps another engine. That is possible until
// its inbox accepts a first message.
func (b *Bridge) SetPreset(ref, preset string) (api.Session, error) {
	chosen, err := store.Read(b.cfg.Store, func(tx *store.Tx) (catalog.Session, error) { return catalog.Find(tx, ref) })
	if chosen.Attached() {
		err = api.Errorf(api.Conflict, "the session %q lives in %s, so it has no preset here; change it there", chosen.Title, chosen.Program)
	}
	if err == nil {
		err = b.Engines.Assign(&chosen, preset) // it reads files, which an update must not wait for
	}
	if err != nil {
		return api.Session{}, err
	}
	return store.Write(b.cfg.Store, func(tx *store.Tx) (api.Session, error) {
		switch s, exists := catalog.Load(tx, chosen.ID); {
		case !exists:
			return api.Session{}, catalog.ErrDeleted()
		case !catalog.ActivityOf(tx, s.ID).Accepted:
			s.Preset, s.Engine, s.Model = chosen.Preset, chosen.Engine, chosen.Model
			catalog.Save(tx, s)
			return b.describe(tx, s), nil
		case s.Preset == chosen.Preset:
			return b.describe(tx, s), nil
		}
		return api.Session{}, api.Errorf(api.Conflict,
			"the session %q has had its first message, so its preset is fixed; make another with `dshnode session new --preset`, "+
				"or start afresh with `dshnode session reset --preset`", chosen.Title)
	})
}

// Authenticate returns the session that a DSHNODE_TOKEN belongs to.
func (b *Bridge) Authenticate(token string) (api.Caller, error) {
	return store.Read(b.cfg.Store, func(tx *store.Tx) (api.Caller, error) {
		id, ok := catalog.WithToken(tx, token)
		if !ok {
			return api.Caller{}, api.Errorf(api.Forbidden,
				"DSHNODE_TOKEN is not the token of a session on this node; check that DSHNODE_HOME is the session's")
		}
		who := api.Caller{Session: id}
		_, err := catalog.Author(tx, b.cfg.Self, who)
		return who, err
	})
}

// Confinement returns what the tools of the session with this id are confined to, by its running
// turn or else its last one; an attached session, by its mail since its person last took it back.
func (b *Bridge) Confinement(session string) (api.Confinement, error) {
	return store.Read(b.cfg.Store, func(tx *store.Tx) (api.Confinement, error) {
		s, err := catalog.Lookup(tx, session, api.LookupID, catalog.PreferActive)
		if err != nil {
			return api.Confinement{}, err
		}
		return trust.Confine(b.runnerOf(s).Confiners(tx, s.ID)), nil
	})
}

func (b *Bridge) describe(tx *store.Tx, s catalog.Session) api.Session {
	return b.describeAmong(tx, s, catalog.Checkouts{})
}

// describeAmong is describe for one of many sessions, which have checkouts in common.
func (b *Bridge) describeAmong(tx *store.Tx, s catalog.Session, checkouts catalog.Checkouts) api.Session {
	view := b.outline(tx, s)
	view.Retryable, view.SharesWith = len(b.inboxes.Retryable(tx, s.ID)), checkouts.SharedWith(tx, s)
	return view
}

// outline is all of a session's description that takes a fixed time to read.
func (b *Bridge) outline(tx *store.Tx, s catalog.Session) api.Session {
	a := catalog.ActivityOf(tx, s.ID)
	view := api.Session{
		ID: s.ID, Title: s.Title, Kind: api.Managed, Workspace: s.Workspace, Engine: s.Engine, Model: s.Model,
		Branch: s.Worktree.Branch, Began: s.Worktree.Began, StartedBy: s.Lead,
		Preset: s.Preset, Parent: s.Parent, Usage: a.Used(),
		LastActive: cmp.Or(a.LastActive, s.Created), Inbox: inbox.Of(s.ID).Len(tx), Paused: inbox.PauseOf(tx, s.ID),
	}
	if payer := catalog.Payer(tx, s); payer.MaxTokens > 0 {
		view.MaxTokens, view.Spent = payer.MaxTokens, catalog.Spent(tx, payer.ID)
		view.Uncounted = a.Uncounted || s.Attached() || s.Engine == api.ExecEngine
	}
	if a.Retry != 0 {
		view.Retry = inbox.MustLoad(tx, a.Retry).Wake.MessageID
	}
	if s.Attached() {
		view.Kind, view.Program = api.Attached, s.Program
	}
	switch {
	case s.Archived:
		view.State, view.Finishing = api.SessionArchived, a.Running != 0
	case view.Paused != nil && !s.Closed:
		view.State, view.Finishing = api.SessionPaused, b.runnerOf(s).State(tx, s) == api.SessionRunning
	default:
		view.State = b.runnerOf(s).State(tx, s)
	}
	return view
}
