package workers

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"dshnode/bridge/catalog"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/work"
)

// Make carries out a plan that has the person's consent. Doing so again changes nothing.
func (ws *Workers) Make(ctx context.Context, p Plan) error {
	leave, err := ws.making.enter(ctx, p.Worker.Lead)
	if err != nil {
		return err
	}
	defer leave()
	return ws.create(ctx, p)
}

// makeAllowed is Make for a plan that the person has allowed, unless that has been dealt with. Its worker may have been
// deleted since, and only the plan's row then tells that the consent is used up.
func (ws *Workers) makeAllowed(ctx context.Context, p Plan) error {
	leave, err := ws.making.enter(ctx, p.Worker.Lead)
	if err != nil {
		return err
	}
	defer leave()
	due, err := store.Read(ws.cfg.Store, func(tx *store.Tx) (bool, error) { return tx.Has(allowed + p.key()), nil })
	if err != nil || !due {
		return err
	}
	return ws.create(ctx, p)
}

// create needs the lead's place in making.
func (ws *Workers) create(ctx context.Context, p Plan) error {
	var (
		lead    catalog.Session
		started bool
	)
	err := ws.cfg.Store.View(func(tx *store.Tx) error {
		if _, started = p.started(tx); started {
			return nil
		}
		lead, _ = catalog.Load(tx, p.Worker.Lead)
		if len(p.Worker.Inherited.Origins) == 0 { // it may have become confined while it waited
			for _, o := range ws.cfg.Bridge.Confiners(tx, lead) {
				o.Threads, o.Guest = "", api.NodeRef{} // the task is older than any guest's words, and lies in no thread
				p.Worker.Inherited.Origins = append(p.Worker.Inherited.Origins, o)
			}
		}
		return ws.possible(tx, p)
	})
	if err != nil || started {
		return err
	}
	from, err := ws.source(ctx, lead)
	if err != nil {
		return err
	}
	p.Worker.Inherited.Task = p.taskID(p.Worker.ID)
	return ws.cfg.Bridge.CreateWorker(ctx, p.Worker, from, func(tx *store.Tx) error {
		if err := ws.possible(tx, p); err != nil {
			return err
		}
		if err := ws.cfg.Rooms.Enlist(tx, lead.ID, p.Room.ID, p.Worker.ID); err != nil {
			return err
		}
		tx.Delete(allowed + p.key())
		ws.cfg.Bridge.Note(tx, lead.ID, fmt.Sprintf("started the worker %q", p.Worker.Title))
		if alias, _ := ws.cfg.Rooms.Place(tx, p.Room.ID, p.Worker.ID); alias != "" {
			return ws.offer(tx, p)
		}
		tx.Put(joining+p.key(), p)
		tx.OnCommit(ws.due.Raise)
		return nil
	})
}

// offer gives a worker its task. As with any offer, the lead has then spoken in the room.
func (ws *Workers) offer(tx *store.Tx, p Plan) error {
	if p.Task == "" {
		return nil
	}
	lead := p.Worker.Lead
	task := api.TaskRequest{To: p.Worker.ID, Text: p.Task, Key: taskKey(p.Worker.ID)}
	err := ws.cfg.Rooms.Offer(tx, api.Caller{Session: lead, Threads: p.Threads}, p.Room.ID, p.Cause, task)
	if w, working := ws.cfg.Bridge.Current(tx, lead); err == nil && working && w.MessageID == p.Cause {
		ws.cfg.Bridge.Spoke(tx, lead, p.Room.ID)
	}
	return err
}

// show returns the worker of a plan that has been carried out, once an owner that is in reach has taken it in.
func (ws *Workers) show(ctx context.Context, p Plan) (api.Worker, error) {
	id, err := store.Read(ws.cfg.Store, func(tx *store.Tx) (string, error) {
		s, ok := p.started(tx)
		if !ok {
			return "", cmp.Or(ws.possible(tx, p), api.Errorf(api.Conflict,
				"the worker was allowed, but could not be started or is already archived or deleted; see the lead's `dshnode session log`"))
		}
		return s.ID, nil
	})
	if err != nil {
		return api.Worker{}, err
	}
	ws.cfg.Rooms.AwaitPlace(ctx, p.Room.ID, id)
	if _, err := ws.follow(p.key()); err != nil {
		return api.Worker{}, err
	}
	return store.Read(ws.cfg.Store, func(tx *store.Tx) (api.Worker, error) {
		w := api.Worker{Room: p.Room, Task: p.taskID(id), Repeat: id != p.Worker.ID}
		w.Session, _ = ws.cfg.Bridge.Session(tx, id)
		w.Alias, w.Queued = ws.cfg.Rooms.Place(tx, p.Room.ID, id)
		return w, nil
	})
}

// Run carries out the allowed plans, and follows the workers that are joining, until ctx ends.
func (ws *Workers) Run(ctx context.Context) {
	changes := ws.cfg.Store.Watch(api.Change{Topic: api.TopicRoom}, api.Change{Topic: api.TopicSession})
	defer changes.Close()
	work.Follow(ctx, ws.cfg.Log, "start an allowed worker", ws.due, changes, func() (bool, error) { return ws.round(ctx) })
}

// round does all that can be done now, and reports whether any worker still waits for a room's owner.
func (ws *Workers) round(ctx context.Context) (waiting bool, _ error) {
	due, err := ws.plans(allowed)
	if err != nil {
		return false, err
	}
	for _, p := range due {
		if err := ws.settle(ctx, p); err != nil {
			return false, err
		}
	}
	keys, err := store.Read(ws.cfg.Store, func(tx *store.Tx) ([]store.Key, error) {
		return slices.Collect(store.Keys(tx, store.Range{Prefix: joining})), nil
	})
	for _, key := range keys {
		still, failed := ws.follow(key)
		waiting, err = waiting || still, cmp.Or(err, failed)
	}
	return waiting, err
}

// settle carries out an allowed plan. Its caller may have gone, so the lead's transcript tells of a failure.
func (ws *Workers) settle(ctx context.Context, p Plan) error {
	failure := ws.makeAllowed(ctx, p)
	if code := api.CodeOf(failure); ctx.Err() != nil || code == api.DiskFull || code == api.Busy || code == api.Stopping {
		return cmp.Or(ctx.Err(), failure)
	}
	return ws.cfg.Store.Update(func(tx *store.Tx) error {
		tx.Delete(allowed + p.key())
		if failure != nil {
			ws.cfg.Bridge.Note(tx, p.Worker.Lead, fmt.Sprintf("the worker %q could not be started: %v", p.Worker.Title, failure))
		}
		return nil
	})
}

// follow offers a joining worker its task once it is in the room, and archives one that can no longer get there.
func (ws *Workers) follow(key store.Key) (waiting bool, err error) {
	var (
		p            Plan
		found, stray bool
	)
	err = ws.cfg.Store.View(func(tx *store.Tx) error {
		if p, found = store.Get[Plan](tx, joining+key); found {
			s, exists := catalog.Load(tx, p.Worker.ID)
			alias, coming := ws.cfg.Rooms.Place(tx, p.Room.ID, p.Worker.ID)
			live := exists && !s.Archived
			waiting, stray = live && coming, live && !coming && alias == ""
		}
		return nil
	})
	if err == nil && stray {
		_, err = ws.cfg.Bridge.SetArchived(p.Worker.ID, true)
	}
	if err != nil || !found || waiting {
		return waiting, err
	}
	return false, ws.cfg.Store.Update(func(tx *store.Tx) error {
		now, _ := store.Get[Plan](tx, joining+key)
		if now.Worker.ID != p.Worker.ID {
			return nil
		}
		tx.Delete(joining + key)
		switch s, exists := catalog.Load(tx, p.Worker.ID); {
		case stray:
			return ws.giveUp(tx, now, "could not join its room, and is archived", nil)
		case !exists:
			return ws.giveUp(tx, now, "was deleted before it got a task", nil)
		case s.Archived:
			return ws.giveUp(tx, now, "was archived before it got a task", nil)
		}
		if err := ws.offer(tx, now); err != nil {
			return ws.giveUp(tx, now, "could not be offered its task", err)
		}
		return nil
	})
}

// giveUp tells a lead what has become of a worker that was joining. One that waits for the task's ending is woken, since
// the room knows of no such task. The cause may have a peer's words, so only the transcript gets it.
func (ws *Workers) giveUp(tx *store.Tx, p Plan, fate string, cause error) error {
	note := fmt.Sprintf("the worker %q %s", p.Worker.Title, fate)
	if cause != nil {
		note += ": " + cause.Error()
	}
	ws.cfg.Bridge.Note(tx, p.Worker.Lead, note)
	if p.Task == "" {
		return nil
	}
	return ws.cfg.Bridge.Direct.Dropped(tx, p.Worker.Lead, p.taskID(p.Worker.ID), p.Worker, "the worker "+fate, p.Threads != "")
}
