package prompt

import (
	"fmt"

	"dshnode/node/api"
)

// closing says where the turn's final answer goes, and gives the calls for anything else.
func (p Prompt) closing() string {
	w, q := p.Wake, p.Wake.Question()
	switch {
	case Assigns(w):
		return "[dshnode] " + p.taskAnswer() + " " + taskCalls(w.Room.ID, w.Task.ID)
	case w.IsOutcome():
		return p.outcomeClosing(q)
	case p.Posts:
		return "[dshnode] Your final answer is sent as your reply, " + p.audience() + ". " + unlessSent +
			" Nobody answers it back, so to ask the sender something, call:\n" + p.call(w.From, w.MessageID)
	}
	return "[dshnode] Your ordinary answer stays private: the sender will not see it. If nothing needs saying, silence is fine. To reply, call:\n" +
		p.replyCall()
}

// outcomeClosing is for a turn that goes on with the question q, which may be nil.
func (p Prompt) outcomeClosing(q *api.Question) string {
	w := p.Wake
	more := "Only if you need something more of " + quoted(w.From.Alias) + ", call:\n" + p.call(w.From, w.MessageID)
	if s := w.Stall; s != nil && !p.mayOfferAgain(w) && (s.StoppedBy == api.StoppedByPerson || s.State == api.Rejected || s.State == api.Dropped) {
		more = "Ask nothing more of " + quoted(w.From.Alias) + " now."
	}
	switch {
	case q == nil && w.Lapsed:
		return "[dshnode] What you were working on when you asked has been withdrawn or closed since, so don't go on with it. " +
			"This needs no thanks, and your final answer stays private."
	case q == nil:
		return "[dshnode] This needs no thanks, and your final answer stays private. If you asked on behalf of someone elsewhere, " +
			"tell them the result with the chat_send or session_send call that ended their message. " + more
	}
	goOn := fmt.Sprintf("[dshnode] This needs no thanks. Go on with the message %s of %s. ", quoted(q.ID), named(q.Asker))
	if q.Seq > 0 {
		goOn += fmt.Sprintf(`If you no longer have it, call chat_read {"room": %s, "after": %d}. `, quoted(q.Room), q.Seq-1)
	}
	switch {
	case q.Task != "":
		return goOn + more + "\nThat message gave you a task. " + p.taskAnswer() + " " + taskCalls(q.Room, q.Task)
	case p.Posts:
		return goOn + "Your final answer is sent as your reply to that, " + p.audience() + ". " + unlessSent + " " + more
	}
	return goOn + more + "\nYour ordinary answer stays private. To reply to that message, call:\n" + p.call(q.Asker, q.ID)
}

func (p Prompt) audience() string {
	if p.Wake.Room != nil {
		return "which everyone in the room can read"
	}
	return "to the sender alone"
}

const unlessSent = "It stays private if you send something there yourself in this turn, or if a write of yours is held. " +
	"To stay silent, answer only " + api.Silence + "."

func (p Prompt) taskAnswer() string {
	if p.Posts {
		return "A turn that ends without a report leaves the task open. Your final answer is then posted in the room, unless you have " +
			"posted there yourself or answer only " + api.Silence + "."
	}
	return "Your ordinary answer stays private, and a turn that ends without a report leaves the task open."
}

func (p Prompt) replyCall() string { return p.call(p.Wake.From, p.Wake.MessageID) }

// call writes to the author of a message. It names everything by id, since names can be ambiguous. It mentions an
// agent, which hears nothing otherwise, and not a person or a guest, who is reading.
func (p Prompt) call(to api.Member, messageID string) string {
	switch {
	case p.Wake.Room == nil && to.Node.ID == p.Self:
		return fmt.Sprintf(`session_send {"to": %s, "mode": "id", "text": "YOUR REPLY"}`, quoted(to.ID))
	case p.Wake.Room == nil:
		return fmt.Sprintf(`session_send {"to": %s, "mode": "id", "peer": %s, "text": "YOUR REPLY"}`, quoted(to.ID), quoted(to.Node.ID))
	}
	var mention string
	if to.Kind != api.KindPerson && to.Kind != api.KindGuest {
		mention = fmt.Sprintf(`"mentions": [%s], `, quoted(to.ID))
	}
	return fmt.Sprintf(`chat_send {"room": %s, "replyTo": %s, %s"text": "YOUR REPLY"}`, quoted(p.Wake.Room.ID), quoted(messageID), mention)
}
