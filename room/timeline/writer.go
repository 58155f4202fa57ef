package timeline

import (
	"dshnode/node/api"
)

// Observer is told of the events that matter outside the timeline, in the transaction that applies them.
type Observer interface {
	// Joined is called for a new member, and for each change to one.
	Joined(m Member)
	// Left is called for a member that the event seq removed.
	Left(member string, seq uint64)
	// Posted is called for a new message.
	Posted(author string, at Position)
	// Withdrawn is called with a message whose content is about to be erased.
	Withdrawn(m api.Message)
	// Renamed is called with the room's name, when that may be new.
	Renamed(name string)
}

// Unobserved is the Observer of a timeline whose events are long past, and must change nothing outside it.
var Unobserved Observer = unobserved{}

type unobserved struct{}

func (unobserved) Joined(Member)           {}
func (unobserved) Left(string, uint64)     {}
func (unobserved) Posted(string, Position) {}
func (unobserved) Renamed(string)          {}
func (unobserved) Withdrawn(api.Message)   {}

// writer applies events to a view. A Log and a Cache share it, so they can't come to differ.
type writer struct {
	View
	observer Observer
}

func (w writer) putHead(h Head) { w.tx.Put(w.key(heads), h) }

// advance applies an event and moves h past it. The caller stores h.
func (w writer) advance(h *Head, ev Event, b Body) {
	h.Seq, h.Hash = ev.Seq, ev.Hash
	if b != nil {
		b.apply(w, ev, h)
	}
}

// happened records an event for the readers who ask for more than messages.
func (w writer) happened(ev Event, what api.Happening) {
	what.Seq, what.At = ev.Seq, timeOf(ev.At)
	w.tx.Put(w.key(happenings).Num(ev.Seq), what)
}
