package bridge

import (
	"cmp"
	"context"
	"slices"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/store"
)

// Pause stops a session's turn and holds its inbox, and returns once the turn has stopped. An attached session's
// turn goes on, since only its program can stop it.
func (b *Bridge) Pause(ctx context.Context, ref string) (api.Session, error) {
	s, err := b.Find(ref)
	if err == nil && s.State == api.SessionArchived {
		err = api.Errorf(api.Conflict, "the session %q is archived, and so takes no turn; see `dshnode session unarchive`", s.Title)
	}
	if err != nil {
		return api.Session{}, err
	}
	return only(b.pauseEach(ctx, []api.Session{s}))
}

// PauseAll is Pause for every session that is not archived.
func (b *Bridge) PauseAll(ctx context.Context) ([]api.Session, error) {
	all, err := b.List(false)
	if err != nil {
		return nil, err
	}
	return b.pauseEach(ctx, all)
}

func (b *Bridge) pauseEach(ctx context.Context, list []api.Session) ([]api.Session, error) {
	if err := b.changeEach(idsOf(list), b.pause); err != nil {
		return nil, err
	}
	for _, s := range list {
		if s.Kind == api.Attached {
			continue
		}
		if err := b.await(ctx, s.ID, func(tx *store.Tx) bool { d := inbox.Running(tx, s.ID); return d == nil || d.Halt == nil }); err != nil {
			return nil, err
		}
	}
	return b.describeAgain(list)
}

// pause takes the place of a limit's pause, so that no timer ends it.
func (b *Bridge) pause(tx *store.Tx, id string) {
	if was := inbox.OwnPause(tx, id); was != nil && !was.Limit || !catalog.Exists(tx, id) {
		return
	}
	p := api.Pause{Since: time.Now().UTC(), Reason: "a person paused it"}
	switch s, _ := catalog.Load(tx, id); {
	case s.Attached():
		p.Reason = "a person paused it, which holds its mail; only its program can stop a turn"
	case catalog.ActivityOf(tx, id).Running != 0:
		b.Managed.Halt(tx, id, inbox.Halt{Why: "a person paused the session during the turn", By: api.StoppedByPerson, Pause: true})
	default:
		b.Managed.AbandonResume(id)
	}
	b.inboxes.Pause(tx, id, p)
}

// Resume ends a session's pause. It does nothing to a session that has none, and refuses one whose tokens are spent.
func (b *Bridge) Resume(ref string) (api.Session, error) {
	s, err := b.Find(ref)
	if err == nil && s.Paused != nil && s.Paused.Tokens {
		err = api.Errorf(api.Conflict, "the session %q stays paused; %s; `dshnode session resume --max-tokens N` on its node lets it go on",
			s.Title, s.Paused.Reason)
	}
	if err != nil {
		return api.Session{}, err
	}
	return only(b.resumeEach([]api.Session{s}))
}

// ResumeAll resumes every paused session that is not archived, and returns those. One whose tokens are spent stays paused.
func (b *Bridge) ResumeAll() ([]api.Session, error) {
	all, err := b.List(false)
	if err != nil {
		return nil, err
	}
	return b.resumeEach(slices.DeleteFunc(all, func(s api.Session) bool { return s.Paused == nil }))
}

func (b *Bridge) resumeEach(list []api.Session) ([]api.Session, error) {
	if err := b.changeEach(idsOf(list), b.inboxes.Resume); err != nil {
		return nil, err
	}
	return b.describeAgain(list)
}

// limited pauses a session whose engine has met a usage limit, unless a person has paused it.
func (b *Bridge) limited(tx *store.Tx, id string, p api.Pause) {
	s, _ := catalog.Load(tx, id)
	if was := inbox.OwnPause(tx, id); s.Archived || was != nil && !was.Limit {
		return
	}
	b.inboxes.Pause(tx, id, p)
	if b.cfg.Paused != nil {
		b.cfg.Paused(tx, b.describe(tx, s))
	}
}

// changeEach changes the sessions in as few updates as they fit into.
func (b *Bridge) changeEach(left []string, change func(tx *store.Tx, id string)) error {
	return b.writer.UntilDone(func(tx *store.Tx) bool {
		for ; len(left) > 0 && !tx.Full(); left = left[1:] { // a failed update ends the whole call
			change(tx, left[0])
		}
		return len(left) == 0
	})
}

// describeAgain leaves out those that have been deleted since.
func (b *Bridge) describeAgain(list []api.Session) ([]api.Session, error) {
	return store.Read(b.cfg.Store, func(tx *store.Tx) ([]api.Session, error) {
		now := []api.Session{}
		for _, was := range list {
			if s, ok := catalog.Load(tx, was.ID); ok {
				now = append(now, b.describe(tx, s))
			}
		}
		return now, nil
	})
}

func only(list []api.Session, err error) (api.Session, error) {
	if err != nil || len(list) == 0 {
		return api.Session{}, cmp.Or(err, catalog.ErrDeleted())
	}
	return list[0], nil
}

func idsOf(list []api.Session) (ids []string) {
	for _, s := range list {
		ids = append(ids, s.ID)
	}
	return ids
}
