package room

import (
	"slices"
	"strings"

	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/usertext"
	"dshnode/room/timeline"
)

// sanitize bounds a short text from another node, and makes it harmless.
func sanitize(s string) string {
	return usertext.Excerpt(usertext.Inert(strings.ToValidUTF8(usertext.Excerpt(s, api.MaxDetail), "")), api.MaxDetail)
}

func validWake(w api.Wake) bool {
	quoted := w.ReplyTo == nil ||
		api.MessageID.Valid(w.ReplyTo.ID) && len(w.ReplyTo.Text) <= timeline.QuoteBytes && isName(w.ReplyTo.Author)
	task := w.Task == nil ||
		api.MessageID.Valid(w.Task.ID) && isName(string(w.Task.State)) && isName(w.Task.Offerer) && len(w.Task.Note) <= api.MaxDetail &&
			api.CheckFiles(w.Task.NoteFiles) == nil
	q := w.Resumes
	resumes := q == nil || api.MessageID.Valid(q.ID) && validMember(q.Asker) && (q.Task == "" || api.MessageID.Valid(q.Task))
	automatic := w.Automatic == "" && w.Stall == nil || isName(string(w.Automatic)) && (w.Stall == nil || validStall(*w.Stall))
	behind := len(w.Behind) <= maxBehind && !slices.ContainsFunc(w.Behind, func(node string) bool { return !isName(node) }) &&
		(w.Kept == api.Kept{} || isName(w.Kept.Node))
	guest := w.Thread.Guest
	thread := w.Thread == api.Thread{} && w.From.Kind != api.KindGuest ||
		api.MessageID.Valid(w.Thread.Post) && (guest == api.NodeRef{} || isName(guest.ID) && isName(guest.Name))
	return behind && quoted && task && resumes && automatic && thread && api.MessageID.Valid(w.MessageID) && w.Check() == nil && validMember(w.From)
}

// maxBehind allows for the root's node and the offer's too.
const maxBehind = timeline.MaxBehind + 2

func validStall(s api.Stall) bool { return s.WellFormed() && validMember(s.To) }

// knownStopper drops a word of another node's that means nothing here.
func knownStopper(by api.Stopper) api.Stopper {
	if by.Known() {
		return by
	}
	return ""
}

func validMember(m api.Member) bool {
	return isName(m.ID) && isName(m.Alias) && isName(m.Node.ID) && isName(m.Node.Name) &&
		(m.Kind == api.KindPerson || m.Kind == api.KindSession || m.Kind == api.KindGuest && m.ID == m.Node.ID)
}

func isName(s string) bool {
	clean, err := naming.Clean("name", s)
	return err == nil && clean == s
}

// withLists gives a message from another node the empty lists that JSON readers expect.
func withLists(m api.Message) api.Message {
	m.Mentions = append([]string{}, m.Mentions...)
	m.Deliveries = append([]api.Delivery{}, m.Deliveries...)
	return m
}

func allWithLists(list []api.Message) []api.Message {
	all := make([]api.Message, len(list))
	for i, m := range list {
		all[i] = withLists(m)
	}
	return all
}
