package room

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// Step offers a task, or takes one of its later steps, and returns the task.
func (rs *Rooms) Step(ctx context.Context, who api.Caller, ref string, t api.TaskRequest) (api.Task, error) {
	s := submission{Key: t.Key, Content: t.Content(), Action: cmp.Or(t.Action, api.Offer), Task: strings.TrimSpace(t.Task)}
	if t.To != "" {
		s.Mentions = []string{t.To}
	}
	m, err := rs.submit(ctx, who, ref, s, t.Uploads)
	if err != nil {
		return api.Task{}, err
	}
	if m.State == api.Withdrawn && m.Seq == 0 {
		return api.Task{}, errStepDiscarded(m.ID)
	}
	id := cmp.Or(s.Task, m.ID)
	if m.Task != nil { // s may have it in short
		id = m.Task.ID
	}
	task, err := rs.Task(ctx, who, ref, id, api.Follow{})
	if err != nil || m.Seq > task.Cursor {
		// The step stands, though the task can't be read just now. This much of it is known.
		task = api.Task{ID: id, State: api.TaskOffered, History: []api.TaskEvent{}, Stale: true}
		if m.Task != nil && m.Task.State != "" {
			task.State, task.Assignee = m.Task.State, m.Task.Assignee
		}
	}
	if task.Queued = m.State == api.Queued; task.Queued {
		task.Detail, task.QueuedStep = m.Detail, m.ID
	}
	return task, nil
}

// OwesReport reports whether a task is open and a session's, with no step queued that would end that. A link may
// no longer know the task.
func (rs *Rooms) OwesReport(tx *store.Tx, roomID, task, session string) (owes, known bool) {
	r, ok := rs.open(tx, roomID)
	if !ok {
		return false, false
	}
	offer, last, ok := r.timeline().TaskSteps(task)
	if !ok {
		return false, false
	}
	reported := slices.ContainsFunc(r.outbox().unsentSteps(api.Caller{Session: session})[task], func(m api.Message) bool {
		return m.State == api.Queued && m.Task.Action != api.Accept && m.Task.Action != api.Report
	})
	return timeline.TaskState(offer, last).Open() && last.Task.Assignee.ID == session && !reported, true
}

// Tasks returns a page of a room's tasks. A link asks the owner, and falls back on its cache.
func (rs *Rooms) Tasks(ctx context.Context, who api.Caller, ref string, only api.TaskFilter, before uint64) (api.TaskPage, error) {
	rec, err := rs.locate(who, ref)
	if err != nil {
		return api.TaskPage{}, err
	}
	return rs.askTasks(ctx, who, rec, timeline.TasksRequest{Before: before, Only: only})
}

// Task returns one task. With f.Wait it first waits for the room to move past f.Since.
func (rs *Rooms) Task(ctx context.Context, who api.Caller, ref, id string, f api.Follow) (api.Task, error) {
	rec, err := rs.locate(who, ref)
	if err != nil {
		return api.Task{}, err
	}
	if id, err = rs.TaskID(ctx, who, rec.ID, strings.TrimSpace(id)); err != nil {
		return api.Task{}, err
	}
	if !api.MessageID.Valid(id) {
		return api.Task{}, timeline.NoSuchTask(id)
	}
	if f.Wait > 0 {
		rs.awaitRoom(ctx, rec.ID, f.Wait, func(r room) bool {
			return r.timeline().Head().Seq > f.Since || r.outbox().refused(id) || r.outbox().discarded(id)
		})
	}
	var unsentTask api.Task
	if err := rs.view(rec.ID, func(r room) (err error) {
		if r.outbox().isFor(who, id) {
			unsentTask, err = r.outbox().unsentTask(id)
		}
		return err
	}); err != nil || unsentTask.Queued {
		return unsentTask, err
	}
	page, err := rs.askTasks(ctx, who, rec, timeline.TasksRequest{ID: id})
	if rs.missedAsDiscarded(rec.ID, id, err) {
		return api.Task{}, errStepDiscarded(id)
	}
	if err != nil {
		return api.Task{}, err
	}
	if len(page.Tasks) != 1 {
		return api.Task{}, timeline.NoSuchTask(id)
	}
	return page.Tasks[0], nil
}

func (rs *Rooms) askTasks(ctx context.Context, who api.Caller, rec record, req timeline.TasksRequest) (api.TaskPage, error) {
	req.Threads = who.Threads
	// The outbox is read before the owner is asked, so that an offer which leaves it meanwhile is not missed.
	var queued []api.Task
	if req.ID == "" && req.Before == 0 && req.Only != api.EndedTasks {
		if err := rs.view(rec.ID, func(r room) error { queued = r.outbox().queuedOffers(who); return nil }); err != nil {
			return api.TaskPage{}, err
		}
	}
	page, err := tasksQuery.ask(ctx, rs, rec, req)
	if api.CodeOf(err) == api.NotFound {
		return page, err
	} else if err != nil {
		cached, missing := tasksQuery.here(rs, rec, req)
		if missing != nil {
			return page, err
		}
		page, page.Stale, page.Cause = cached, true, rs.whyStale(rec, err)
	}
	queued = slices.DeleteFunc(queued, func(q api.Task) bool {
		return slices.ContainsFunc(page.Tasks, func(t api.Task) bool { return t.ID == q.ID })
	})
	if req.Only != "" {
		page.Total += len(queued)
	}
	page.Tasks = append(append([]api.Task{}, queued...), page.Tasks...)
	return page, rs.view(rec.ID, func(r room) error {
		unsent := r.outbox().unsentSteps(who)
		for i := range page.Tasks {
			t := &page.Tasks[i]
			t.Stale, t.Cause, t.Unsent = page.Stale, page.Cause, unsent[t.ID]
			r.outbox().overlayTask(t)
		}
		return nil
	})
}
