package timeline

import (
	"dshnode/node/api"
)

// Created starts every timeline, and so binds the chain to one room.
type Created struct {
	Room  string      `json:"room"`
	Name  string      `json:"name"`
	Owner api.NodeRef `json:"owner"`
}

func (Created) kind() Kind { return kindCreated }

func (b Created) apply(w writer, ev Event, _ *Head) {
	w.tx.Put(w.key(roomNames), b.Name)
	w.happened(ev, b.happening(ev))
}

func (b Created) happening(Event) api.Happening {
	return api.Happening{Kind: api.Created, By: b.Owner.Name, Room: &api.RoomRef{ID: b.Room, Name: b.Name}, Owner: &b.Owner}
}

// MemberSet adds a member, or changes its state or its alias.
type MemberSet struct {
	Member api.Member `json:"member"`
	Actor             // who added it; empty for a change
}

func (MemberSet) kind() Kind { return kindMember }

func (b MemberSet) apply(w writer, ev Event, h *Head) {
	m, known := w.Member(b.Member.ID)
	if !known {
		m.Joined = ev.Seq
		h.Members++
	}
	renamed := known && m.Alias != b.Member.Alias
	if !known || renamed || m.State != b.Member.State {
		w.happened(ev, b.happening(ev))
	}
	if renamed && w.whole {
		w.tx.Delete(w.key(aliases) + NameKey(m.Alias))
	}
	w.recount(m.Node.ID, b.Member.Node.ID, ev.Seq)
	m.Member = b.Member
	w.tx.Put(w.key(members).Str(m.ID), m)
	if w.whole {
		w.tx.Put(w.key(aliases)+NameKey(m.Alias), m.ID)
	}
	w.observer.Joined(m)
}

func (b MemberSet) happening(Event) api.Happening {
	if b.By == "" {
		return api.Happening{Kind: api.Changed, Member: &b.Member}
	}
	return api.Happening{Kind: api.Joined, Member: &b.Member, By: b.By}
}

// Removed takes a member out of the room.
type Removed struct {
	Member api.Member `json:"member"`
	Why    string     `json:"why"`
	Actor
}

func (Removed) kind() Kind { return kindRemoved }

func (b Removed) apply(w writer, ev Event, h *Head) {
	m, known := w.Member(b.Member.ID)
	if !known {
		return
	}
	h.Members--
	w.recount(m.Node.ID, "", ev.Seq)
	w.happened(ev, b.happening(ev))
	w.tx.Delete(w.key(members).Str(b.Member.ID))
	if w.whole {
		w.tx.Delete(w.key(aliases) + NameKey(b.Member.Alias))
	}
	w.observer.Left(b.Member.ID, ev.Seq)
}

func (b Removed) happening(Event) api.Happening {
	return api.Happening{Kind: api.Removed, Member: &b.Member, Why: b.Why, By: b.By}
}

// Asked shows an approval to the room, without its detail.
type Asked struct {
	api.Approval
}

func (Asked) kind() Kind { return kindApproval }

func (b Asked) apply(w writer, ev Event, _ *Head) {
	w.happened(ev, b.happening(ev))
	if key := w.key(approvals).Str(b.ID); b.State == api.ApprovalOpen {
		w.tx.Put(key, b.Approval)
	} else {
		w.tx.Delete(key)
	}
}

func (b Asked) happening(Event) api.Happening {
	return api.Happening{Kind: api.Asked, Approval: &b.Approval}
}

// Restore says that the owner went back to a backup whose timeline ended at Seq. Any later events are
// lost. Era tells this restore from any other, even of the same backup.
type Restore struct {
	Era      string `json:"era"`
	Seq      uint64 `json:"seq"`
	Messages uint64 `json:"messages"`
}

func (Restore) kind() Kind { return kindRestored }

func (b Restore) apply(w writer, ev Event, _ *Head) { w.happened(ev, b.happening(ev)) }

func (Restore) happening(Event) api.Happening { return api.Happening{Kind: api.Restored} }
