package room

import (
	"context"
	"slices"

	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// A number or a prefix becomes a whole id before anything is done or stored. So a queued post, a held write and the
// owner only ever see ids.

// MessageID returns the id of the message that ref names by its number or a prefix. Any other ref comes back as it is.
func (rs *Rooms) MessageID(ctx context.Context, who api.Caller, roomRef, ref string) (string, error) {
	return rs.wholeID(ctx, who, roomRef, ref, false)
}

// TaskID is MessageID for a task.
func (rs *Rooms) TaskID(ctx context.Context, who api.Caller, roomRef, ref string) (string, error) {
	return rs.wholeID(ctx, who, roomRef, ref, true)
}

func (rs *Rooms) wholeID(ctx context.Context, who api.Caller, roomRef, ref string, task bool) (string, error) {
	short, ok := timeline.ParseShorthand(ref, task)
	if !ok {
		return ref, nil
	}
	rec, err := rs.locate(who, roomRef)
	if err != nil {
		return "", err
	}
	short.Threads = who.Threads
	ids, err := rs.matches(ctx, who, rec, short)
	what, missing := "message", timeline.NoSuchMessage(ref)
	if task {
		what, missing = "task", timeline.NoSuchTask(ref)
	}
	switch {
	case err != nil:
		return "", err
	case short.Seq == 0:
		return naming.CompleteID(slices.Values(ids), ref, what, missing)
	case len(ids) != 1:
		return "", missing
	}
	return ids[0], nil
}

// matches returns the ids that s could mean, in the room and among this node's unsent posts.
func (rs *Rooms) matches(ctx context.Context, who api.Caller, rec record, s timeline.Shorthand) ([]string, error) {
	var (
		known   []string
		covered bool
	)
	// The outbox is read first, so that a post which leaves it meanwhile is seen twice, and not never.
	err := rs.view(rec.ID, func(r room) (err error) {
		known, err = r.timeline().Matches(s)
		known, covered = append(known, r.outbox().matches(who, s)...), r.timeline().Covers(s)
		return err
	})
	if err != nil || covered && (s.Seq != 0 || rec.Owner.ID == rs.cfg.Self.ID) {
		return known, err
	}
	theirs, err := matchQuery.ask(ctx, rs, rec, s)
	switch {
	case err == nil:
		theirs = theirs[:min(len(theirs), timeline.MaxMatches)]
		return append(known, slices.DeleteFunc(theirs, func(id string) bool { return !api.MessageID.Valid(id) })...), nil
	case api.CodeOf(err) == api.Ambiguous:
		return nil, err
	case covered && len(known) > 0:
		return known, nil
	}
	return nil, api.Errorf(api.Unreachable, "this node can't tell which message that is, since its cache may lack it and %s; give the whole id",
		rs.whyStale(rec, err))
}

// matches returns the ids that s could mean among the queued and refused posts that who may see. Those have no numbers.
func (r outbox) matches(who api.Caller, s timeline.Shorthand) (ids []string) {
	if s.Seq != 0 {
		return nil
	}
	for _, table := range []store.Key{outboxIDs, refusals} {
		for id := range store.Starting(r.tx, r.key(table), s.Prefix) {
			if u, _, _ := r.find(id); (!who.IsAgent() || u.Author == who.Session) && u.isFor(who) && (!s.Task || u.Action == api.Offer) {
				ids = append(ids, id)
			}
			if len(ids) == timeline.MaxMatches {
				return ids
			}
		}
	}
	return ids
}

// spellOut gives a submission the whole id of the message or the task that it names. A repeat means what the first
// post meant, even if its prefix has since come to match more.
func (rs *Rooms) spellOut(ctx context.Context, who api.Caller, roomRef string, s *submission) error {
	ref, task := &s.ReplyTo, s.Action != ""
	if task {
		ref = &s.Task
	}
	id, err := rs.wholeID(ctx, who, roomRef, *ref, task)
	if code := api.CodeOf(err); code == api.Ambiguous || code == api.Unreachable {
		if meant := rs.namedEarlier(ctx, who, roomRef, *s); naming.Shortens(*ref, meant) {
			id, err = meant, nil
		}
	}
	*ref = id
	return err
}

// namedEarlier returns the id of the task or the message that an earlier post under s's key named, or "".
func (rs *Rooms) namedEarlier(ctx context.Context, who api.Caller, roomRef string, s submission) string {
	rec, err := rs.locate(who, roomRef)
	if err != nil {
		return ""
	}
	first, _ := rs.Message(ctx, who, rec.ID, s.id(rec.ID)) // one that can't be found named nothing
	if first.Task != nil {
		return first.Task.ID
	}
	return first.ReplyTo
}
