package room

import (
	"cmp"
	"slices"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// place decides which guest's thread a message belongs to, if any, and whether its wakes are the guest's. claimed is the
// threads for which the author's node says that the author works. Call it after trace.
func (r owner) place(e *timeline.Envelope, claimed api.Threads) {
	v := r.timeline()
	cause, _ := v.MessageByID(e.Cause)
	about, _ := v.MessageByID(e.ReplyTo)
	if e.Task != nil && e.Task.Action != api.Offer {
		about, _ = v.Message(e.Task.Offer)
	}
	if cause.ForGuest {
		claimed = cause.Thread.Only().And(claimed)
	}
	if about.ForGuest && e.Automatic != "" { // an answer has its asker go on with the guest's work
		claimed = claimed.And(about.Thread.Only())
	}
	unclear := about.ID == "" && len(claimed.Posts()) > 1
	switch {
	case about.ForGuest && e.Task != nil: // whoever takes the step, and a hand passes on the offer's text
		e.Thread = about.Thread
	case e.Author.Kind == api.KindGuest:
		e.Thread = api.Thread{Post: e.ID, Guest: e.Author.Node}
	case claimed == "":
		e.Thread = cmp.Or(about.Thread, cause.Thread)
		return
	default:
		if about.ID == "" {
			about, _ = v.MessageByID(claimed.Newest())
		}
		// A claim brings the guest's rules with it, so it counts only from a node that the guest's work has reached.
		if e.Thread = about.Thread; !claimed.Has(e.Thread.Post) || !v.WokeFor(e.Thread, e.Author.Node.ID) {
			e.Thread = api.Thread{Post: e.ID}
		}
	}
	e.ForGuest = true
	// An attached session works on several messages at once, and one job must not get what was meant for another.
	if unclear || claimed != "" && cause.Thread != e.Thread {
		e.Cause, e.Question = "", 0
	}
}

// owns reports whether the guest posted m.
func (v visit) owns(m timeline.Message) bool { return m.Author.ID == v.pass.Guest.ID }

// sees reports whether the guest reads m. Its turns read all of a thread, and it only the part that is said to it: its post, the
// steps of its task, and what an agent that works on the post says to nobody else. Whoever replies to the post means the guest to
// read that, wherever place has put the reply.
func (v visit) sees(m timeline.Message) bool {
	if answered, _ := v.timeline().MessageByID(m.ReplyTo); v.owns(answered) {
		return true
	}
	post, _ := v.timeline().MessageByID(m.Thread.Post)
	switch {
	case !v.owns(post):
		return false
	case m.Task != nil:
		return m.Task.ID == post.ID
	}
	return m.ID == post.ID || m.Question == post.Seq && len(m.Mentions) == 0
}

// UnreadInThread is Unread for a wake that is a guest's. It counts only the messages of that thread, and moves no bookmark.
func (rs *Rooms) UnreadInThread(tx *store.Tx, w api.Wake) (count int, after uint64) {
	r, ok := rs.open(tx, w.Room.ID)
	if !ok || w.MessageID == w.Thread.Post {
		return 0, 0
	}
	for m := range r.timeline().InThreads(w.Thread.Only()) {
		if m.Seq >= w.Seq {
			break
		}
		if m.Author.ID != w.Session && !r.timeline().HasDelivery(m.Seq, w.Session) {
			count, after = count+1, cmp.Or(after, m.Seq-1)
		}
	}
	return count, after
}

// narrow returns what a session that works for a guest may know of the room: its name and state, and who has a part in its threads.
func (r room) narrow(shown api.Room, who api.Caller) api.Room {
	involved := map[string]bool{who.Session: true}
	for m := range r.timeline().InThreads(who.Threads) {
		for _, id := range append(m.Mentions, m.Author.ID) {
			involved[id] = true
		}
	}
	return api.Room{
		ID: shown.ID, Name: shown.Name, Owner: shown.Owner, Role: shown.Role, State: shown.State, Detail: shown.Detail,
		Members: slices.DeleteFunc(shown.Members, func(m api.Member) bool { return !involved[m.ID] }),
	}
}

// isFor reports whether a caller that may see the unsent posts of s's author may see this one.
func (s submission) isFor(who api.Caller) bool {
	return who.Threads == "" || slices.ContainsFunc(s.Threads.Posts(), who.Threads.Has)
}

// isFor is that for the unsent post with this id.
func (r outbox) isFor(who api.Caller, id string) bool {
	u, _, _ := r.find(id)
	return u.isFor(who)
}
