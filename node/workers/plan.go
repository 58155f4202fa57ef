package workers

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"dshnode/bridge/catalog"
	"dshnode/bridge/trust"
	"dshnode/bridge/worktree"
	"dshnode/node/api"
	"dshnode/node/changes"
	"dshnode/node/git"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

// Plan is a request with ids in the place of its names, so that what is done is what the person was shown.
type Plan struct {
	Worker   catalog.Session `json:"worker"` // a draft, with no worktree yet
	Room     api.RoomRef     `json:"room"`
	Shared   bool            `json:"shared,omitempty"` // the person was told that the room is
	Task     string          `json:"task,omitempty"`
	Cause    string          `json:"cause,omitempty"`    // the room's message that the lead was working on
	Threads  api.Threads     `json:"threads,omitempty"`  // those of the guest for whom it was working
	Approval string          `json:"approval,omitempty"` // while it is asked
}

func (p Plan) key() store.Key { return keyOf(p.Worker.Lead, p.Worker.Request) }

func keyOf(lead, request string) store.Key { return store.Key("").Str(lead).Str(request) }

// preset names the default one by its engine, which is a preset too.
func (p Plan) preset() string { return cmp.Or(p.Worker.Preset, p.Worker.Engine) }

func taskKey(worker string) string { return "worker/" + worker }

func (p Plan) taskID(worker string) string {
	if p.Task == "" {
		return ""
	}
	return api.PostID(p.Room.ID, p.Worker.Lead, taskKey(worker))
}

// Check refuses what is wrong whatever the node holds.
func Check(n api.NewWorker) error {
	if usertext.Trim(n.Room) == "" {
		return api.Errorf(api.Invalid, "a worker needs a room; name one that you are in")
	}
	_, title := naming.Clean("session title", n.Title)
	_, room := naming.Clean("room's name", n.Room)
	var preset, task error
	if n.Preset != "" {
		_, preset = naming.Clean("preset's name", n.Preset)
	}
	if n.Task != "" {
		task = api.CheckText(n.Task)
	}
	return cmp.Or(title, room, preset, task)
}

// MayLead refuses a caller that can have no workers. It tells of nothing but the caller.
func (ws *Workers) MayLead(who api.Caller) error {
	if !who.IsAgent() {
		return api.Errorf(api.Forbidden, "only an agent starts a worker; make a session with `dshnode session new --worktree`")
	}
	return ws.cfg.Store.View(func(tx *store.Tx) error { _, err := leadOf(tx, who.Session); return err })
}

func leadOf(tx *store.Tx, id string) (catalog.Session, error) {
	lead, ok := catalog.Load(tx, id)
	switch {
	case !ok || lead.Archived:
		return lead, api.Errorf(api.Forbidden, "the lead is archived or deleted, so it can start no worker")
	case lead.Lead != "":
		return lead, api.Errorf(api.Forbidden, "a worker may not start workers; do the work yourself, or ask your lead")
	}
	return lead, nil
}

// Plan works out what a lead asks for, and changes nothing. detail is what the person must be shown.
func (ws *Workers) Plan(ctx context.Context, leadID string, n api.NewWorker) (p Plan, detail string, err error) {
	if err := Check(n); err != nil {
		return p, "", err
	}
	lead, err := store.Read(ws.cfg.Store, func(tx *store.Tx) (catalog.Session, error) { return leadOf(tx, leadID) })
	if err != nil {
		return p, "", err
	}
	if p.Worker, err = ws.cfg.Bridge.DraftWorker(lead, n.Title, n.Preset); err != nil {
		return p, "", err
	}
	from, err := ws.source(ctx, lead)
	if err != nil {
		return p, "", err
	}
	err = ws.cfg.Store.View(func(tx *store.Tx) error {
		venue, err := ws.cfg.Rooms.Venue(tx, lead.ID, n.Room)
		if err != nil {
			return err
		}
		p.Room, p.Shared, p.Task = venue.RoomRef, venue.Shared, n.Task
		p.Worker.Request = api.SessionID.Derive(usertext.Fold(p.Worker.Title), p.preset(), p.Worker.Engine, p.Room.ID, fmt.Sprint(p.Shared), p.Task)
		p.Worker.Inherited.Origins = ws.cfg.Bridge.Confiners(tx, lead)
		p.Threads = trust.Confine(p.Worker.Inherited.Origins).Threads
		if w, ok := ws.cfg.Bridge.Current(tx, lead.ID); ok && w.Room != nil && w.Room.ID == p.Room.ID {
			p.Cause = w.MessageID
		}
		detail = p.describe(from.Dir, venue.Owner)
		if _, repeat := p.started(tx); repeat {
			return nil
		}
		return ws.possible(tx, p)
	})
	return p, detail, err
}

// describe keeps the node's words on the first line, so that the task can't pass for them.
func (p Plan) describe(checkout string, owner api.NodeRef) string {
	detail := fmt.Sprintf("It would start the worker %q with the preset %q on the engine %q, in a new worktree of %q; "+
		"the worker would join the room %q (%s, owned by %q), whose members could all wake it",
		p.Worker.Title, p.preset(), p.Worker.Engine, checkout, p.Room.Name, p.Room.ID, owner.Name)
	if p.Shared {
		detail += "; that room is shared with a node that lacks your grant wake, and others may join it later"
	}
	if p.Task == "" {
		return detail + "; it gets no task yet"
	}
	return detail + "; its task follows\n" + p.Task
}

// started returns the worker that this request, or one just like it, has made.
func (p Plan) started(tx *store.Tx) (catalog.Session, bool) {
	for _, s := range catalog.Workers(tx, p.Worker.Lead) {
		if s.ID == p.Worker.ID || s.Request == p.Worker.Request && !s.Archived {
			return s, true
		}
	}
	return catalog.Session{}, false
}

// possible says why a plan can't be carried out now. It does not count the plan's own worker.
func (ws *Workers) possible(tx *store.Tx, p Plan) error {
	lead, err := leadOf(tx, p.Worker.Lead)
	if err != nil {
		return err
	}
	kept := slices.DeleteFunc(catalog.Workers(tx, lead.ID), func(s catalog.Session) bool { return s.ID == p.Worker.ID })
	others := slices.DeleteFunc(slices.Clone(kept), func(s catalog.Session) bool { return s.Archived })
	venue, err := ws.cfg.Rooms.Venue(tx, lead.ID, p.Room.ID)
	switch {
	case err != nil:
		return err
	case venue.Shared && !p.Shared:
		return api.Errorf(api.Conflict, "the room %q has become shared since the lead asked, so it must ask again", venue.Name)
	case slices.ContainsFunc(others, func(s catalog.Session) bool { return usertext.Fold(s.Title) == usertext.Fold(p.Worker.Title) }):
		return api.Errorf(api.Conflict, "the lead already has a worker %q; offer that one a task, or choose another title", p.Worker.Title)
	case !lead.Exhausted.IsZero():
		return api.Errorf(api.Limit, "the lead's team has spent its limit of %d tokens, which only its person can raise, "+
			"with `dshnode session resume --max-tokens N`", lead.MaxTokens)
	case len(kept) >= api.MaxKeptWorkers:
		return api.Errorf(api.Limit, "a lead can have %d workers in all, since archived ones keep their worktrees; "+
			"its person must delete some first, with `dshnode session delete`", api.MaxKeptWorkers)
	}
	return catalog.CheckTeamSize(others)
}

// source returns the checkout at whose HEAD a lead's workers begin. The lead can rewrite its .git, so that counts only
// as far as it would for sending its changes.
func (ws *Workers) source(ctx context.Context, lead catalog.Session) (worktree.Tree, error) {
	if lead.Worktree.Dir != "" {
		return lead.Worktree, nil
	}
	c, err := changes.Locate(ctx, changes.Options{Dir: lead.Workspace, Within: lead.Workspace, Home: ws.cfg.Home, Env: ws.cfg.Env})
	switch {
	case git.Refused(err):
		err = api.Errorf(api.Invalid, "the workspace %q is in no Git repository that git will open, and a worker needs a worktree of one; "+
			"see `git status` there", lead.Workspace)
	case api.CodeOf(err) == api.Forbidden:
		err = api.Errorf(api.Forbidden, "the workspace's .git leads to a repository that is not its own, so no worker gets a worktree of it; "+
			"ask this node's person for a session")
	}
	return worktree.Tree{Dir: c.Top, GitDir: c.GitDir, Common: c.Common}, err
}
