package room

import (
	"context"
	"slices"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

const (
	// unreadDepth is how many messages Unread looks at. All that lie further back count as unread.
	unreadDepth = 100
	maxMentions = 100 // that are counted, and kept
)

// readMarks is how far this node's members have read in a room.
type readMarks struct{ room }

// personBookmark is the bookmark of the node's person.
type personBookmark struct {
	timeline.Position
	Own uint64 `json:"own,omitempty"` // how many of the later messages are the person's own
}

func (r readMarks) person() personBookmark {
	mark, _ := store.Get[personBookmark](r.tx, r.key(bookmarks).Str(r.self()))
	return mark
}

// Unread counts the messages before seq that a session has not read, written or been woken by, and
// returns the cursor from which to read them. Call it as the turn for seq starts.
func (rs *Rooms) Unread(tx *store.Tx, roomID, session string, seq uint64) (count int, after uint64) {
	r, ok := rs.open(tx, roomID)
	if !ok {
		return 0, 0
	}
	mark, _ := store.Get[timeline.Position](tx, r.key(bookmarks).Str(session))
	if seq <= mark.Seq {
		return 0, mark.Seq
	}
	h := r.timeline().Head()
	earlier := h.Messages - uint64(h.Cached) // if a link's cache no longer reaches back to seq
	depth := 0
	for _, m := range r.timeline().HeadersBack(seq) {
		if depth++; m.Seq <= max(mark.Seq, h.Floor) || depth > unreadDepth {
			break
		}
		earlier = m.Nth - 1
		if m.Author != session && !r.timeline().HasDelivery(m.Seq, session) {
			count++
		}
	}
	if count += int(max(earlier, mark.Nth) - mark.Nth); count == 0 {
		r.marks().advance(session, seq)
	}
	return count, mark.Seq
}

// advance moves a session's bookmark to the message at seq, but never back.
func (r readMarks) advance(session string, seq uint64) {
	old, _ := store.Get[timeline.Position](r.tx, r.key(bookmarks).Str(session))
	if mark, ok := r.timeline().Header(seq); ok && seq > old.Seq {
		r.tx.Put(r.key(bookmarks).Str(session), mark.Position)
	}
}

// markRead ignores a failure, such as a full disk: reading must go on, and a count that is too high
// loses nothing.
func (rs *Rooms) markRead(roomID, session string, seq uint64) {
	_ = rs.update(roomID, func(r room) error { r.marks().advance(session, seq); return nil })
}

// readUnread returns a page whose cursor can be given to MarkRead without marking anything that was not in it.
func (rs *Rooms) readUnread(ctx context.Context, who api.Caller, roomID string, q api.Read) (api.Page, error) {
	if who.IsAgent() {
		return api.Page{}, api.Errorf(api.Invalid, "only a person has unread messages; read after the seq that your wake gave")
	}
	if q.Unread = false; q.After == nil {
		if err := rs.view(roomID, func(r room) error { q.After = new(r.marks().person().Seq); return nil }); err != nil {
			return api.Page{}, err
		}
	}
	page, err := rs.Read(ctx, who, roomID, q)
	if page.Clipped {
		return api.Page{Messages: []api.Message{}, Cursor: *q.After, Stale: true, Cause: page.Cause, Gap: true}, err
	}
	if err == nil && !page.Stale { // a link can mark only what it has heard of
		rs.awaitOwner(ctx, roomID, func(r room) bool { return r.timeline().Head().Seq >= page.Cursor })
	}
	page.Omitted = 0
	page.Messages = slices.DeleteFunc(page.Messages, func(m api.Message) bool { return m.Seq == 0 || m.Author.ID == rs.cfg.Self.ID })
	return page, err
}

// bookmarkRequest asks for the bookmark of a person who has read up to Seq.
type bookmarkRequest struct {
	Seq    uint64 `json:"seq"`
	Person string `json:"person,omitempty"` // whose later posts to count, if there may be any
	Last   uint64 `json:"last,omitempty"`   // and up to where
}

func (r readMarks) bookmarkAt(req bookmarkRequest) (now personBookmark) {
	for _, mark := range r.timeline().HeadersBack(req.Seq) {
		if now.Position = mark.Position; req.Person != "" {
			now.Own = r.timeline().PostsOf(req.Person, mark.Seq, req.Last)
		}
		break
	}
	return now
}

// MarkRead records that the node's person has read a room up to seq. A link asks the owner about a
// message that lies before its cache.
func (rs *Rooms) MarkRead(ctx context.Context, ref string, seq uint64) error {
	var (
		uncached *record
		req      = bookmarkRequest{Seq: seq}
	)
	err := rs.cfg.Store.Update(func(tx *store.Tx) error {
		r, err := rs.find(tx, ref)
		if err != nil || seq <= r.marks().person().Seq {
			return err
		}
		if r.marks().person().Own > 0 {
			req.Person, req.Last = r.self(), r.timeline().Head().Last
		}
		if seq <= r.timeline().Head().Floor {
			uncached = &r.record
			return nil
		}
		r.marks().readUpTo(r.marks().bookmarkAt(req))
		return nil
	})
	if err != nil || uncached == nil {
		return err
	}
	now, err := bookmarkQuery.ask(ctx, rs, *uncached, req)
	if err != nil || now.Seq > seq {
		return err
	}
	return rs.update(uncached.ID, func(r room) error { r.marks().readUpTo(now); return nil })
}

// readUpTo moves the person's bookmark, but never back.
func (r readMarks) readUpTo(now personBookmark) {
	if now.Seq > r.person().Seq {
		r.tx.Put(r.key(bookmarks).Str(r.self()), now)
		r.changed()
	}
}

// readOwn keeps the person's own post from counting as unread. What came before it stays as it was.
func (r readMarks) readOwn(post timeline.Position) {
	switch mark := r.person(); {
	case post.Seq <= mark.Seq:
	case mark.Nth+mark.Own+1 >= post.Nth:
		r.tx.Put(r.key(bookmarks).Str(r.self()), post)
	default:
		mark.Own++
		r.tx.Put(r.key(bookmarks).Str(r.self()), mark)
	}
}

// skipOwn allows for posts of the person's that a snapshot has skipped.
func (r readMarks) skipOwn(count uint64) {
	if mark := r.person(); count > 0 {
		mark.Own += count
		r.tx.Put(r.key(bookmarks).Str(r.self()), mark)
	}
}

// noteMention records a mention of the person, and forgets the one that is now too old to be counted.
func (r readMarks) noteMention(seq uint64) {
	r.tx.Put(r.key(personMentions).Num(seq), nothing)
	newer := 0
	for key := range store.Keys(r.tx, store.Range{Prefix: r.key(personMentions), Reverse: true}) {
		if newer++; newer > maxMentions {
			r.tx.Delete(r.key(personMentions) + key)
			break
		}
	}
}

// unread says how far the node's person has read, and what has come since.
func (r readMarks) unread() (read uint64, unread int, mentions []uint64) {
	mark := r.person()
	seen := mark.Nth + mark.Own
	if unread = int(max(r.timeline().Head().Messages, seen) - seen); unread == 0 {
		return mark.Seq, 0, nil
	}
	for key := range store.Keys(r.tx, store.Range{Prefix: r.key(personMentions), From: store.Key("").Num(mark.Seq + 1)}) {
		seq, _ := key.CutNum()
		if mentions = append(mentions, seq); len(mentions) == maxMentions {
			break
		}
	}
	return mark.Seq, unread, mentions
}
