package inbox

import (
	"cmp"

	"dshnode/bridge/catalog"
	"dshnode/node/api"
	"dshnode/node/store"
)

// Why a message that was sent with --now does not go first.
const (
	notEntitled = "it waits its turn, since only the session's person, a person with the grant manage there and the sender " +
		"of the running message may interrupt"
	notKnown    = "it waits its turn, since only the room's owner says who sent it, and the owner lacks the grant wake there"
	notManaged  = "it waits its turn, since a session in another program can't be interrupted"
	notTrusted  = "it has interrupted the turn but waits behind others' mail, since its sender lacks the grant wake there"
	notFewAhead = "it has interrupted the turn but waits behind the inbox, since too many others have gone first"
)

// enqueueNow puts a message that asks to go first where its sender may put it, and stops the turn that it may stop.
func (in *Inboxes) enqueueNow(tx *store.Tx, d *Delivery) {
	s, _ := catalog.Load(tx, d.To)
	current := cmp.Or(Running(tx, s.ID), Suspended(tx, s.ID))
	known := d.Wake.Room == nil || in.cfg.Rooms.KnowsSender(tx, d.Message.Wake(tx, d.To))
	ahead := cmp.Or(current, in.awaitingFiles(tx, s.ID))
	steers, asked := known && in.steers(d.Wake.From), ahead != nil && in.asked(d.Wake, ahead.Wake, known)
	switch {
	case current == nil && Of(s.ID).Len(tx) == 0 && (!s.Attached() || in.cfg.RunnerOf(s).WhyWaiting(tx, s.ID, false) == ""):
		// Nothing is in its way.
	case s.Attached():
		d.NotFirst = notManaged
	case !steers && !asked && in.steers(d.Wake.From):
		d.NotFirst = notKnown
	case !steers && !asked:
		d.NotFirst = notEntitled
	default:
		in.interrupt(tx, d, current, steers)
		switch {
		case !steers && (!known || !in.wakes(d.Wake.From.Node.ID)) && othersWait(tx, d):
			d.NotFirst = notTrusted
		case len(leaders(tx, s.ID)) >= maxLeaders:
			d.NotFirst = notFewAhead
		default:
			d.First = true
			in.Requeue(tx, d)
			return
		}
	}
	in.pushBack(tx, d)
}

// awaitingFiles returns the first delivery of an inbox if that lacks its files, or nil. Its sender may pass it.
func (in *Inboxes) awaitingFiles(tx *store.Tx, session string) *Delivery {
	if q := Of(session); q.Len(tx) > 0 {
		if d := MustLoad(tx, q.Front(tx)); in.lacksFiles(tx, d) {
			return d
		}
	}
	return nil
}

// interrupt ends the current turn, if there is one, for d.
func (in *Inboxes) interrupt(tx *store.Tx, d, current *Delivery, steers bool) {
	if current == nil {
		return
	}
	d.Interrupts = true
	h := Halt{Why: "its sender interrupted the turn with another message"}
	switch q := current.Wake.Question(); {
	case q != nil && sameMember(d.Wake.From, q.Asker):
		h.By = api.StoppedByAsker
	case steers:
		h = Halt{Why: "a person interrupted the turn with another message", By: api.StoppedByPerson}
	case q == nil: // or else the sender of an answer has cut short the work for somebody else, who must be told
		h.By = api.StoppedByAsker
	}
	if current.State == api.Running {
		in.cfg.Halt(tx, d.To, h)
		return
	}
	Of(d.To).Pop(tx)
	in.EndSuspended(tx, current, h.Ending())
}

// steers reports whether a member is this node's person, or that of a peer with the grant manage. An agent has
// no share in its node's grant.
func (in *Inboxes) steers(m api.Member) bool {
	peer, _ := in.cfg.Peers.Peer(m.Node.ID)
	return m.Kind == api.KindPerson && m.ID == m.Node.ID && (m.ID == in.cfg.Self.ID || peer.Has(api.GrantManage))
}

func (in *Inboxes) wakes(node string) bool {
	peer, _ := in.cfg.Peers.Peer(node)
	return node == in.cfg.Self.ID || peer.Has(api.GrantWake)
}

// asked reports whether w is from the sender of the message that is being worked on, or of the question that this
// resumes. A room's owner may say so of two messages in its own room, but never of this node's members.
func (in *Inboxes) asked(w, current api.Wake, known bool) bool {
	if !known && (w.From.Node.ID == in.cfg.Self.ID || current.Room == nil || current.Room.ID != w.Room.ID) {
		return false
	}
	q := current.Question()
	return sameMember(w.From, current.From) || q != nil && sameMember(w.From, q.Asker)
}

func sameMember(a, b api.Member) bool { return a.ID == b.ID && a.Node.ID == b.Node.ID }

// othersWait reports whether d's inbox has mail from anyone but d's sender, or from anywhere but its room.
func othersWait(tx *store.Tx, d *Delivery) bool {
	for _, number := range Of(d.To).All(tx) {
		w := MustLoad(tx, number).Wake
		if !sameMember(w.From, d.Wake.From) || d.Wake.Room != nil && (w.Room == nil || w.Room.ID != d.Wake.Room.ID) {
			return true
		}
	}
	return false
}

// maxLeaders bounds the deliveries that keep their places at the front of an inbox.
const maxLeaders = 16

// leaders returns the deliveries at the front of an inbox that nothing may pass: a suspended turn, and those that
// have gone first.
func leaders(tx *store.Tx, session string) (list []*Delivery) {
	for _, number := range Of(session).All(tx) {
		d := MustLoad(tx, number)
		if d.Suspension == nil && !d.First {
			break
		}
		list = append(list, d)
	}
	return list
}
