package web

import (
	"cmp"
	"context"
	"html/template"
	"slices"
	"strings"
	"time"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

const (
	quoteBytes = 200
	// quotePatience is for all of a window's quotes, each of which a link may have to ask its owner for.
	quotePatience = time.Second
)

type message struct {
	api.Message
	Body      template.HTML
	Excerpt   string
	Attached  []attachment
	Continues bool // it follows the same author's last one closely
	CallsMe   bool
	Quote     *quote
	Receipts  []receipt
	Addressed []api.Member // whom a refused post mentions, for sending it again

	Withdrawable bool
	Redraftable  bool      // it is the person's own, was refused, and is something that the composer can send
	Found        []stretch // what a search shows of it, if it is a hit
	Past         bool      // it is being replayed
}

// quote is what a reply answers. It is empty if that message could not be fetched.
type quote struct {
	Seq          uint64
	Author, Text string
	Withdrawn    bool
}

func quoteOf(m api.Message) *quote {
	return &quote{Seq: m.Seq, Author: m.Author.Alias, Text: excerpt(gist(m.Text, m.Files)), Withdrawn: m.State == api.Withdrawn}
}

// scene is a room, with what its rows need to know of its members.
type scene struct {
	room    api.Room
	members map[string]api.Member
	local   map[string]api.Session     // this node's; without them no delivery has a control
	failed  map[string][]api.Retryable // of those that are members
}

func sceneOf(room api.Room) scene {
	in := scene{room: room, members: map[string]api.Member{}, local: map[string]api.Session{}}
	for _, m := range room.Members {
		in.members[m.ID] = m
	}
	return in
}

func (s *site) scene(ctx context.Context, room api.Room) (scene, error) {
	in := sceneOf(room)
	sessions, err := s.node.Sessions(ctx, "", true)
	if err != nil {
		return in, err
	}
	in.failed = map[string][]api.Retryable{}
	for _, session := range sessions {
		in.local[session.ID] = session
		if _, member := in.members[session.ID]; member && session.Retryable > 0 && session.State != api.SessionArchived {
			if in.failed[session.ID], err = s.node.Retryable(ctx, session.ID); err != nil {
				return in, err
			}
		}
	}
	return in, nil
}

func (in scene) mayWithdraw(f *frame, author api.Member) bool {
	return f.Rules(in.room) || in.room.State != api.RoomRevoked && author.Node.ID == f.Self.ID
}

func (s *site) messageRow(f *frame, in scene, m api.Message) row {
	m.Author.Node = f.named(m.Author.Node)
	var attached []attachment
	switch {
	case m.Seq == 0:
		attached = named(m.Files)
	case !m.Withdrawing:
		attached = in.attachments(f, m.ID, m.Files)
	}
	return row{Seq: m.Seq, At: f.Local(m.SentAt), Message: &message{
		Message: m, Body: s.format(f, m.Text, mentioned(m, in.members)), Excerpt: excerpt(gist(m.Text, m.Files)), Attached: attached,
		CallsMe: slices.Contains(m.Mentions, f.Self.ID), Receipts: receipts(f, m, in),
		Withdrawable: m.Seq != 0 && !m.IsEmpty() && !m.Withdrawing && in.mayWithdraw(f, m.Author),
		Redraftable:  m.State == api.Refused && m.Author.ID == f.Self.ID && (m.Task == nil || m.Task.Action == api.Offer),
	}}
}

// quotes returns, by id, what the replies among messages answer, and the message that the draft does.
func (s *site) quotes(ctx context.Context, room string, messages []api.Message, drafted string) map[string]*quote {
	ctx, cancel := context.WithTimeout(ctx, quotePatience)
	defer cancel()
	quotes := map[string]*quote{}
	for _, reply := range slices.Concat([]api.Message{{ReplyTo: drafted}}, messages) {
		if reply.ReplyTo == "" || quotes[reply.ReplyTo] != nil {
			continue
		}
		var m api.Message
		if i := slices.IndexFunc(messages, func(m api.Message) bool { return m.ID == reply.ReplyTo }); i >= 0 {
			m = messages[i]
		} else {
			m, _ = s.node.Message(ctx, room, reply.ReplyTo) // the reply is worth showing without it
		}
		quotes[reply.ReplyTo] = quoteOf(m)
	}
	return quotes
}

func excerpt(text string) string {
	return strings.Join(strings.Fields(usertext.Excerpt(text, quoteBytes)), " ")
}

// mentioned returns the names that are real mentions where they follow an @ in m's text. The owner
// expands "all", so it counts as one if the text does not account for every recipient.
func mentioned(m api.Message, members map[string]api.Member) []string {
	const mostNames = 20
	var names []string
	for _, d := range m.Deliveries {
		names = append(names, d.Alias)
	}
	for _, id := range m.Mentions {
		names = append(names, cmp.Or(members[id].Alias, id))
	}
	names = names[:min(len(names), mostNames)]
	if slices.ContainsFunc(names, func(name string) bool { return !strings.Contains(m.Text, "@"+name) }) {
		names = append(names, "all")
	}
	return names
}

// addressed names each of m's mentions. A post is often refused because one of them has left, whose
// alias only the timeline still has.
func addressed(m api.Message, members map[string]api.Member, happenings []api.Happening) []api.Member {
	list := make([]api.Member, len(m.Mentions))
	for i, id := range m.Mentions {
		alias := members[id].Alias
		for _, h := range slices.Backward(happenings) {
			if alias == "" && h.Member != nil && h.Member.ID == id {
				alias = h.Member.Alias
			}
		}
		list[i] = api.Member{ID: id, Alias: cmp.Or(alias, id)}
	}
	return list
}
