package direct

import (
	"slices"

	"dshnode/bridge/inbox"
	"dshnode/bridge/message"
	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

// Two parties may answer a question with a question. Each direct message therefore lists the questions between them that are
// still open, oldest first. An answer closes the last, and its recipient goes on with the one before. The list only
// ever leads an answer back to the party that sent it, so nothing rests on its being true.

// maxOpen bounds that list. The oldest are forgotten.
const maxOpen = 8

// openIn returns the questions that are open during a delivery's turn. The last is the one that the turn works on.
func openIn(d *inbox.Delivery) []string {
	if d.Wake.IsOutcome() {
		return d.Open
	}
	all := append(slices.Clone(d.Open), d.Wake.MessageID)
	return all[max(0, len(all)-maxOpen):]
}

// openAfter returns those that stay open once the turn has answered.
func openAfter(d *inbox.Delivery) []string {
	all := openIn(d)
	return all[:max(0, len(all)-1)]
}

func validOpen(open []string) bool {
	return len(open) <= maxOpen && !slices.ContainsFunc(open, func(id string) bool { return !api.MessageID.Valid(id) })
}

// resumes returns the question of from's with which the recipient of an outcome goes on, or nil.
func resumes(from api.Member, open []string) *api.Question {
	if len(open) == 0 {
		return nil
	}
	return &api.Question{ID: open[len(open)-1], Asker: from}
}

// thread fills in what a deliberate request to node answers: the direct message that its sender is working on, if the
// request goes back to that message's author.
func (ds *Sends) thread(tx *store.Tx, session, node string, req *Request) {
	m, ok := ds.cfg.WorkingOn(tx, session)
	if !ok || req.Automatic != "" {
		return
	}
	w := m.Envelope(tx).Wake
	from, to := w.From, usertext.Fold(req.To)
	if w.Room != nil || from.Node.ID != node || to != usertext.Fold(from.ID) && to != usertext.Fold(from.Alias) && !naming.Shortens(req.To, from.ID) {
		return
	}
	req.ReplyTo = quote(w.MessageID, from.Alias, m.Text(tx))
	if d := inbox.Running(tx, session); d != nil {
		req.Open = openIn(d)
	}
}

func quote(id, author, text string) *api.Quote {
	return &api.Quote{ID: id, Author: author, Text: usertext.Excerpt(text, message.QuoteSize)}
}

// AnswerTo returns the request that sends a turn's automatic answer back to the sender of its delivery.
func AnswerTo(tx *store.Tx, d *inbox.Delivery, kind api.Automatic, text string) Request {
	w := d.Wake
	req := Request{
		To: w.From.ID, Mode: api.LookupID, Content: api.Content{Text: text}, Automatic: kind, Open: openAfter(d),
		ReplyTo: quote(w.MessageID, w.From.Alias, d.Message.Text(tx)), ForGuest: w.ForGuest(),
	}
	if kind == api.AutoAnswer && w.Resumes != nil {
		req.ReplyTo = quote(w.Resumes.ID, w.From.Alias, textOf(tx, received(w.From.Node.ID, w.Resumes.ID)))
	}
	return req
}

// textOf returns what a remembered message says, if the log still has it.
func textOf(tx *store.Tx, key inbox.SeenKey) string {
	if seen, ok := key.Load(tx); ok {
		if d, ok := inbox.Load(tx, seen.Delivery); ok {
			return d.Message.Text(tx)
		}
	}
	return ""
}
