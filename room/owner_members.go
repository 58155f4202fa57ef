package room

import (
	"cmp"
	"crypto/rand"
	"fmt"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// memberNode is an owner's record of another node in its room. When the node's last member goes the record
// stays, ended, so that the node can still learn what to stop and report how things turned out.
type memberNode struct {
	Capability string `json:"capability"`
	Members    int    `json:"members"`
	Ended      string `json:"ended,omitempty"`
	Linked     bool   `json:"linked,omitempty"`  // the node has answered an invitation, so it should have a link
	Told       bool   `json:"told,omitempty"`    // since the room last moved or was restored
	Rewind     uint64 `json:"rewind,omitempty"`  // its last offer in the backup that the owner was restored from
	Changed    uint64 `json:"changed,omitempty"` // the number of the last memo that changed its members
}

func (r ownedRoom) memberNode(node string) (memberNode, bool) {
	return store.Get[memberNode](r.tx, r.key(memberNodes).Str(node))
}

func (r ownedRoom) putMemberNode(node string, n memberNode) {
	r.tx.Put(r.key(memberNodes).Str(node), n)
}

// join adds m to the room, unless it is there. Without an alias, m's own is made unique. An error has
// written nothing.
func (r owner) join(m api.Member, alias string, by timeline.Actor) (timeline.Member, error) {
	if existing, known, err := r.roster().checkJoin(m, alias); known || err != nil {
		return existing, err
	}
	if old := r.roster().replaceable(alias, m.Node.ID); alias != "" && old.ID != "" {
		r.remove(old, api.Dropped, "another session took over its alias", by)
	} else if old := r.roster().retired(cmp.Or(alias, withoutAt(m.Alias)), m.Node.ID); old.ID != "" {
		old.Alias = r.roster().formerAlias(old.Alias)
		r.log.Append(timeline.MemberSet{Member: old.Member})
	}
	if alias == "" {
		alias = r.roster().uniqueAlias(m.Alias)
	}
	if r.timeline().Head().Members >= api.MaxMembers {
		r.remove(r.roster().oldestArchived(), api.Dropped, "it was archived, and the room needed its place", by)
	}
	m.Alias = alias
	// An owner that was once a link has a record of itself. A guest has none, and so no capability and no offers.
	if s, known := r.memberNode(m.Node.ID); known || m.Node.ID != r.self() && m.Kind != api.KindGuest {
		if s.Members == 0 {
			s = memberNode{Capability: rand.Text(), Linked: s.Linked}
		}
		s.Members++
		r.putMemberNode(m.Node.ID, s)
	}
	return timeline.Member{Member: m, Joined: r.log.Append(timeline.MemberSet{Member: m, Actor: by})}, nil
}

// setState changes a member's state, and lets go of what waited for its invitation.
func (r owner) setState(m timeline.Member, state api.MemberState) {
	if m.State == state {
		return
	}
	wasHeld := m.State == api.MemberHeld
	m.State = state
	r.log.Append(timeline.MemberSet{Member: m.Member})
	if wasHeld {
		r.start(job{Kind: jobAdmit, Subject: m.ID})
	}
}

func (r owner) setClosed(m timeline.Member, closed bool) {
	if m.Kind == api.KindSession && m.Closed != closed {
		m.Closed = closed
		r.log.Append(timeline.MemberSet{Member: m.Member})
	}
}

// remove takes a member out of the room. Its deliveries that no node has yet end in state.
func (r owner) remove(m timeline.Member, state api.DeliveryState, why string, by timeline.Actor) {
	seq := r.log.Append(timeline.Removed{Member: m.Member, Why: why, Actor: by})
	if s, ok := r.memberNode(m.Node.ID); ok {
		if s.Members--; s.Members == 0 {
			s.Ended = fmt.Sprintf("this node has no member left in the room (%s: %s)", m.Alias, why)
			r.closeApprovalsOf(m.Node.ID)
		}
		r.putMemberNode(m.Node.ID, s)
	}
	if m.Kind == api.KindSession {
		r.start(job{Kind: jobStop, Subject: m.ID, UpTo: seq, State: state, Why: why})
	}
}

// expel removes a node that will never report again, and ends the deliveries that it had.
func (r owner) expel(j *job) bool {
	if !r.removeMembersOf(j) {
		return false
	}
	finished := r.deliveries().eachOpen(j, func(seq uint64, to string, t tracking) {
		switch {
		case t.Node != j.Subject || seq > j.UpTo:
		case r.deliveries().mayHaveArrived(t):
			r.deliveries().end(seq, to, api.Interrupted, j.Why+", so the outcome is unknown: it may have run", "")
		default:
			r.deliveries().end(seq, to, api.Dropped, j.Why, "")
		}
	})
	if s, _ := r.memberNode(j.Subject); finished && s.Members == 0 {
		r.tx.Delete(r.key(memberNodes).Str(j.Subject))
	}
	return finished
}

// removeMembersOf removes the members of a node that joined up to j.UpTo, until the transaction is full.
func (r owner) removeMembersOf(j *job) bool {
	for _, m := range r.timeline().Members() {
		if m.Node.ID != j.Subject || m.Joined > j.UpTo {
			continue
		}
		if r.tx.Full() {
			return false
		}
		by := r.rs.cfg.Self
		if j.On {
			by = m.Node
		}
		r.remove(m, api.Dropped, j.Why, timeline.NodeActor(by))
	}
	return true
}
