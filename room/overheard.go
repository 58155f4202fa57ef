package room

import (
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
)

// overhearDepth is how many of a room's messages one search for another person's mentions looks at.
const overhearDepth = 1000

// MentionsOf returns the mentions of another node's person that were posted after since, in the rooms that both are in.
// searched says by room how far earlier calls have looked, and is brought up to date.
func (rs *Rooms) MentionsOf(tx *store.Tx, person string, since time.Time, searched map[string]uint64) (items []api.InboxItem) {
	for _, r := range rs.all(tx) {
		if _, present := r.timeline().Member(person); !present || r.Leaving {
			continue
		}
		last, depth := r.timeline().Head().Last, 0
		for m := range r.timeline().MessagesBack(last) {
			if depth++; m.Seq <= searched[r.ID] || !m.SentAt().After(since) || depth > overhearDepth {
				break
			}
			if m.Author.ID != person && slices.Contains(m.Mentions, person) {
				items = append(items, attention{r}.mention(m))
			}
		}
		searched[r.ID] = last
	}
	return items
}

// HasRead reports whether the node's person has read a room up to a mention. Posting moves the bookmark too, so a
// note to oneself doesn't count.
func (rs *Rooms) HasRead(tx *store.Tx, mention api.InboxItem) bool {
	r, ok := rs.open(tx, mention.RoomID)
	return ok && mention.From.ID != r.self() && mention.Seq <= r.marks().person().Seq
}

// Erased reports whether this node knows that a room's message has been withdrawn.
func (rs *Rooms) Erased(tx *store.Tx, roomID, messageID string) bool {
	r, ok := rs.open(tx, roomID)
	if !ok {
		return false
	}
	m, cached := r.timeline().MessageByID(messageID)
	return cached && attention{r}.erased(m)
}
