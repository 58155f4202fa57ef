package room

import (
	"context"
	"slices"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/work"
	"dshnode/room/timeline"
)

// Read returns a page of a room's messages. A link asks the owner, and falls back on its cache.
func (rs *Rooms) Read(ctx context.Context, who api.Caller, ref string, q api.Read) (api.Page, error) {
	since := !q.Since.IsZero()
	switch {
	case q.Limit < 0 || q.After != nil && q.Before != 0:
		return api.Page{}, api.Errorf(api.Invalid, "give a positive limit, and either after or before")
	case (since || q.Unread) && (q.Before != 0 || q.Wait > 0), since && q.Unread:
		return api.Page{}, api.Errorf(api.Invalid, "a read from a time, or of what is unread, takes neither the other nor before or wait; leave one out")
	}
	rec, err := rs.locate(who, ref)
	if err != nil {
		return api.Page{}, err
	}
	q.Happenings = q.Happenings && who.Threads == ""
	if q.Unread {
		return rs.readUnread(ctx, who, rec.ID, q)
	}
	if since && q.After == nil {
		q.After = new(uint64(0))
	}
	waiting := q.After != nil && q.Wait > 0
	if waiting {
		rs.awaitRoom(ctx, rec.ID, q.Wait, func(r room) bool {
			h := r.timeline().Head()
			return h.Last > *q.After || r.cursorLost(*q.After) || r.Ended != "" || q.Happenings && len(r.timeline().HappeningsBetween(*q.After, h.Seq)) > 0
		})
	}

	req := timeline.PageRequest{After: q.After, Before: q.Before, Limit: q.Limit, Happenings: q.Happenings, Threads: who.Threads}
	if since {
		req.Since = q.Since.UnixMicro()
	}
	var (
		page    api.Page
		unsent  []api.Message
		omitted int
	)
	// The outbox is read before the owner is asked, so that a post which moves from one to the other
	// meanwhile is seen twice, and not never.
	err = rs.cfg.Store.View(func(tx *store.Tx) error {
		r, err := rs.enter(tx, who, rec.ID)
		if err != nil {
			return err
		}
		rec, page = r.record, r.role().localPage(req, waiting)
		unsent, omitted = r.outbox().unsentOf(who)
		return nil
	})
	if err != nil {
		return api.Page{}, err
	}
	if page.Stale {
		page = rs.refresh(ctx, rec, req, page)
	}
	if waiting && (page.Gap || rec.Ended != "" && len(page.Messages) == 0) { // or a follower would ask without a pause
		work.Sleep(ctx, min(q.Wait, retryPause))
	}
	rs.overlay(rec.ID, page.Messages)
	if who.IsAgent() && !since && who.Threads == "" { // both of which skip
		rs.markRead(rec.ID, who.Session, page.Cursor)
	}
	if q.Before == 0 && (q.After == nil || !page.More) {
		page.Omitted = omitted
		committed := page.Messages
		for _, u := range unsent {
			if u.State == api.Refused || !slices.ContainsFunc(committed, func(m api.Message) bool { return m.ID == u.ID }) {
				page.Messages = append(page.Messages, u)
			}
		}
	}
	return page, nil
}

// refresh returns the owner's page or, failing that, the cached one and the reason.
func (rs *Rooms) refresh(ctx context.Context, rec record, req timeline.PageRequest, cached api.Page) api.Page {
	if rec.Ended != "" {
		cached.Cause = rs.whyStale(rec, nil)
		return cached
	}
	fresh, err := readQuery.ask(ctx, rs, rec, req)
	if err != nil {
		cached.Cause = rs.whyStale(rec, err)
		return cached
	}
	fresh.Messages = allWithLists(fresh.Messages)
	return fresh
}

// whyStale explains an owner's failure to answer. In a room that has ended, it needs no error.
func (rs *Rooms) whyStale(rec record, err error) string {
	if rec.Ended != "" {
		return "this node is no longer in the room: " + rec.Ended
	}
	if owner, _ := rs.cfg.Peers.Peer(rec.Owner.ID); owner.Absence() != "" {
		return "the room's owner is away: " + owner.Absence()
	}
	return "the room's owner gave no answer: " + sanitize(err.Error())
}

// cursorLost reports whether a cursor lies past the end of a timeline that a restore has cut short.
func (r room) cursorLost(cursor uint64) bool { return r.Era != "" && cursor > r.timeline().Head().Seq }

// page reads all of history on an owner, and the cache on a replica.
func (r room) page(req timeline.PageRequest) api.Page {
	if n := len(r.Restores); n > 0 && req.After != nil && r.cursorLost(*req.After) {
		req.After = new(r.Restores[n-1].Seq) // the numbers after it are being given out again
	}
	return r.reader().Page(req)
}

// Message returns one message, or one of this node's unsent posts. A link asks the owner for one that
// it does not have.
func (rs *Rooms) Message(ctx context.Context, who api.Caller, ref, messageID string) (m api.Message, _ error) {
	rec, err := rs.locate(who, ref)
	if err != nil {
		return api.Message{}, err
	}
	if messageID, err = rs.MessageID(ctx, who, rec.ID, messageID); err != nil {
		return api.Message{}, err
	}
	var unsent bool
	if err := rs.view(rec.ID, func(r room) error {
		m, unsent = r.outbox().unsentByID(messageID)
		unsent = unsent && r.outbox().isFor(who, messageID)
		return nil
	}); err != nil {
		return api.Message{}, err
	}
	if unsent && (!who.IsAgent() || m.Author.ID == who.Session) {
		return m, nil
	}
	if m, err = rs.committed(ctx, rec, messageID); err == nil && !who.Threads.Admit(m.Thread) {
		return api.Message{}, timeline.NoSuchMessage(messageID)
	} else if len(m.Files) > 0 {
		m.Moving = rs.cfg.Files.Progress(rec.files(messageID))
	}
	return m, err
}

// committed returns a message of the timeline.
func (rs *Rooms) committed(ctx context.Context, rec record, messageID string) (api.Message, error) {
	m, err := messageQuery.here(rs, rec, messageID)
	if api.CodeOf(err) == api.NotFound && api.MessageID.Valid(messageID) {
		m, err = messageQuery.ask(ctx, rs, rec, messageID)
	}
	found := []api.Message{withLists(m)}
	rs.overlay(rec.ID, found)
	return found[0], err
}
