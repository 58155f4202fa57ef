package room

import (
	"time"

	"dshnode/node/api"
	"dshnode/room/timeline"
)

// maxDelegation bounds how many askers, each working for the one before, are searched for a task that has stalled.
const maxDelegation = 32

// ending is how a delivery has just ended.
type ending struct {
	timeline.DeliveryChanged
	by api.Stopper
}

// ended tells whoever waits for a delivery why no answer is coming, if that is so.
func (r deliverer) ended(e ending) {
	v := r.timeline()
	m, _ := v.Message(e.Seq)
	q, asked := v.QuestionOf(m, e.To)
	withdrawn := m.Withdrawn() || m.Gives() && v.Asking(m).Withdrawn()
	mayWake := !withdrawn && e.by.MayWake(m.Stall != nil)
	if e.State != api.Done && e.State != api.Handed && asked && !withdrawn && v.Stands(q) {
		if e.by != api.StoppedByAsker {
			r.tell(q, r.stall(q, m.ID, e), mayWake)
		}
		if q.Gives() {
			return // its offerer knows why there is no report
		}
	}
	if !asked {
		q, asked = v.Message(m.Question)
	}
	for depth := 0; asked && depth < maxDelegation; depth++ {
		if q.Gives() && v.Stands(q) {
			r.checkReported(q, mayWake)
			return
		}
		q, asked = v.Message(v.Asking(q).Question)
	}
}

// checkReported tells the offerer of the open task that q gave, once nothing is left that could lead to its report.
func (r deliverer) checkReported(q timeline.Message, mayWake bool) {
	v, assignee := r.timeline(), q.Task.Assignee.ID
	if d, _ := v.Delivery(q.Seq, assignee); d.State == api.Done && !v.InProgress(q, timeline.DeliveryRef{}) && !v.ToldUnreported(q) {
		r.tell(q, r.unreported(q), mayWake)
	}
}

func (r deliverer) stall(q timeline.Message, messageID string, e ending) api.Stall {
	to, _ := r.timeline().LastKnown(e.To)
	s := api.Stall{Message: messageID, To: to, State: e.State, Detail: e.Detail, StoppedBy: e.by}
	if q.Gives() {
		s.Task = q.Task.ID
	}
	return s
}

func (r deliverer) unreported(q timeline.Message) api.Stall {
	return api.Stall{Message: q.ID, Task: q.Task.ID, To: q.Task.Assignee, State: api.Done}
}

// listener returns the agent that asked q, if it is still here and takes notices.
func (r deliverer) listener(q timeline.Message) (timeline.Member, bool) {
	asking := r.timeline().Asking(q)
	m, present := r.timeline().Member(asking.Author.ID)
	return m, present && asking.TakesNotices && m.State != api.MemberArchived
}

// tell wakes the agent that asked q with a notice or, failing that, reports to the person of the asker's node.
func (r deliverer) tell(q timeline.Message, s api.Stall, mayWake bool) {
	asker, listens := r.listener(q)
	if asker.ID == s.To.ID {
		return // a task was handed back to its offerer
	}
	if !mayWake || !listens || r.checkHeldLimit(s.To, []timeline.Member{asker}) != nil {
		r.reportStall(r.timeline().Asking(q).Author, s)
		return
	}
	// The id makes it the only one of its kind, however often the delivery is retried.
	id := api.MessageID.Derive(r.ID, "notice", q.ID, s.To.ID, s.Kind())
	if _, told := r.timeline().SeqOf(id); told {
		return
	}
	// It is the silent member's, so that it is trusted and counted as a reply of that member's would be.
	owner(r).append(timeline.Envelope{
		ID: id, Author: s.To, ReplyTo: q.ID, Root: r.timeline().RootOf(q.Seq), Automatic: api.AutoNotice, Stall: &s,
		Thread: q.Thread, ForGuest: q.ForGuest, Behind: q.Behind,
	}, api.Content{Text: s.Summary()}, []timeline.Member{asker})
	r.dispatchLater()
}

// nodeOf returns the id of the node whose person hears of a member's stalls. A guest has none, and its job may not have
// waited, so that is the owner.
func (r room) nodeOf(asker api.Member) string {
	if asker.Kind == api.KindGuest {
		return r.Owner.ID
	}
	return asker.Node.ID
}

// reportStall offers a stall to the person of the asker's node, unless that person has just caused it.
func (r deliverer) reportStall(asker api.Member, s api.Stall) {
	node := r.nodeOf(asker)
	if n, _ := r.memberNode(node); s.DecidedAt(r.self()) == node || node != r.self() && n.Members == 0 {
		return
	}
	seq, _ := r.timeline().SeqOf(s.Message)
	m, _ := r.timeline().Message(seq)
	_, last, _ := r.timeline().TaskSteps(s.Task)
	r.offer(node, offer{Seq: seq, Session: node, Stall: &api.StallReport{Stall: s, Step: last.Seq, Asker: asker, Sender: m.Author}})
	r.dispatchLater()
}

// dispatchLater is dispatch in a transaction of its own. A delivery may end in the midst of a dispatch, or of
// a change of the sessions, and neither can be entered again.
func (r deliverer) dispatchLater() {
	if q := r.queue(r.self()); q.Sent < q.Tail {
		r.postpone(job{Room: r.ID, Kind: jobDispatch})
	}
}

// takeStall passes the owner's report on to this node's person.
func (r intake) takeStall(o offer) {
	s := *o.Stall
	if r.rs.cfg.Stalled == nil || !validStall(s.Stall) || !validMember(s.Asker) || r.nodeOf(s.Asker) != r.self() {
		return
	}
	if !validMember(s.Sender) {
		s.Sender = api.Member{}
	}
	s.Room, s.Seq, s.Since, s.Detail = new(r.ref()), o.Seq, time.Now().UTC(), sanitize(s.Detail)
	r.rs.cfg.Stalled(r.tx, s)
}
