package room

import (
	"context"

	"dshnode/node/api"
	"dshnode/node/store"
)

// Venue is a room as it stands for a session that wants to bring in a new one.
type Venue struct {
	api.RoomRef
	Owner  api.NodeRef
	Shared bool // a node without the grant wake has a say in it
}

// Venue finds a room that a session is in, and that can take one more member.
func (rs *Rooms) Venue(tx *store.Tx, session, ref string) (Venue, error) {
	who := api.Caller{Session: session}
	r, err := rs.findFor(tx, who, ref)
	if err == nil && r.Ended != "" {
		err = r.errEnded()
	}
	if err == nil {
		r, err = rs.enter(tx, who, r.ID)
	}
	if err != nil {
		return Venue{}, err
	}
	_, _, err = r.roster().checkJoin(api.Member{ID: api.SessionID.New(), Node: rs.cfg.Self}, "")
	return Venue{r.ref(), r.Owner, r.shared()}, err
}

// Enlist adds a session at another's request, or queues that for the owner. The caller has the person's consent.
func (rs *Rooms) Enlist(tx *store.Tx, by, roomID, session string) error {
	who := api.Caller{Session: by}
	r, err := rs.enter(tx, who, roomID)
	if err != nil {
		return err
	}
	return r.sessions().add(who, session, "")
}

// Place returns a session's alias in a room. Without one, coming says whether the owner may yet take it in.
func (rs *Rooms) Place(tx *store.Tx, roomID, session string) (alias string, coming bool) {
	r, ok := rs.open(tx, roomID)
	if !ok || r.Ended != "" || r.Leaving {
		return "", false
	}
	if m, _ := r.timeline().Member(session); r.sessions().admits(session) {
		return m.Alias, false
	}
	c, _ := r.sessions().consent(session)
	return "", c.Joining
}

// Awaited is a room that has yet to take a session in, and the name of its owner.
type Awaited struct {
	Room  api.RoomRef
	Owner string
}

// Joining returns, by session, a room whose owner has yet to take it in.
func (rs *Rooms) Joining(tx *store.Tx) map[string]Awaited {
	all := map[string]Awaited{}
	for _, r := range rs.all(tx) {
		if r.Ended != "" || r.Leaving {
			continue
		}
		for key := range store.Keys(tx, store.Range{Prefix: r.key(consents)}) {
			id, _ := key.CutStr()
			if c, _ := r.sessions().consent(id); c.Joining && !r.sessions().admits(id) {
				all[id] = Awaited{Room: r.ref(), Owner: r.Owner.Name}
			}
		}
	}
	return all
}

// AwaitPlace waits a while for an owner that is in reach to take a session in.
func (rs *Rooms) AwaitPlace(ctx context.Context, roomID, session string) {
	rs.awaitOwner(ctx, roomID, func(r room) bool { return r.sessions().admits(session) })
}

// Offer offers a session's task inside the caller's transaction: in the timeline if it can, or else in the outbox.
// cause is the id of the room's message that the session was working on, if any. An error has written nothing.
func (rs *Rooms) Offer(tx *store.Tx, by api.Caller, roomID, cause string, t api.TaskRequest) error {
	session, _ := rs.cfg.Sessions.Session(tx, by.Session)
	s := submission{Key: t.Key, Content: t.Content(), Action: api.Offer, Mentions: []string{t.To}, TakesNotices: session.Engine != api.ExecEngine}
	s.Typed, s.Threads = mentionDigest(s.Mentions), by.Threads
	err := rs.postForTurn(tx, api.Wake{Room: &api.RoomRef{ID: roomID}, Session: by.Session, MessageID: cause}, func(room) submission { return s })
	if r, ok := rs.open(tx, roomID); ok && err == nil {
		r.cancelAgain(by.Session, api.PostID(roomID, by.Session, t.Key))
	}
	return err
}

// cancelAgain puts a session's cancel behind the offer of its task, if it was queued before that. A lead has the task's id
// before there is a task, and the owner refuses to cancel what it doesn't know.
func (r room) cancelAgain(session, task string) {
	early := store.All[unsent](r.tx, r.key(refusals))
	for _, u := range r.outbox().queued() {
		early = append(early, u)
	}
	for _, u := range early {
		if u.Action == api.Cancel && u.Task == task && u.Author == session {
			r.outbox().discardPost(u.id(r.ID))
			if _, err := r.destination().post(u.submission); err == nil {
				return
			}
		}
	}
}
