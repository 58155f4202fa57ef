package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"dshnode/node/api"
)

type member struct {
	api.Member
	Self      bool
	Removable bool
	Away      api.Reach // the state of its node, if that is a peer and not online
}

// Mentionable reports whether the composer offers this member.
func (m member) Mentionable() bool {
	return !m.Self && m.State != api.MemberArchived && m.Kind != api.KindGuest
}

func (f *frame) roster(room api.Room) (list []member) {
	for _, m := range room.Members {
		m.Node = f.named(m.Node)
		shown := member{Member: m, Self: m.ID == f.Self.ID}
		ours := m.Node.ID == f.Self.ID && room.State != api.RoomRevoked
		shown.Removable = !shown.Self && m.ID != room.Owner.ID && (ours || f.Rules(room))
		if state := f.Peer(m.Node.ID).State; state != api.Online {
			shown.Away = state
		}
		list = append(list, shown)
	}
	return list
}

// choice is the picker's second and third step, for one host.
type choice struct {
	Remote     bool
	Workspaces []string
	Workspace  string
	Sessions   []api.Session
	Members    map[string]bool
	Error      error
}

func (s *site) choices(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	c := choice{Remote: query.Get("peer") != "", Workspace: query.Get("workspace"), Members: map[string]bool{}}
	room, err := s.node.Room(r.Context(), query.Get("room"))
	if c.Error = err; err == nil {
		c.Sessions, c.Error = s.node.Sessions(r.Context(), query.Get("peer"), false)
	}
	for _, m := range room.Members {
		c.Members[m.ID] = true
	}
	tellSessionsApart(c.Sessions)
	c.Workspaces = workspacesOf(c.Sessions)
	if len(c.Workspaces) > 0 && !slices.Contains(c.Workspaces, c.Workspace) {
		c.Workspace = c.Workspaces[0]
	}
	c.Sessions = slices.DeleteFunc(c.Sessions, func(s api.Session) bool { return s.Workspace != c.Workspace })
	s.reader(r).write(w, http.StatusOK, "choices", c)
}

func (s *site) invite(ctx context.Context, f form) (outcome, error) {
	m, err := s.node.Invite(ctx, f.Get("room"), api.Invitation{
		Peer: f.Get("peer"), Session: cmp.Or(typed(f.Get("title")), f.Get("session")), Alias: strings.TrimSpace(f.Get("alias")),
	})
	out := outcome{Notice: f.say("invite.done", m.Alias), While: fmt.Sprintf("#member-%s[data-state=%s]", m.ID, m.State)}
	if m.State == api.MemberHeld {
		out.Notice = f.say("invite.held", m.Alias, m.Node.Name)
	}
	return out, err
}

func (s *site) removeMember(ctx context.Context, f form) (outcome, error) {
	return done(s.node.RemoveMember(ctx, f.Get("room"), f.Get("member")))
}
