package timeline

import (
	"cmp"
	"iter"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
)

// maxOpenTasks is how many of the newest open tasks Standstills looks at.
const maxOpenTasks = 1000

// Standstill is an open task that nobody is working on.
type Standstill struct {
	Offer    Message
	Assignee api.Member
	Delivery api.Delivery // the assignee's last; it has no state if the assignee is a person
	Seq      uint64       // of that delivery's message
	Since    time.Time
}

// Standstills yields, newest first, those among the tasks of the offerers that a function picks.
func (v View) Standstills(offerer func(api.Member) bool) iter.Seq[Standstill] {
	return func(yield func(Standstill) bool) {
		looked := 0
		for seq := range v.offersOf(store.Range{Prefix: v.key(tasks), Reverse: true}, api.OpenTasks) {
			if looked++; looked > maxOpenTasks {
				return
			}
			offer, _ := v.Message(seq)
			if !offerer(offer.Author) {
				continue
			}
			if s, still := v.Standstill(offer.ID, 0, 0); still && !v.mayReport(s) && !yield(s) {
				return
			}
		}
	}
}

// mayReport reports whether an assignee whose turn ended well may be waiting for work that it has asked of others.
// A cache can't tell, so a link hears from the owner when that is over.
func (v View) mayReport(s Standstill) bool {
	m, present := v.Member(s.Assignee.ID)
	if !present || m.State == api.MemberArchived || s.Delivery.State != api.Done {
		return false
	}
	gave, _ := v.Message(s.Seq)
	return !v.whole || v.InProgress(gave, DeliveryRef{})
}

// Standstill reports whether a task is open, and its assignee has gone or has not moved it on: it has taken no
// step since its turn for the message at seq ended, or none after the one at step. A seq of 0 stands for the step
// that gave it the task.
func (v View) Standstill(task string, seq, step uint64) (Standstill, bool) {
	offer, last, ok := v.TaskSteps(task)
	if !ok || !TaskState(offer, last).Open() {
		return Standstill{}, false
	}
	s := Standstill{Offer: offer, Assignee: v.Renamed(last.Task.Assignee), Seq: cmp.Or(seq, last.Task.Gave, last.Seq), Since: timeOf(last.At)}
	d, delivered := v.Delivery(s.Seq, s.Assignee.ID)
	s.Delivery = d.Delivery
	unmoved := delivered && !d.Since.Before(s.Since)
	if unmoved {
		s.Since = d.Since
	}
	m, present := v.Member(s.Assignee.ID)
	switch {
	case !present:
		return s, true
	case !delivered || d.State.Open():
		return s, false
	}
	if _, held := v.HeldReport(task, m.ID); held {
		return s, false
	}
	return s, m.State == api.MemberArchived || (unmoved || last.Seq == step) && d.State != api.Handed
}
