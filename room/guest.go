package room

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/node/usertext"
	"dshnode/room/timeline"
)

// Guest is all that the holders of one pass can do. Every call checks the pass anew, and every answer goes
// through a [visit]'s cut. The other methods of Rooms refuse a guest.
type Guest struct {
	rs *Rooms
	id string
}

// Guest returns the guest whose key has this id. The caller has seen proof of the key.
func (rs *Rooms) Guest(id string) Guest { return Guest{rs, id} }

// visit is a room as one guest may know it, inside one transaction.
type visit struct {
	room
	pass pass
}

func (g Guest) open(tx *store.Tx) (visit, error) {
	p, known := store.Get[pass](tx, passRows.Str(g.id))
	r, exists := g.rs.open(tx, p.Room)
	switch {
	case known && !time.Now().Before(p.Expires):
		return visit{}, api.Errorf(api.Revoked, "this pass has expired; ask the room's owner for a new one")
	case !exists || !r.owned():
		return visit{}, api.Errorf(api.Revoked, "this pass was revoked, has expired, or ended when its room was transferred or deleted; "+
			"ask the room's owner for a new one")
	case r.suspended(p):
		return visit{}, api.Errorf(api.Revoked, "this pass is suspended; ask the room's owner for a new one")
	}
	return visit{r, p}, nil
}

// enter is open for a request that names the room. An earlier name does too, so that a rename breaks no job.
func (g Guest) enter(tx *store.Tx, ref string) (visit, error) {
	v, err := g.open(tx)
	if err != nil {
		return v, err
	}
	isRef := func(name string) bool { return usertext.Fold(name) == usertext.Fold(ref) }
	if !isRef(v.ID) && !isRef(v.Name) && !slices.ContainsFunc(v.FormerNames, isRef) && !naming.Shortens(ref, v.ID) {
		return visit{}, api.Errorf(api.Forbidden, "this pass is not for room %q; its room is %s", usertext.Excerpt(ref, api.MaxName), v.ID)
	}
	return v, nil
}

// Check says why the pass doesn't work, if it doesn't.
func (g Guest) Check() error {
	return g.rs.cfg.Store.View(func(tx *store.Tx) error { _, err := g.open(tx); return err })
}

// look returns what fn makes of the guest's room.
func look[T any](g Guest, ref string, fn func(visit) (T, error)) (T, error) {
	return store.Read(g.rs.cfg.Store, func(tx *store.Tx) (none T, _ error) {
		v, err := g.enter(tx, ref)
		if err != nil {
			return none, err
		}
		return fn(v)
	})
}

// Post adds a message to the room. A guest has no outbox, so it is committed or refused.
func (g Guest) Post(ctx context.Context, ref string, p api.Post) (api.Message, error) {
	if p.Now {
		return api.Message{}, api.Errorf(api.Forbidden, "a guest may not interrupt a turn; leave out `now`")
	}
	s := submission{Key: p.Key, Content: p.Content(), Mentions: p.Mentions, ReplyTo: strings.TrimSpace(p.ReplyTo)}
	return submitAs(ctx, g, ref, s, p.Uploads, func(v visit, m api.Message) (api.Message, error) {
		shown := v.cutMessage(m)
		shown.Warnings = unmentioned(m, v.named(v.pass), false)
		return shown, nil
	})
}

// Offer gives a task to one of the pass's members.
func (g Guest) Offer(ctx context.Context, ref string, t api.TaskRequest) (api.Task, error) {
	if t.Action != "" && t.Action != api.Offer {
		return api.Task{}, api.Errorf(api.Forbidden, "a guest may only offer a task, and take no later step")
	}
	s := submission{Key: t.Key, Content: t.Content(), Action: api.Offer, Task: t.Task}
	if t.To != "" {
		s.Mentions = []string{t.To}
	}
	return submitAs(ctx, g, ref, s, t.Uploads, func(v visit, m api.Message) (api.Task, error) { return v.task(m.ID) })
}

// submitAs commits a guest's post, and has show make the answer in the same transaction.
func submitAs[T any](ctx context.Context, g Guest, ref string, s submission, uploads []api.Upload, show func(visit, api.Message) (T, error)) (shown T, _ error) {
	s.Author, s.Key, s.Typed = g.id, cmp.Or(s.Key, rand.Text()), mentionDigest(s.Mentions)
	var repeat bool
	rec, err := look(g, ref, func(v visit) (record, error) {
		_, err := v.vet(s)
		_, repeat = v.timeline().SeqOf(s.id(v.ID))
		return v.record, err
	})
	if err != nil {
		return shown, err
	}
	kept, folder, brings := g.rs.cfg.Files, rec.files(s.id(rec.ID)), len(uploads) > 0 && !repeat
	if brings {
		defer kept.Use(folder)()
		if err = kept.ClaimFor(ctx, g.id, folder, uploads); err == nil {
			err = kept.Sync(ctx, folder, s.Files)
		}
	}
	if err == nil {
		shown, err = store.Write(g.rs.cfg.Store, func(tx *store.Tx) (none T, _ error) {
			v, m, err := g.commit(tx, s)
			if err != nil {
				return none, err
			}
			return show(v, m)
		})
	}
	if err == nil {
		kept.DiscardFor(g.id, uploads)
	} else if brings && (api.Final(err) || api.CodeOf(err) == api.DiskFull) {
		_ = g.rs.update(rec.ID, func(r room) error { r.abandonFiles(s); return nil }) // or else the sweep does
	}
	return shown, err
}

func (g Guest) commit(tx *store.Tx, s submission) (v visit, m api.Message, err error) {
	if v, err = g.open(tx); err != nil {
		return v, m, err
	}
	if s, err = v.vet(s); err != nil {
		return v, m, err
	}
	o, ok := v.asOwner()
	if !ok {
		return v, m, errTransferring()
	}
	if m, err = o.commit(g.id, s); errors.Is(err, errFilesLacking) {
		err = api.Errorf(api.Conflict, "another use of this key has replaced the post's files; attach them again, with a new key")
	}
	return v, m, err
}

// vet refuses what the pass doesn't cover, and returns s with ids for its mentions.
func (v visit) vet(s submission) (submission, error) {
	if s.ReplyTo != "" {
		if _, err := v.message(s.ReplyTo); err != nil {
			return s, err
		}
	}
	if slices.ContainsFunc(s.Mentions, isEveryone) {
		return s, errNotNamed(everyone, v.named(v.pass))
	}
	if err := s.validate(); err != nil {
		return s, err
	}
	ids, err := v.resolve(s.Mentions)
	if err == nil {
		s.Mentions = ids
	} else if first, _ := v.timeline().MessageByID(s.id(v.ID)); first.ID == "" || !slices.Equal(first.Typed, s.Typed) {
		return s, err // but a repeat is answered even after the members that it named have changed
	}
	return s, nil
}

// resolve looks for mentions among the pass's members alone, so its answer says nothing of the others.
func (v visit) resolve(refs []string) (ids []string, _ error) {
	members := v.named(v.pass)
	for _, ref := range refs {
		m, err := naming.Match(members, strings.TrimSpace(withoutAt(ref)), "member", "")
		if err != nil {
			return nil, errNotNamed(ref, members)
		}
		ids = append(ids, m.ID)
	}
	return ids, nil
}

func errNotNamed(ref string, members []api.Member) error {
	ref = usertext.Excerpt(ref, api.MaxName)
	if len(members) == 0 {
		return api.Errorf(api.Forbidden, "this pass can't mention %q, and the members that it was made for have left the room; ask for a new one", ref)
	}
	var aliases []string
	for _, m := range members {
		aliases = append(aliases, m.Alias)
	}
	return api.Errorf(api.Forbidden, "this pass can't mention %q; it is only for %s", ref, usertext.Excerpt(strings.Join(aliases, ", "), api.MaxDetail))
}

// Outcome says what has come of one of the guest's own posts.
func (g Guest) Outcome(ctx context.Context, ref, messageID string, f api.Follow) (api.Outcome, error) {
	return follow(ctx, g, ref, f, func(v visit) (api.Outcome, error) { return v.outcome(messageID, f.After) })
}

// Task returns a task that the guest has offered.
func (g Guest) Task(ctx context.Context, ref, id string, f api.Follow) (api.Task, error) {
	return follow(ctx, g, ref, f, func(v visit) (api.Task, error) { return v.task(id) })
}

// follow is look that waits as f asks, unless the answer is a refusal.
func follow[T any](ctx context.Context, g Guest, ref string, f api.Follow, fn func(visit) (T, error)) (T, error) {
	var (
		roomID string
		moved  bool
	)
	answer, err := look(g, ref, func(v visit) (T, error) {
		roomID, moved = v.ID, v.timeline().Head().Seq > f.Since
		return fn(v)
	})
	if err != nil || moved || f.Wait <= 0 {
		return answer, err
	}
	g.rs.awaitRoom(ctx, roomID, f.Wait, func(r room) bool {
		_, ended := g.open(r.tx)
		return ended != nil || r.timeline().Head().Seq > f.Since
	})
	return look(g, roomID, fn)
}

// Message returns one of the guest's posts, or a reply to one.
func (g Guest) Message(ref, id string) (api.Message, error) {
	return look(g, ref, func(v visit) (api.Message, error) {
		m, err := v.message(id)
		if err != nil {
			return api.Message{}, err
		}
		return v.cutMessage(v.reader().Show(m)), nil
	})
}

// OpenFile returns a file of one of the guest's posts, or of a reply to one. The caller closes it.
func (g Guest) OpenFile(ref, messageID, name string) (api.File, io.ReadCloser, error) {
	var rec record
	m, err := look(g, ref, func(v visit) (timeline.Message, error) { rec = v.record; return v.message(messageID) })
	if err != nil {
		return api.File{}, nil, err
	}
	i := slices.IndexFunc(m.Files, func(f api.File) bool { return f.Name == name })
	if i < 0 {
		return api.File{}, nil, api.Errorf(api.NotFound, "the message has no file %q, or it was withdrawn", usertext.Excerpt(name, api.MaxFileName))
	}
	content, err := g.rs.cfg.Files.Read(rec.files(m.ID), m.Files[i])
	return m.Files[i], content, err
}
