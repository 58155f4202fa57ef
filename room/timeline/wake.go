package timeline

import (
	"cmp"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

// QuoteBytes bounds an excerpt of a message, such as that of the one which a reply answers.
const QuoteBytes = 400

// Wake returns what a session is told of the message at seq, and false if that has been withdrawn.
func (v View) Wake(seq uint64) (api.Wake, bool) {
	m, _ := v.Message(seq)
	w := api.Wake{
		MessageID: m.ID, From: m.Author, Content: m.Content, SentAt: timeOf(m.At),
		Now: m.Now, Automatic: m.Automatic, Stall: m.Stall, Behind: m.Behind, Kept: api.KeptOn(m.Author.Node.ID, m.KeptSince),
	}
	w.Resumes, w.Lapsed = v.resumes(m)
	if m.ForGuest {
		w.Thread = m.Thread
	}
	if root, ok := v.Message(m.Root); ok {
		w.Root, w.Kept = api.Place{Seq: root.Seq, At: timeOf(root.At)}, api.KeptOn(root.Author.Node.ID, root.KeptSince)
		w.NoteBehind(root.Author.Node.ID)
	}
	if earlier, ok := v.MessageByID(m.ReplyTo); ok && w.Thread.Only().Admit(earlier.Thread.Post) {
		w.ReplyTo = &api.Quote{ID: earlier.ID, Author: earlier.Author.Alias, Text: usertext.Excerpt(earlier.Text, QuoteBytes)}
	}
	standing := !m.Withdrawn()
	if m.Task != nil {
		standing = v.wakeForTask(m, &w) && standing
	}
	return w, standing
}

// wakeForTask makes w say what m does to its task, and reports whether the task's text still stands.
func (v View) wakeForTask(m Message, w *api.Wake) bool {
	offer, _ := v.Message(cmp.Or(m.Task.Offer, m.Seq))
	w.Task = &api.TaskWake{ID: offer.ID, State: m.Task.State, Offerer: offer.Author.Alias}
	switch {
	case m.Task.Action == api.Hand:
		w.Content, w.Task.Note = offer.Content, usertext.Excerpt(m.Text, api.MaxDetail)
		w.Task.NoteFiles = m.Files
		w.NoteBehind(offer.Author.Node.ID)
		return !offer.Withdrawn()
	case !m.Task.State.Open():
		w.Text = cmp.Or(m.Text, string(m.Task.State))
		if w.Thread.Only().Admit(offer.Thread.Post) {
			w.ReplyTo = &api.Quote{ID: offer.ID, Author: offer.Author.Alias, Text: usertext.Excerpt(offer.Text, QuoteBytes)}
		}
	}
	return true
}

// RootOf returns the seq of the message that began the work which the one at seq is part of.
func (v View) RootOf(seq uint64) uint64 {
	m, _ := v.Message(seq)
	return cmp.Or(m.Root, seq)
}
