package room

import (
	"cmp"
	"fmt"
	"slices"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
	"dshnode/node/usertext"
	"dshnode/room/timeline"
)

const (
	askedAdd    = "room.add"    // an agent wants to add a session to a shared room
	askedInvite = "room.invite" // the owner wants one of this node's sessions in its room
)

// localSessions is this node's sessions in a room: which of them the room may wake, and their coming and going.
type localSessions struct{ room }

// consent is a node's own record that one of its sessions is in the room. A list of members never
// wakes a session by itself, not even one that came with the room in a transfer.
type consent struct {
	Joined   uint64 `json:"joined,omitempty"`   // the membership that it is for
	Joining  bool   `json:"joining,omitempty"`  // we asked to add it, and have not yet seen that happen
	Approval string `json:"approval,omitempty"` // the open question, while it is not yet given
}

func (r localSessions) consent(session string) (consent, bool) {
	return store.Get[consent](r.tx, r.key(consents).Str(session))
}

func (r localSessions) revoke(session string) {
	if c, ok := r.consent(session); ok {
		r.tx.Delete(r.key(consents).Str(session))
		r.tx.Delete(r.key(briefings).Str(session))
		r.rs.cfg.Approvals.Cancel(r.tx, c.Approval)
	}
}

func (r localSessions) sawJoin(m timeline.Member) {
	if c, ok := r.consent(m.ID); ok && c.Joining {
		r.tx.Put(r.key(consents).Str(m.ID), consent{Joined: m.Joined})
	}
}

// sawGone learns that a member was not in the room at seq. A later invitation may have overtaken
// that news, and is not ended by it.
func (r localSessions) sawGone(id string, seq uint64) {
	if c, ok := r.consent(id); ok && !c.Joining && c.Joined <= seq {
		r.revoke(id)
	}
}

// reconcile brings this node's consents up to a view that it has jumped to, which stands at seq.
func (r localSessions) reconcile(seq uint64) {
	for key, c := range store.Scan[consent](r.tx, store.Range{Prefix: r.key(consents)}) {
		id, _ := key.CutStr()
		if m, present := r.timeline().Member(id); present && c.Joining {
			r.sawJoin(m)
		} else if !present || m.Joined != c.Joined {
			r.sawGone(id, seq)
		}
	}
}

// admits reports whether the room may wake a session.
func (r localSessions) admits(session string) bool {
	m, ok := r.timeline().Member(session)
	if !ok || m.Node.ID != r.self() || r.Ended != "" || r.Leaving {
		return false
	}
	c, ok := r.consent(session)
	return ok && c.Approval == ""
}

// maySpeak applies what a session's own node knows better than the owner: whether its person has
// agreed to the membership, and whether it is archived. A repeat passes.
func (r localSessions) maySpeak(s submission) error {
	_, repeat := r.timeline().SeqOf(s.id(r.ID))
	m, present := r.timeline().Member(s.Author)
	session, _ := r.rs.cfg.Sessions.Session(r.tx, s.Author)
	switch {
	case repeat || !present || r.Ended != "":
		return nil
	case !r.admits(s.Author):
		return api.Errorf(api.Forbidden, "%s can't post in room %q until this node's person has approved its membership", m.Alias, r.Name)
	case session.State == api.SessionArchived:
		return api.Errorf(api.Forbidden, "%s is archived; unarchive it first", m.Alias)
	}
	return nil
}

func (r localSessions) joinable(session string) (api.Session, error) {
	s, ok := r.rs.cfg.Sessions.Session(r.tx, session)
	if !ok || s.State == api.SessionArchived {
		return s, api.Errorf(api.NotFound, "session %s is archived or does not exist, so it can't join a room", usertext.Excerpt(session, api.MaxName))
	}
	return s, nil
}

// add puts a session in the room, or queues that for the owner.
func (r localSessions) add(who api.Caller, session, alias string) error {
	s, err := r.joinable(session)
	if err != nil {
		return err
	}
	m := sessionMember(s, r.rs.cfg.Self)
	c, known := r.consent(session)
	switch o, direct := r.direct(); {
	case r.Ended != "":
		err = r.errEnded()
	case c.Approval != "":
		err = api.Errorf(api.Conflict, "the owner has already invited it; answer that with `dshnode approval allow %s`", c.Approval)
	case direct:
		var joined timeline.Member
		if joined, err = o.join(m, alias, r.actorOf(who)); err == nil {
			r.tx.Put(r.key(consents).Str(session), consent{Joined: joined.Joined})
			o.setState(joined, api.MemberActive)
		}
	case !known || c.Joining:
		r.tx.Put(r.key(consents).Str(session), consent{Joining: true})
		r.outbox().changeMember(memberChange{
			Member: session, Join: cmp.Or(alias, s.Title), Replace: alias != "", Closed: &m.Closed, State: api.MemberActive,
		})
	}
	return err
}

func (r localSessions) askToAdd(who api.Caller, s api.Session, alias string) error {
	if r.Ended != "" {
		return r.errEnded()
	}
	book := r.rs.cfg.Approvals
	if slices.ContainsFunc(book.Open(r.tx), func(a approval.Record) bool {
		return a.Kind == api.AskInvite && a.Room == r.ID && a.Session == s.ID
	}) {
		return nil
	}
	asker, _ := r.rs.cfg.Sessions.Session(r.tx, who.Session)
	_, err := book.Ask(r.tx, approval.Record{Handler: askedAdd, Subject: alias, Approval: r.askToJoin(asker.Title, s)}, r.rs.cfg.DeliveryTTL)
	return err
}

func (r localSessions) addAnswered(a approval.Record) error {
	if a.State != api.ApprovalAllowed {
		return nil
	}
	alias := a.Subject
	if alias != "" && !r.roster().available(alias, r.self()) {
		alias = r.roster().uniqueAlias(alias)
	}
	if r.admits(a.Session) {
		return nil
	}
	return r.add(api.Caller{}, a.Session, alias)
}

// considerInvited answers the owner's invitation of a session. It is held until the person here approves,
// unless the owner has the grant wake.
func (r localSessions) considerInvited(from api.Peer, req inviteRequest) (api.MemberState, error) {
	s, err := r.joinable(req.Session)
	if err != nil {
		return "", err
	}
	c, known := r.consent(s.ID)
	if known && !c.Joining && c.Joined != req.Joined {
		r.revoke(s.ID) // that was for a membership which has ended
		known = false
	}
	if !known {
		c = consent{Joined: req.Joined}
		if !from.Has(api.GrantWake) {
			c.Approval, err = r.rs.cfg.Approvals.Ask(r.tx, approval.Record{
				Handler: askedInvite, Peer: from.ID, Approval: r.askToJoin(from.Name, s),
			}, r.rs.cfg.DeliveryTTL)
		}
		r.tx.Put(r.key(consents).Str(s.ID), c)
	}
	if c.Approval != "" {
		return api.MemberHeld, err
	}
	if err == nil {
		// In case the answer to this call is lost, and the owner has a member that it believes held.
		r.destination().changeMember(memberChange{Member: s.ID, Joined: c.Joined, State: api.MemberActive})
	}
	return api.MemberActive, err
}

func (r localSessions) askToJoin(requester string, s api.Session) api.Approval {
	return api.Approval{
		Kind: api.AskInvite, Room: r.ID, Session: s.ID, Requester: requester,
		Capability: fmt.Sprintf("add session %q to room %q", s.Title, r.Name),
		Detail: fmt.Sprintf("Every member of %s's room %q could then wake session %q, which works in %s. "+
			"That includes members who join later, on nodes that you never paired with.", r.Owner.Name, r.Name, s.Title, s.Workspace),
	}
}

func (r localSessions) inviteAnswered(a approval.Record) error {
	c, ok := r.consent(a.Session)
	if !ok || c.Approval != a.ID {
		return nil
	}
	if a.State != api.ApprovalAllowed {
		r.revoke(a.Session)
		r.destination().changeMember(memberChange{Member: a.Session, Joined: c.Joined, Declined: true, Gone: "its invitation was " + string(a.State)})
		return nil
	}
	if _, err := r.joinable(a.Session); err != nil {
		return err
	}
	c.Approval = ""
	r.tx.Put(r.key(consents).Str(a.Session), c)
	r.destination().changeMember(memberChange{Member: a.Session, Joined: c.Joined, State: api.MemberActive})
	return nil
}

func (r localSessions) showArchived(session string, archived bool) {
	state := api.MemberActive
	if archived {
		state = api.MemberArchived
	}
	switch c, ok := r.consent(session); {
	case ok && c.Approval == "":
		r.destination().changeMember(memberChange{Member: session, Joined: c.Joined, State: state})
	case ok && archived:
		r.rs.cfg.Approvals.Cancel(r.tx, c.Approval)
	}
}

func (r localSessions) showClosed(session string, closed bool) {
	if c, ok := r.consent(session); ok {
		r.destination().changeMember(memberChange{Member: session, Joined: c.Joined, Closed: &closed})
	}
}

// forget takes a deleted session out of the room, and reports whether it has finished. What the session has posted stays, and
// what it has queued still goes out. Only the posts that were refused go with it.
func (r localSessions) forget(session string) bool {
	for key, u := range store.Scan[unsent](r.tx, store.Range{Prefix: r.key(refusals)}) {
		if r.tx.Full() {
			return false
		}
		if id, _ := key.CutStr(); u.Author == session && u.Lost == "" {
			r.tx.Erase()
			r.outbox().discardPost(id)
			if _, committed := r.timeline().SeqOf(id); !committed && len(u.Files) > 0 {
				r.rs.cfg.Files.Erase(r.tx, r.files(id))
			}
		}
	}
	m, present := r.timeline().Member(session)
	if _, agreed := r.consent(session); agreed || present && m.Node.ID == r.self() {
		r.revoke(session)
		r.destination().changeMember(memberChange{Member: session, Gone: "the session was deleted"})
	}
	for _, table := range []store.Key{bookmarks, imported} {
		if key := r.key(table).Str(session); r.tx.Has(key) {
			r.tx.Delete(key)
		}
	}
	return true
}
