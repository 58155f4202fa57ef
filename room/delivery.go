package room

import (
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// stopRequested starts the detail of a delivery that only its node can now call off.
const stopRequested = "stop requested"

// deliverer is the part of an owner that sees each delivery to its end: it queues offers for the nodes,
// takes their receipts, holds what needs a person's approval, and expires what waits too long.
type deliverer owner

// tracking is what an owner needs to know of a delivery until it ends.
type tracking struct {
	Node      string     `json:"node"`
	Hold      holdReason `json:"hold,omitempty"`
	Offer     uint64     `json:"offer,omitempty"`  // its place in the node's queue, if it has one
	Stop      string     `json:"stop,omitempty"`   // why its node has been asked to call it off
	Interrupt bool       `json:"cut,omitempty"`    // and to stop its turn, if that has started
	Waiting   time.Time  `json:"waiting,omitzero"` // since when, if its node has not confirmed it
}

func (r deliverer) tracking(seq uint64, to string) (tracking, bool) {
	return store.Get[tracking](r.tx, r.key(openDeliveries).Str(to).Num(seq))
}

// track puts a delivery in the queues and counts that t calls for, and takes it out of those that
// it was in. In a state that has ended, it is in none.
func (r deliverer) track(seq uint64, to string, t tracking, state api.DeliveryState) {
	key := r.key(openDeliveries).Str(to).Num(seq)
	old, wasOpen := r.tracking(seq, to)
	if !state.Open() {
		t = tracking{}
	}
	// A turn that has ended by itself must still hear that it was interrupted, or it could be retried.
	if old.Offer != 0 && old.Offer != t.Offer && (!old.Interrupt || state.Open()) {
		r.tx.Delete(r.key(offers).Str(old.Node).Num(old.Offer))
	}
	r.recountHeld(seq, to, old.Hold, t.Hold)
	if !state.Open() {
		if wasOpen {
			r.tx.Delete(key)
			r.Budget.Track(r.tx, -1)
		}
		return
	}
	if !wasOpen {
		r.Budget.Track(r.tx, 1)
	}
	unconfirmed := state == api.Pending || state == api.Held
	if !unconfirmed {
		t.Waiting = time.Time{}
	} else if t.Waiting.IsZero() {
		t.Waiting = time.Now()
	}
	if t.Offer == 0 && (t.Stop != "" || unconfirmed && t.Hold == notHeld) {
		t.Offer = r.offer(t.Node, offer{Seq: seq, Session: to, Stop: t.Stop, Interrupt: t.Interrupt})
	}
	r.tx.Put(key, t)
}

// update records a delivery's new state in the timeline, and tracks it as t.
func (r deliverer) update(b timeline.DeliveryChanged, t tracking) {
	r.log.Append(b)
	r.track(b.Seq, b.To, t, b.State)
}

// end ends a delivery in the owner's own right. by is whose decision that was, if anybody's.
func (r deliverer) end(seq uint64, to string, state api.DeliveryState, why string, by api.Stopper) {
	change := timeline.DeliveryChanged{Seq: seq, To: to, State: state, Detail: why}
	r.update(change, tracking{})
	r.ended(ending{change, by})
}

// mayHaveArrived reports whether the delivery's node may have it.
func (r deliverer) mayHaveArrived(t tracking) bool {
	return t.Hold == notHeld && (t.Offer == 0 || t.Stop != "" || t.Offer <= r.queue(t.Node).Sent)
}

// stop calls off a delivery. If its node may have it, only that node can say how it ended.
func (r deliverer) stop(seq uint64, to string, t tracking, state api.DeliveryState, why string) {
	switch {
	case !r.mayHaveArrived(t) && state == api.Rejected: // its invitation was declined
		r.end(seq, to, state, why, api.StoppedByPerson)
	case !r.mayHaveArrived(t):
		r.end(seq, to, state, why, "")
	case t.Stop == "":
		d, _ := r.timeline().Delivery(seq, to)
		t.Stop, t.Offer = why, 0
		r.update(timeline.DeliveryChanged{Seq: seq, To: to, State: d.State, Detail: stopRequested + ": " + why}, t)
	}
}

// eachOpen calls fn for the room's open deliveries from j.From on, until the transaction is full. It reports whether that was all.
func (r deliverer) eachOpen(j *job, fn func(seq uint64, to string, t tracking)) bool {
	for key, t := range store.Scan[tracking](r.tx, store.Range{Prefix: r.key(openDeliveries), From: j.From}) {
		if r.tx.Full() {
			j.From = key
			return false
		}
		to, rest := key.CutStr()
		seq, _ := rest.CutNum()
		fn(seq, to, t)
	}
	return true
}

// eachOpenOf calls fn for a member's deliveries from j.From on, until the transaction is full.
func (r deliverer) eachOpenOf(j *job, fn func(seq uint64, t tracking)) bool {
	defer r.dispatch()
	for key, t := range store.Scan[tracking](r.tx, store.Range{Prefix: r.key(openDeliveries).Str(j.Subject), From: j.From}) {
		if r.tx.Full() {
			j.From = key
			return false
		}
		seq, _ := key.CutNum()
		fn(seq, t)
	}
	return true
}

func (r deliverer) stopAll(j *job) bool {
	return r.eachOpenOf(j, func(seq uint64, t tracking) {
		if seq < j.UpTo {
			r.stop(seq, j.Subject, t, j.State, j.Why)
		}
	})
}

// receive takes a receipt from node. The highest revision wins, over any state that the owner set.
func (r deliverer) receive(node string, receipt api.Receipt) {
	d, ok := r.timeline().Delivery(receipt.Seq, receipt.Session)
	if seq, _ := r.timeline().SeqOf(receipt.Message); receipt.Message != "" && seq != receipt.Seq {
		return // it is about a message that a restore has lost
	}
	if !ok || d.Node != node || receipt.Rev <= d.Rev || d.State == api.Held {
		return
	}
	switch receipt.State {
	case api.Delivered, api.Running, api.Done, api.Failed, api.Handed, api.Interrupted, api.Rejected, api.Dropped:
	default:
		return // the other states are the owner's to set
	}
	t, _ := r.tracking(receipt.Seq, receipt.Session)
	t.Node = node
	detail := sanitize(receipt.Detail)
	if t.Stop == "" {
		t.Offer = 0
	} else if receipt.State.Open() {
		detail = stopRequested + ": " + t.Stop
	}
	change := timeline.DeliveryChanged{Seq: receipt.Seq, To: receipt.Session, State: receipt.State, Detail: detail, Rev: receipt.Rev}
	r.update(change, t)
	if !receipt.State.Open() && receipt.State != d.State {
		r.ended(ending{change, knownStopper(receipt.StoppedBy)})
	}
}

// callOff stops the work on a task for good: the delivery at gave, which gave it to its assignee, and those that go on with it.
func (r deliverer) callOff(gave uint64, assignee, why string) {
	if t, open := r.tracking(gave, assignee); open {
		r.stopTurn(gave, assignee, t, why)
	} else if d, _ := r.timeline().Delivery(gave, assignee); d.Rev > 0 && (d.State == api.Failed || d.State == api.Interrupted) {
		r.offer(d.Node, offer{Seq: gave, Session: assignee, Stop: why, Interrupt: true}) // so that it can't be retried
	}
	r.start(job{Kind: jobCallOff, Subject: assignee, UpTo: gave, Why: why})
}

// callOffResumed is jobCallOff.
func (r deliverer) callOffResumed(j *job) bool {
	return r.eachOpenOf(j, func(seq uint64, t tracking) {
		if seq <= j.UpTo || t.Interrupt {
			return
		}
		m, _ := r.timeline().Message(seq)
		if q, _ := r.timeline().QuestionOf(m, j.Subject); q.Seq == j.UpTo {
			r.stopTurn(seq, j.Subject, t, j.Why)
		}
	})
}

// stopTurn is stop that also ends a turn which has started.
func (r deliverer) stopTurn(seq uint64, to string, t tracking, why string) {
	if t.Stop != "" { // it was only asked not to start
		t.Stop, t.Offer = "", 0
	}
	t.Interrupt = true
	r.stop(seq, to, t, api.Dropped, why)
}

// retract drops a withdrawn message's deliveries, and then has every node that may have its content erase
// it.
func (r deliverer) retract(j *job) bool {
	defer r.dispatch()
	r.tx.Erase()
	m, _ := r.timeline().MessageByID(j.Subject)
	carriers := r.timeline().MessagesCarrying(m)
	nodes := []string{r.self()}
	for key := range store.Keys(r.tx, store.Range{Prefix: r.key(memberNodes)}) {
		if node, _ := key.CutStr(); node != r.self() {
			nodes = append(nodes, node)
		}
	}
	slices.Sort(nodes)
	for _, m := range carriers {
		for _, to := range m.Mentions {
			if t, open := r.tracking(m.Seq, to); open && t.Stop == "" {
				if r.tx.Full() {
					return false
				}
				r.stop(m.Seq, to, t, api.Dropped, whyWithdrawn)
			}
		}
	}
	for _, m := range carriers {
		for _, node := range nodes {
			if at := store.Key("").Num(m.Seq).Str(node); at > j.From {
				if r.tx.Full() {
					return false
				}
				r.offer(node, offer{Erase: m.ID, Withdrawn: m.ID == j.Subject})
				j.From = at
			}
		}
	}
	return true
}
