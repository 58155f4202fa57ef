package room

import (
	"cmp"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/usertext"
	"dshnode/room/timeline"
)

func (r owner) report(receipt api.Receipt)  { r.deliveries().receive(r.self(), receipt) }
func (r owner) changeMember(c memberChange) { r.receiveChange(r.rs.asPeer(), c) }

// showApproval also tells a task's offerer if a report that was held has come to nothing.
func (r owner) showApproval(a api.Approval) {
	r.log.Append(timeline.Asked{Approval: a})
	_, last, known := r.timeline().TaskSteps(a.Task)
	if !known || a.State == api.ApprovalOpen || !last.Task.State.Open() || last.Task.Assignee.ID != a.Session {
		return
	}
	gave := cmp.Or(last.Task.Gave, last.Seq)
	if d, _ := r.timeline().Delivery(gave, a.Session); d.State == api.Done {
		r.deliveries().ended(ending{DeliveryChanged: timeline.DeliveryChanged{Seq: gave, To: a.Session, State: api.Done}})
	}
}

// receiveMemo acts on a memo from a link. One that makes no sense any more is ignored, since
// the link could do nothing better than drop it.
func (r owner) receiveMemo(from api.Peer, n memo) {
	s, _ := r.memberNode(from.ID)
	switch {
	case n.Receipt != nil:
		r.deliveries().receive(from.ID, *n.Receipt)
	case n.Leave:
		r.start(job{Kind: jobExpel, Subject: from.ID, UpTo: r.timeline().Head().Seq, Why: "its node left the room", On: true})
	case n.Withdraw != "":
		if m, ok := r.timeline().MessageByID(n.Withdraw); ok && (speaksFor(from.ID, n.By, m.Author) || r.hasOwnersRights(from.ID, n.By)) {
			r.withdraw(m, r.actorOn(from, n.By))
		} else if !ok {
			r.dropUnclaimed(from.ID, n.Withdraw)
		}
	case n.Abandon != "":
		r.dropUnclaimed(from.ID, n.Abandon)
	case s.Members == 0: // a node with no member may only report, leave and withdraw
	case n.Change != nil && n.Number > s.Changed: // a repeat could bring back a member removed since
		s.Changed = n.Number
		r.putMemberNode(from.ID, s)
		r.receiveChange(from, *n.Change)
	case n.Approval != nil:
		r.receiveApproval(from, *n.Approval)
	}
}

func (r owner) receiveChange(from api.Peer, c memberChange) {
	m, known := r.timeline().Member(c.Member)
	switch {
	case known && (m.Node.ID != from.ID || c.Joined != 0 && c.Joined != m.Joined):
	case c.Join != "" && known:
		r.setState(m, api.MemberActive)
		m.State = api.MemberActive
		r.log.Append(timeline.MemberSet{Member: m.Member}) // the link waits to see this
	case c.Join != "" && api.SessionID.Valid(c.Member) && isName(c.Join):
		// The link checked the room's limit itself, and shows the member as held if it lost a race.
		joiner, alias := sessionMember(api.Session{ID: c.Member, Title: c.Join}, from.Ref()), ""
		joiner.Closed = c.Closed != nil && *c.Closed
		if c.Replace && r.roster().replaceable(c.Join, from.ID).ID != "" {
			alias = c.Join
		}
		_, _ = r.join(joiner, alias, timeline.NodeActor(from.Ref()))
	case !known:
	case c.Closed != nil:
		r.setClosed(m, *c.Closed)
	case c.Gone != "" && c.Declined:
		r.remove(m, api.Rejected, sanitize(c.Gone), timeline.NodeActor(from.Ref()))
	case c.Gone != "":
		r.remove(m, api.Dropped, sanitize(c.Gone), r.actorOn(from, c.By))
	case m.Kind == api.KindSession && (c.State == api.MemberActive || c.State == api.MemberArchived):
		r.setState(m, c.State)
	}
}

// receiveApproval shows the room an approval of another node's, which speaks only for itself.
func (r owner) receiveApproval(from api.Peer, a api.Approval) {
	if !api.ApprovalID.Valid(a.ID) {
		return
	}
	old, known := r.timeline().Approval(a.ID)
	if known && (old.Node.ID != from.ID || a.State == old.State) {
		return
	}
	if a.State == api.ApprovalOpen && len(r.timeline().ApprovalsOf(from.ID)) >= approval.MaxPerPeer {
		return
	}
	if m, ok := r.timeline().Member(a.Session); !ok || m.Node.ID != from.ID {
		a.Session = ""
	}
	if a.Session == "" || !api.MessageID.Valid(a.Task) {
		a.Task = ""
	}
	short := func(s string) string { return usertext.Excerpt(sanitize(s), 2*api.MaxName) }
	r.showApproval(api.Approval{
		ID: a.ID, Kind: api.ApprovalKind(short(string(a.Kind))), Node: from.Ref(), Requester: short(a.Requester),
		Capability: short(a.Capability), State: api.ApprovalState(short(string(a.State))), ExpiresAt: a.ExpiresAt,
		Action: short(a.Action), Room: r.ID, Session: a.Session, DecidedBy: short(a.DecidedBy), Task: a.Task,
	})
}

// closeApprovalsOf stops showing the approvals of a node that can no longer say how they end.
func (r owner) closeApprovalsOf(node string) {
	for _, a := range r.timeline().ApprovalsOf(node) {
		a.State = api.ApprovalCancelled
		r.showApproval(a)
	}
}

// actorOn is the actor for what a link asks in the name of one of its members.
func (r owner) actorOn(link api.Peer, memberID string) timeline.Actor {
	a := timeline.NodeActor(link.Ref())
	if m, ok := r.timeline().Member(memberID); ok && m.Node.ID == link.ID {
		a.Party = m.Party()
	}
	return a
}
