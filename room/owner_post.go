package room

import (
	"cmp"
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

func (r owner) post(s submission) (api.Message, error) { return r.commit(r.self(), s) }

// commit appends a post that came from node, or finds that it already has. An error has written
// nothing, so one transaction can have posts that are taken and posts that are refused.
func (r owner) commit(node string, s submission) (api.Message, error) {
	id := s.id(r.ID)
	if m, ok := r.timeline().MessageByID(id); ok && m.Author.Node.ID == node {
		return r.repeat(m, s)
	} else if ok {
		return api.Message{}, r.errNotMember()
	}
	author, ok := r.timeline().Member(s.Author)
	if st, _ := r.memberNode(node); st.Ended != "" {
		return api.Message{}, api.Errorf(api.Revoked, "%s", st.Ended)
	}
	if !ok || author.Node.ID != node {
		return api.Message{}, r.errNotMember()
	}
	if _, ok := r.timeline().SeqOf(s.ReplyTo); !ok && s.ReplyTo != "" {
		return api.Message{}, timeline.NoSuchMessage(s.ReplyTo)
	}
	mentioned, err := r.roster().expand(s.Mentions, author.ID)
	if err != nil {
		return api.Message{}, err
	}
	if len(s.Files) > 0 && !r.rs.cfg.Files.Whole(r.tx, r.files(id), s.Files) {
		return api.Message{}, errFilesLacking
	}
	var taken *timeline.Step
	if s.Action != "" {
		taken, mentioned, err = r.decideStep(id, s, author, mentioned)
		switch {
		case err == nil:
		case !s.Implied:
			return api.Message{}, err
		case s.IsEmpty() || s.Action != api.Finish:
			return api.Message{ID: id, State: api.Withdrawn}, nil // there is nothing left to say
		}
	}
	e := timeline.Envelope{
		ID: id, Author: author.Member, Typed: s.Typed, ReplyTo: s.ReplyTo, Task: taken,
		Now: s.Now, TakesNotices: s.TakesNotices && author.Kind == api.KindSession, Automatic: s.Automatic, KeptSince: s.KeptSince,
	}
	if s.Automatic == api.AutoAnswer {
		q, _ := r.timeline().MessageByID(s.ReplyTo)
		if !r.timeline().Stands(q) {
			return api.Message{ID: id, State: api.Withdrawn}, nil // nobody wants it any more
		}
		mentioned, e.Stall = r.addressAnswer(s, q)
	}
	if err := r.deliveries().checkHeldLimit(author.Member, wokenBy(author.ID, mentioned)); err != nil {
		return api.Message{}, err
	}
	r.trace(&e, s.Cause)
	r.place(&e, s.Threads)
	if author.Kind == api.KindPerson {
		r.Budget.Reset(r.tx)
	}
	posted := r.append(e, s.Content, mentioned)
	if len(mentioned) > 0 && r.deliveries().barred(posted.Seq) {
		r.start(job{Kind: jobBarPost, UpTo: posted.Seq})
	}
	if s.Action == api.Cancel {
		r.deliveries().callOff(taken.Gave, taken.Assignee.ID, whyCancelled(author.Member))
	}
	if len(mentioned) > 0 || taken != nil {
		r.deliveries().dispatch()
	}
	return r.reader().Show(posted), nil
}

// trace records in e which work its message carries on, if cause did wake its author, and which nodes are behind it.
func (r owner) trace(e *timeline.Envelope, cause string) {
	v := r.timeline()
	if e.Author.Kind == api.KindGuest { // whoever made its pass has seen the secret
		p, _ := store.Get[pass](r.tx, passRows.Str(e.Author.ID))
		e.NoteBehind(p.By.ID)
	}
	if m, ok := v.MessageByID(cause); ok && v.HasDelivery(m.Seq, e.Author.ID) {
		q, _ := v.QuestionOf(m, e.Author.ID)
		e.Cause, e.Root, e.Question = cause, cmp.Or(m.Root, m.Seq), q.Seq
		e.NoteBehind(m.Behind...)
		e.NoteBehind(m.Author.Node.ID)
	}
	if t := e.Task; t != nil && t.Action == api.Hand { // the text that it passes on is the offer's
		e.Root = min(cmp.Or(e.Root, t.Offer), v.RootOf(t.Offer))
		offer, _ := v.Message(t.Offer)
		e.NoteBehind(offer.Behind...)
		e.NoteBehind(offer.Author.Node.ID)
	}
}

func wokenBy(author string, mentioned []timeline.Member) []timeline.Member {
	return slices.DeleteFunc(slices.Clone(mentioned), func(m timeline.Member) bool { return m.Kind != api.KindSession || m.ID == author })
}

// append adds a message to the log, and makes its offers. The caller then dispatches them.
func (r owner) append(e timeline.Envelope, says api.Content, mentioned []timeline.Member) timeline.Message {
	e.Mentions = idsOf(mentioned)
	b, woken := timeline.Posted{Envelope: e}, wokenBy(e.Author.ID, mentioned)
	reasons := make([]holdReason, len(woken))
	for i, m := range woken {
		reasons[i] = r.deliveries().holdFor(e.Author, m)
		b.To = append(b.To, r.deliveries().recipient(m, reasons[i]))
	}
	posted := r.log.Post(time.Now(), b, says)
	for i, m := range woken {
		r.deliveries().track(posted.Seq, m.ID, tracking{Node: m.Node.ID, Hold: reasons[i]}, api.Pending)
	}
	for _, m := range mentioned {
		if m.Kind == api.KindPerson && m.ID != e.Author.ID {
			r.deliveries().offer(m.Node.ID, offer{Seq: posted.Seq, Session: m.ID})
		}
	}
	return posted
}

// decideStep decides whether author may take a step, and whom its message mentions. It writes nothing.
func (r owner) decideStep(messageID string, s submission, author timeline.Member, named []timeline.Member) (*timeline.Step, []timeline.Member, error) {
	if len(named) > 0 && named[0].ID == author.ID {
		return nil, nil, api.Errorf(api.Invalid, "a task can't be given to oneself; name another member")
	}
	t := &timeline.Step{TaskStep: api.TaskStep{ID: cmp.Or(s.Task, messageID), Action: s.Action, State: timeline.StateAfter(s.Action)}}
	if s.Action == api.Offer {
		t.Assignee = named[0].Member
		return t, named, nil
	}
	offer, last, ok := r.timeline().TaskSteps(s.Task)
	if !ok {
		return nil, nil, timeline.NoSuchTask(s.Task)
	}
	t.Offer, t.Gave, t.Assignee = offer.Seq, cmp.Or(last.Task.Gave, last.Seq), r.timeline().Renamed(last.Task.Assignee)
	switch state := timeline.TaskState(offer, last); {
	case !state.Open():
		return nil, nil, api.Errorf(api.Conflict, "the task has already ended as %s; offer a new one", state)
	case s.Action == api.Cancel && author.ID != offer.Author.ID && !r.hasOwnersRights(author.Node.ID, author.ID):
		return nil, nil, api.Errorf(api.Forbidden, "only %s, who offered the task, or the person on %s can cancel it", offer.Author.Alias, r.Owner.Name)
	case s.Action != api.Cancel && author.ID != t.Assignee.ID:
		return nil, nil, api.Errorf(api.Forbidden, "%s has the task, and only they can report on it or hand it on", t.Assignee.Alias)
	case s.Action == api.Accept && state == api.TaskAccepted:
		return nil, nil, api.Errorf(api.Conflict, "the task is already accepted; report progress, or end it")
	}
	if s.Action == api.Hand {
		t.Assignee, t.Gave = named[0].Member, 0
	}
	if offerer, present := r.timeline().Member(offer.Author.ID); present && !t.State.Open() && offerer.ID != author.ID && offerer.Kind != api.KindGuest {
		named = []timeline.Member{offerer}
	}
	return t, named, nil
}

// hasOwnersRights reports whether a member of node has the owner's rights: it is the owner's person, or the
// person of a peer that may manage the owner.
func (r owner) hasOwnersRights(node, memberID string) bool {
	p, _ := r.rs.cfg.Peers.Peer(node)
	return memberID == node && (node == r.Owner.ID || p.Has(api.GrantManage))
}

func (r owner) withdraw(m timeline.Message, by timeline.Actor) {
	if m.Withdrawn() {
		return
	}
	seq := r.log.Append(timeline.Withdrawn{Seq: m.Seq, Actor: by})
	if _, last, ok := r.timeline().TaskSteps(m.ID); ok && last.Task.State.Open() {
		r.deliveries().callOff(cmp.Or(last.Task.Gave, last.Seq), last.Task.Assignee.ID, whyTaskWithdrawn)
	}
	r.start(job{Kind: jobRetract, Subject: m.ID, UpTo: seq})
}
