package room

import (
	"context"
	"io"
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/room/timeline"
)

// Search looks through a room's whole history. A link asks the owner and, for files, falls back on its cache.
func (rs *Rooms) Search(ctx context.Context, who api.Caller, ref string, s api.Search) (api.Page, error) {
	rec, err := rs.locate(who, ref)
	if err != nil {
		return api.Page{}, err
	}
	if _, err := timeline.SearchWords(s); err != nil {
		return api.Page{}, err
	}
	s.Threads = who.Threads
	if s.Cached {
		return rs.searchCached(rec, s)
	}
	page, err := searchQuery.ask(ctx, rs, rec, s)
	if s.Files && err != nil && !api.Final(err) {
		cause := rs.whyStale(rec, err)
		page, err = searchQuery.here(rs, rec, s)
		page.Stale, page.Cause = true, cause
	}
	page.Messages = allWithLists(page.Messages)
	return page, err
}

// Audit returns a page of who did what in a room. A link asks the owner.
func (rs *Rooms) Audit(ctx context.Context, who api.Caller, ref string, q api.AuditQuery) (api.AuditPage, error) {
	rec, err := rs.locate(who, ref)
	if err != nil {
		return api.AuditPage{}, err
	}
	return auditQuery.ask(ctx, rs, rec, q)
}

type logRequest struct {
	After uint64 `json:"after"`
}

func (rs *Rooms) logAfter(ctx context.Context, rec record, after uint64) (timeline.LogPage, error) {
	if err := ctx.Err(); err != nil {
		return timeline.LogPage{}, err
	}
	page, err := logQuery.ask(ctx, rs, rec, logRequest{After: after})
	if err == nil && len(page.Events) == 0 && page.Head > after {
		err = api.Errorf(api.Corrupt, "the owner did not send event %d", after+1)
	}
	return page, err
}

// Export streams a room's whole log as JSON Lines, and the owner's seal last. If it fails part of
// the way, what it wrote has no seal and won't verify.
func (rs *Rooms) Export(ctx context.Context, who api.Caller, ref string, w io.Writer) error {
	rec, err := rs.locate(who, ref)
	if err != nil {
		return err
	}
	return timeline.Export(w, rec.Owner.ID, func(after uint64) (timeline.LogPage, error) { return rs.logAfter(ctx, rec, after) })
}

// Events returns a page of everything that has happened in a room. A link asks the owner.
func (rs *Rooms) Events(ctx context.Context, who api.Caller, ref string, after uint64) (api.Events, error) {
	rec, err := rs.locate(who, ref)
	if err != nil {
		return api.Events{}, err
	}
	page, err := rs.logAfter(ctx, rec, after)
	if err != nil {
		return api.Events{}, err
	}
	list, err := page.Happenings()
	if err != nil {
		return api.Events{}, err
	}
	return api.Events{Events: list, Cursor: after + uint64(len(list)), Head: page.Head}, nil
}

// FollowEvents is Events for a reader that follows along. It waits up to wait for an event, and says as much of
// each delivery as a page of messages does. That comes from this node's view, so it leaves out the events
// that a link has yet to apply.
func (rs *Rooms) FollowEvents(ctx context.Context, who api.Caller, ref string, after uint64, wait time.Duration) (api.Events, error) {
	rec, err := rs.locate(who, ref)
	if err != nil {
		return api.Events{}, err
	}
	rs.awaitRoom(ctx, rec.ID, wait, func(r room) bool { return r.timeline().Head().Seq > after || r.cursorLost(after) || r.Ended != "" })
	page, err := rs.Events(ctx, who, rec.ID, after)
	if err != nil {
		return api.Events{}, err
	}
	err = rs.view(rec.ID, func(r room) error {
		if r.Ended != "" {
			return r.errEnded()
		}
		applied := r.timeline().Head().Seq
		page.Events = slices.DeleteFunc(page.Events, func(what api.Happening) bool { return what.Seq > applied })
		page.Cursor = after + uint64(len(page.Events))
		for _, what := range page.Events {
			r.reader().Annotate(what)
		}
		return nil
	})
	return page, err
}

// At returns a room as it was after the event seq, or after its newest if there is no such event.
func (rs *Rooms) At(ctx context.Context, who api.Caller, ref string, seq uint64) (api.Moment, error) {
	var replay timeline.Replay
	for after := uint64(0); ; {
		page, err := rs.Events(ctx, who, ref, after)
		if err != nil {
			return api.Moment{}, err
		}
		for _, what := range page.Events {
			if what.Seq <= max(seq, 1) {
				replay.Apply(what)
			}
		}
		if after = page.Cursor; after >= min(seq, page.Head) {
			m := replay.Moment()
			m.Head = page.Head
			return m, nil
		}
	}
}
