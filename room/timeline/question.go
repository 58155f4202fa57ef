package timeline

import (
	"cmp"
	"slices"

	"dshnode/node/api"
	"dshnode/node/store"
)

// isOutcome reports whether m tells an asker what came of its question, and so asks nothing itself.
func (m Message) isOutcome() bool {
	return m.Automatic != "" || m.Task != nil && !m.Task.State.Open()
}

// Asking returns the message whose author waits for the answer to q. That is q, unless q hands on a task.
func (v View) Asking(q Message) Message {
	if q.Task != nil && q.Task.Action == api.Hand {
		q, _ = v.Message(q.Task.Offer)
	}
	return q
}

// QuestionOf returns the message that a member works on when m wakes it. For an outcome, that is the one which it was
// working on when it asked. So each answer leads further back in the timeline, and a run of them ends.
func (v View) QuestionOf(m Message, member string) (Message, bool) {
	if !m.isOutcome() {
		return m, true
	}
	id := m.ReplyTo
	if m.Task != nil {
		id = m.Task.ID
	}
	q, _ := v.MessageByID(id)
	if q = v.Asking(q); q.Author.ID != member || q.Question == 0 {
		return Message{}, false
	}
	return v.Message(q.Question)
}

// Gives reports whether the message gives a task to its recipient.
func (m Message) Gives() bool {
	return m.Task != nil && (m.Task.Action == api.Offer || m.Task.Action == api.Hand)
}

// Stands reports whether q still wants an answer: it is not withdrawn, and a task that it gave has not moved on.
func (v View) Stands(q Message) bool {
	if !q.Gives() {
		return !q.Withdrawn()
	}
	offer, last, ok := v.TaskSteps(q.Task.ID)
	return ok && TaskState(offer, last).Open() && cmp.Or(last.Task.Gave, last.Seq) == q.Seq
}

// resumes returns the question with which an outcome's recipient goes on, or nil. lapsed says that there was one.
func (v View) resumes(m Message) (_ *api.Question, lapsed bool) {
	if !m.isOutcome() || len(m.Mentions) != 1 {
		return nil, false
	}
	q, ok := v.QuestionOf(m, m.Mentions[0])
	if !ok || !v.Stands(q) {
		return nil, ok
	}
	shown := &api.Question{ID: q.ID, Seq: q.Seq, Asker: v.Asking(q).Author, Room: RoomOf(v.prefix)}
	if q.Gives() {
		shown.Task = q.Task.ID
	}
	return shown, false
}

// DeliveryRef names the delivery of the message at Seq to the member To.
type DeliveryRef struct {
	Seq uint64
	To  string
}

// HeldReport returns the approval for which a member's report on a task waits, if there is one.
func (v View) HeldReport(task, member string) (api.Approval, bool) {
	for _, a := range v.Approvals() {
		if a.Task == task && a.Session == member {
			return a, true
		}
	}
	return api.Approval{}, false
}

// InProgress reports whether any delivery that q has led to, but for one, has yet to end, or has left a report that is held.
// It needs a whole log.
func (v View) InProgress(q Message, except DeliveryRef) bool {
	seen, todo := map[uint64]bool{}, []uint64{q.Seq}
	for len(todo) > 0 {
		seq := todo[len(todo)-1] // the newest are the likeliest
		if todo = todo[:len(todo)-1]; seen[seq] {
			continue
		}
		seen[seq] = true
		m, _ := v.Message(seq)
		for _, d := range v.DeliveriesOf(m) {
			if d.awaited() && (DeliveryRef{seq, d.To}) != except {
				return true
			}
		}
		if m.Gives() {
			if _, held := v.HeldReport(m.Task.ID, m.Task.Assignee.ID); held {
				return true
			}
		}
		if _, last, ok := v.TaskSteps(m.ID); ok {
			todo = append(todo, last.Seq)
		}
		todo = append(todo, v.answersTo(seq)...)
	}
	return false
}

func (v View) answersTo(seq uint64) (seqs []uint64) {
	for key := range store.Keys(v.tx, store.Range{Prefix: v.key(answers).Num(seq)}) {
		answer, _ := key.CutNum()
		seqs = append(seqs, answer)
	}
	return seqs
}

// ToldUnreported reports whether a message has told the offerer that the task which q gave has had no report. It
// needs a whole log.
func (v View) ToldUnreported(q Message) bool {
	for _, seq := range v.answersTo(q.Seq) {
		if m, _ := v.Message(seq); m.Stall != nil && m.Stall.State == api.Done && m.ReplyTo == q.ID {
			return true
		}
	}
	return false
}

// lastAnswer returns the latest automatic answer to q, or the zero message. It needs a whole log.
func (v View) lastAnswer(q Message) Message {
	for _, seq := range slices.Backward(v.answersTo(q.Seq)) {
		if m, _ := v.Message(seq); m.Automatic == api.AutoAnswer && m.ReplyTo == q.ID {
			return m
		}
	}
	return Message{}
}

// LastKnown returns a member as it is or, if it has gone, as it was.
func (v View) LastKnown(id string) (api.Member, bool) {
	if m, ok := v.Member(id); ok {
		return m.Member, true
	}
	for _, what := range store.Scan[api.Happening](v.tx, store.Range{Prefix: v.key(happenings), Reverse: true}) {
		if what.Kind == api.Removed && what.Member.ID == id {
			return *what.Member, true
		}
	}
	return api.Member{}, false
}
