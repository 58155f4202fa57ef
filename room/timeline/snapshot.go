package timeline

import (
	"slices"

	"dshnode/node/api"
	"dshnode/node/store"
)

// snapshotBytes bounds a snapshot, which a cache stores in one transaction.
const snapshotBytes = 1 << 20

// Snapshot is all that a cache needs to carry on from the head of a log.
type Snapshot struct {
	Head       Head            `json:"head"`
	Name       string          `json:"name,omitempty"` // the room's; the sender sets it
	Brief      api.Brief       `json:"brief"`
	Members    []Member        `json:"members"`
	Departed   Departures      `json:"departed,omitempty"`
	Approvals  []api.Approval  `json:"approvals"`
	Messages   []CachedMessage `json:"messages"` // newest first
	Happenings []api.Happening `json:"happenings"`
	Own        uint64          `json:"own,omitempty"` // how many of the skipped messages the receiver's person posted; the sender sets it
}

// CachedMessage is a message in a snapshot.
type CachedMessage struct {
	Message
	Deliveries []Delivery `json:"deliveries,omitempty"`
}

// Snapshot returns the view, with at most the newest cacheSize messages.
func (v View) Snapshot(cacheSize int) *Snapshot {
	s := &Snapshot{Head: v.Head(), Brief: v.Brief(), Members: v.Members(), Departed: v.Departures(), Approvals: v.Approvals()}
	const row = 200 // a row's key and what the store charges for it
	size := 1000*len(s.Approvals) + len(s.Brief.Text)
	for _, m := range s.Members {
		size += 2*row + len(m.Alias) + len(m.Node.Name)
	}
	for m := range v.MessagesBack(s.Head.Last) {
		c := CachedMessage{Message: m, Deliveries: v.DeliveriesOf(m)}
		if m.Task != nil {
			size += 4 * row
		}
		size += 3*row + WireSize(api.Message{Content: m.Content, Author: m.Author, Mentions: m.Mentions})
		for _, d := range c.Deliveries {
			size += row + deliveryWeight(d.Delivery)
		}
		if len(s.Messages) >= cacheSize || size > snapshotBytes {
			s.Head.Floor = m.Seq
			break
		}
		s.Messages = append(s.Messages, c)
	}
	s.Happenings = v.HappeningsBetween(s.Head.Floor, s.Head.Seq)
	return s
}

// Check refuses a snapshot whose name or brief no event could have given.
func (s *Snapshot) Check() error {
	if err := (Renamed{Name: s.Name}).check(); err != nil && s.Name != "" {
		return err
	}
	return Briefed{Text: s.Brief.Text}.check()
}

// Replace makes the cache what the snapshot shows. Older messages fall below the floor, for Trim to delete.
// The observer is told only of the new messages, and not of who has come or gone.
func (c Cache) Replace(h *Head, s *Snapshot) {
	s.Head.Cached, s.Head.Members = len(s.Messages), len(s.Members)
	s.Head.Swept, s.Head.Taken, s.Head.Forgotten = min(h.Swept, s.Head.Floor), h.Taken, min(h.Forgotten, s.Head.Floor)
	known := h.Last
	*h = s.Head

	if s.Name != "" {
		c.setName(s.Name)
	}
	c.tx.Put(c.key(briefs), s.Brief)
	for _, table := range []store.Key{members, approvals} {
		for key := range store.Keys(c.tx, store.Range{Prefix: c.key(table)}) {
			c.tx.Delete(c.key(table) + key)
		}
	}
	counts := NodeCounts{}
	for _, m := range s.Members {
		c.tx.Put(c.key(members).Str(m.ID), m)
		counts[m.Node.ID]++
	}
	c.tx.Put(c.key(nodeCounts), counts)
	c.tx.Delete(c.key(departures))
	if len(s.Departed) > 0 {
		c.tx.Put(c.key(departures), s.Departed)
	}
	for _, a := range s.Approvals {
		c.tx.Put(c.key(approvals).Str(a.ID), a)
	}
	for _, what := range s.Happenings {
		c.tx.Put(c.key(happenings).Num(what.Seq), what)
	}
	for _, m := range slices.Backward(s.Messages) {
		c.putMessage(m.Message)
		if m.Seq > known {
			c.observer.Posted(m.Author.ID, Position{Seq: m.Seq, Nth: m.Nth})
		}
		for _, d := range m.Deliveries {
			c.putDelivery(m.Seq, d)
		}
	}
}
