// Package deletion removes sessions for good.
//
// One commit takes a session out of the catalog, and nothing finds it afterwards. Up to that commit a deletion can be
// refused, and has at most interrupted a turn. From then on it only goes forward, after a restart too: first through the
// store in batches, and then through the session's folders. It loses no uncommitted work, and deletes no branch.
package deletion

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"dshnode/bridge/attached"
	"dshnode/bridge/catalog"
	"dshnode/bridge/copies"
	"dshnode/bridge/direct"
	"dshnode/bridge/inbox"
	"dshnode/bridge/managed"
	"dshnode/bridge/rule"
	"dshnode/bridge/transcript"
	"dshnode/bridge/worktree"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/folder"
	"dshnode/node/store"
	"dshnode/node/usertext"
	"dshnode/node/work"
)

// Config is every part that keeps something of a session.
type Config struct {
	Store     *store.Store
	Approvals *approval.Book
	Inboxes   *inbox.Inboxes
	Direct    *direct.Sends
	Managed   *managed.Sessions
	Attached  *attached.Sessions
	Engines   *managed.Engines
	Rules     *rule.Book
	Copies    *copies.Store
	Scrubber  *transcript.Scrubber
	Worktrees *worktree.Maker
	Rooms     Rooms
	// Elsewhere deletes what is kept outside the bridge and the rooms, and reports whether it has finished. It may be nil.
	Elsewhere func(tx *store.Tx, session string) bool
	Log       zerolog.Logger
}

// Rooms is what the node's rooms are told.
type Rooms interface {
	// Deleted is told once of a deleted session, after the last receipt of its deliveries.
	Deleted(tx *store.Tx, session string)
}

// Deleter deletes a node's sessions.
type Deleter struct {
	cfg     Config
	due     work.Signal           // an erasing is unfinished
	failure atomic.Pointer[error] // of the last attempt at one
	erasing sync.Mutex            // lets one run at a time
}

// New returns a deleter. Run it to finish what a failure or a stop has left.
func New(cfg Config) *Deleter { return &Deleter{cfg: cfg, due: work.NewSignal()} }

// Delete removes the session with this id or title, and returns once its rows and its folders are gone.
func (d *Deleter) Delete(ctx context.Context, ref string) (api.DeletedSession, error) {
	s, err := store.Read(d.cfg.Store, func(tx *store.Tx) (catalog.Session, error) { return find(tx, ref) })
	if err != nil {
		return api.DeletedSession{}, err
	}
	if s.Attached() {
		err = d.commit(s.ID)
	} else {
		err = d.stopAndCommit(ctx, s)
	}
	if err != nil {
		return api.DeletedSession{}, err
	}
	kept, err := d.erase(ctx, s.ID)
	if err != nil {
		d.due.Raise()
		return api.DeletedSession{}, api.Errorf(api.Internal,
			"the session %q is deleted, but not all of it is erased yet: %v; the node keeps trying, see `dshnode status`", s.Title, err)
	}
	return api.DeletedSession{ID: s.ID, Title: s.Title, Branch: s.Worktree.Branch, Warning: kept}, nil
}

// find prefers no session to another of its title, since a wrong choice can't be undone.
func find(tx *store.Tx, ref string) (catalog.Session, error) {
	s, err := catalog.Find(tx, ref)
	if err != nil || usertext.Fold(ref) == s.ID {
		return s, err
	}
	if all := catalog.WithTitle(tx, ref); len(all) > 1 {
		return catalog.MatchTitle(tx, all, ref, "see `dshnode session list --archived`")
	}
	return s, nil
}

// stopAndCommit looks at the worktree twice: so that a refusal changes nothing, and again once nothing of the session's can write there.
func (d *Deleter) stopAndCommit(ctx context.Context, s catalog.Session) error {
	if err := d.checkWorktree(ctx, s); err != nil {
		return err
	}
	halt := inbox.Halt{Why: "a person stopped the turn to delete the session", By: api.StoppedByPerson}
	return d.cfg.Managed.WhileStopped(ctx, s.ID, halt, func(interrupted bool) error {
		switch err := d.checkWorktree(ctx, s); {
		case err != nil && interrupted:
			return api.Errorf(api.CodeOf(err), "its turn was interrupted, but the session stays: %v", err)
		case err != nil:
			return err
		}
		return d.commit(s.ID)
	})
}

func (d *Deleter) commit(id string) error {
	return d.cfg.Store.Update(func(tx *store.Tx) error {
		switch s, exists := catalog.Load(tx, id); {
		case !exists:
			return catalog.ErrDeleted()
		case s.Attached() && !s.Closed:
			return api.Errorf(api.Conflict, "the session %q is open in %s, which would make it again; close it there first, or archive it", s.Title, s.Program)
		default:
			catalog.Delete(tx, s)
			return nil
		}
	})
}

func (d *Deleter) checkWorktree(ctx context.Context, s catalog.Session) error {
	if s.Worktree.Dir == "" {
		return nil
	}
	if err := d.checkVacant(s.ID, s.Worktree); err != nil {
		return err
	}
	return d.cfg.Worktrees.CheckClean(ctx, s.Worktree)
}

// checkVacant refuses a worktree in which any session but its own works, or would once it is unarchived.
func (d *Deleter) checkVacant(own string, t worktree.Tree) error {
	all, err := store.Read(d.cfg.Store, func(tx *store.Tx) ([]catalog.Session, error) { return catalog.All(tx), nil })
	for _, other := range all {
		if other.ID == own || other.Closed || other.Workspace == "" {
			continue
		}
		if _, inside := folder.Below(t.Dir, other.Workspace); inside {
			return api.Errorf(api.Conflict, "the session %q (%s) also works in the worktree %q; delete that one first", other.Title, other.ID, t.Dir)
		}
	}
	return err
}
