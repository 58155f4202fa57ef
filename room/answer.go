package room

import (
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// Answer posts a model's final answer to the question of its wake, in the transaction that ends the turn. An error
// has written nothing.
func (rs *Rooms) Answer(tx *store.Tx, to api.Wake, key, text string) error {
	id := to.Question().ID
	if r, ok := rs.open(tx, to.Room.ID); ok {
		if q, cached := r.timeline().MessageByID(id); cached && q.Withdrawn() || r.outbox().withdrawing(id) {
			return nil // the answer may repeat it
		}
	}
	return rs.postForTurn(tx, to, func(room) submission {
		return submission{Key: key, Content: api.Content{Text: text}, ReplyTo: id, Automatic: api.AutoAnswer}
	})
}

// Reply is Answer for what a command printed.
func (rs *Rooms) Reply(tx *store.Tx, to api.Wake, key, text string) error {
	return rs.postForTurn(tx, to, func(r room) submission {
		s := submission{Key: key, Content: api.Content{Text: text}, ReplyTo: to.MessageID, Automatic: api.AutoOutput}
		// Neither the ending of a task nor a model's answer asks for anything.
		wanted := to.Task == nil && to.Automatic != api.AutoAnswer
		if _, present := r.timeline().Member(to.From.ID); present && wanted && to.From.Kind == api.KindSession {
			s.Mentions = []string{to.From.ID}
			s.Typed = mentionDigest(s.Mentions)
		}
		return s
	})
}

// Conclude ends a task with the turn that it woke, for a session whose turn is its answer. If the
// session has already reported, a result is posted as a reply. An error has written nothing.
func (rs *Rooms) Conclude(tx *store.Tx, to api.Wake, key string, done bool, text string) error {
	s := submission{Key: key, Content: api.Content{Text: text}, Action: api.Fail, Task: to.Task.ID, Implied: true}
	if done {
		s.Action = api.Finish
	}
	return rs.postForTurn(tx, to, func(room) submission { return s })
}

// postForTurn posts inside the caller's transaction: to the timeline if it can, or else to the outbox.
func (rs *Rooms) postForTurn(tx *store.Tx, to api.Wake, compose func(room) submission) error {
	r, ok := rs.open(tx, to.Room.ID)
	if !ok || !r.sessions().admits(to.Session) {
		return api.Errorf(api.Forbidden, "the session is no longer in the room")
	}
	s := compose(r)
	s.Author, s.Cause, s.Threads = to.Session, to.MessageID, to.Thread.Only().And(s.Threads)
	err := s.validate()
	if err == nil {
		_, err = r.destination().post(s)
	}
	return err
}

// addressAnswer decides whom a model's final answer to q wakes: the agent that asked. If it is the last that will come of a
// task which has had no report, it also says that. It writes nothing.
func (r owner) addressAnswer(s submission, q timeline.Message) ([]timeline.Member, *api.Stall) {
	v := r.timeline()
	asker, present := v.Member(v.Asking(q).Author.ID)
	if !present || asker.Kind != api.KindSession || asker.ID == s.Author {
		return nil, nil
	}
	if !q.Gives() {
		return []timeline.Member{asker}, nil
	}
	if _, listens := r.deliveries().listener(q); !listens {
		return nil, nil // a script knows a task only by its ending
	}
	turn, _ := v.SeqOf(s.Cause)
	if q.Task.Assignee.ID != s.Author || v.InProgress(q, timeline.DeliveryRef{Seq: turn, To: s.Author}) {
		return []timeline.Member{asker}, nil
	}
	return []timeline.Member{asker}, new(r.deliveries().unreported(q))
}

// noteSpoken tells the sessions of an agent's post, which then stands in the place of its final answer. Accepting a
// task or reporting progress doesn't. If this can't be stored, the final answer is merely posted as well.
func (rs *Rooms) noteSpoken(roomID string, s submission) {
	if s.TakesNotices && s.Action != api.Accept && s.Action != api.Report {
		_ = rs.cfg.Store.Update(func(tx *store.Tx) error { rs.cfg.Sessions.Spoke(tx, s.Author, roomID); return nil })
	}
}
