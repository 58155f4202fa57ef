package room

import "dshnode/node/store"

// unreadDepth is how many messages Unread looks at. All that lie further back count as unread.
const unreadDepth = 100

// bookmark is the message up to which one of this node's members has read.
type bookmark struct {
	Seq uint64 `json:"seq"`
	Nth uint64 `json:"nth"`
}

// Unread counts the messages before seq that a session has not read, written or been woken by, and
// returns the cursor from which to read them. Call it as the turn for seq starts.
func (rs *Rooms) Unread(tx *store.Tx, roomID, session string, seq uint64) (count int, after uint64) {
	r, ok := rs.open(tx, roomID)
	if !ok {
		return 0, 0
	}
	mark, _ := store.Get[bookmark](tx, r.key(bookmarks).Str(session))
	if seq <= mark.Seq {
		return 0, mark.Seq
	}
	h := r.head()
	earlier := h.Messages - uint64(h.Cached) // if a link's cache no longer reaches back to seq
	depth := 0
	for _, m := range store.Scan[glance](tx, store.Range{Prefix: r.key(messages), From: store.Key("").Num(seq), Reverse: true}) {
		if depth++; m.Seq <= max(mark.Seq, h.Floor) || depth > unreadDepth {
			break
		}
		earlier = m.Nth - 1
		if m.Author != session && !tx.Has(r.key(deliveries).Num(m.Seq).Str(session)) {
			count++
		}
	}
	if count += int(max(earlier, mark.Nth) - mark.Nth); count == 0 {
		r.bookmark(session, seq)
	}
	return count, mark.Seq
}

func (r room) bookmark(session string, seq uint64) {
	old, _ := store.Get[bookmark](r.tx, r.key(bookmarks).Str(session))
	if mark, ok := store.Get[glance](r.tx, r.key(messages).Num(seq)); ok && seq > old.Seq {
		r.tx.Put(r.key(bookmarks).Str(session), mark.bookmark)
	}
}

// markRead ignores a failure, such as a full disk: reading must go on, and a count that is too high
// loses nothing.
func (rs *Rooms) markRead(roomID, session string, seq uint64) {
	_ = rs.update(roomID, func(r room) error { r.bookmark(session, seq); return nil })
}

// MarkRead records that the node's person has read a room up to seq.
func (rs *Rooms) MarkRead(ref string, seq uint64) error {
	return rs.cfg.Store.Update(func(tx *store.Tx) error {
		r, err := rs.find(tx, ref)
		if err != nil {
			return err
		}
		old, _ := store.Get[bookmark](tx, r.key(bookmarks).Str(r.self()))
		for _, mark := range store.Scan[glance](tx, store.Range{Prefix: r.key(messages), From: store.Key("").Num(seq), Reverse: true}) {
			if mark.Seq > old.Seq {
				tx.Put(r.key(bookmarks).Str(r.self()), mark.bookmark)
				r.changed()
			}
			break
		}
		return nil
	})
}

// readOwn counts the person's own post as read, and with it all that came before.
func (r room) readOwn(mark bookmark) { r.tx.Put(r.key(bookmarks).Str(r.self()), mark) }

func (r room) ping(seq uint64) { r.tx.Put(r.key(pings).Num(seq), nothing) }

// news says how far the node's person has read, and what has come since.
func (r room) news() (read uint64, unread, mentions int) {
	const mostMentions = 100
	mark, _ := store.Get[bookmark](r.tx, r.key(bookmarks).Str(r.self()))
	if unread = int(max(r.head().Messages, mark.Nth) - mark.Nth); unread == 0 {
		return mark.Seq, 0, 0
	}
	for range store.Keys(r.tx, store.Range{Prefix: r.key(pings), From: store.Key("").Num(mark.Seq + 1)}) {
		if mentions++; mentions == mostMentions {
			break
		}
	}
	return mark.Seq, unread, mentions
}
