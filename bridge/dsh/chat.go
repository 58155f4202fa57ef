package dsh

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/usertext"
)

// How dsh-chat names the author of a person's message: here, and on another host.
const (
	ownPerson   = "dsh-chat-room-"
	otherPerson = "dsh-chat-human:"
	// unknownHost stands for the host of a remote member that has none, as in old files.
	unknownHost = "another host"
)

// Chat is what dsh-chat stored, checked whole.
type Chat struct {
	rooms []chatRoom
}

// ReadChat reads dsh-chat's store. If it is damaged, the error says where.
func ReadChat(path string) (Chat, error) {
	file, err := readChatFile(path)
	return Chat{file.Rooms}, err
}

// Session is one of this machine's DSH sessions.
type Session struct {
	ID    string // DSH's
	Title string // stands in until the plugin reports the real one
}

// Sessions returns the sessions that are in any room, each once.
func (c Chat) Sessions() (sessions []Session) {
	seen := map[string]bool{"": true}
	add := func(id, alias string) {
		if !seen[id] {
			seen[id], sessions = true, append(sessions, Session{id, aliasOf(id, alias)})
		}
	}
	for _, r := range c.rooms {
		if r.isLinked() { // its members are listed from the owner's side
			add(tidy(r.Linked), r.LinkedAlias)
			continue
		}
		for _, m := range r.Members {
			if m.isLocal() {
				add(m.Session, m.Alias)
			}
		}
	}
	return sessions
}

// Target is the node that takes an import.
type Target struct {
	Self api.NodeRef
	// Sessions has the node's ids by DSH's. One that is not there gets an id that names no session.
	Sessions map[string]string
	// Message returns the id that an imported message has in a room.
	Message func(room, source string) string
}

// Room is a room that this machine owned, ready to import.
type Room struct {
	api.ImportedRoom
	to      Target
	source  chatRoom
	members map[string][]chatMember // by session id, which two hosts may share
	unfit   map[string]error        // messages that no room of ours can hold, by id
}

// Owned returns the rooms that this machine owned.
func (c Chat) Owned(to Target) (rooms []Room) {
	for _, source := range c.rooms {
		if !source.isLinked() {
			rooms = append(rooms, newRoom(source, to))
		}
	}
	return rooms
}

func newRoom(source chatRoom, to Target) Room {
	r := Room{to: to, source: source, members: map[string][]chatMember{}, unfit: map[string]error{}}
	r.Source, r.Name, r.Created = source.ID, source.name(), source.CreatedAt.time()
	for _, m := range source.Members {
		r.members[m.Session] = append(r.members[m.Session], m)
		if m.isLocal() {
			r.Members = append(r.Members, api.ImportedMember{Session: r.member(m).ID, Alias: aliasOf(m.Session, m.Alias)})
		}
	}
	for _, m := range source.history() {
		if err := api.CheckText(*m.Text); err != nil {
			r.unfit[m.ID] = err
			continue
		}
		r.Messages = append(r.Messages, api.ImportedMessage{
			Source: m.ID, Author: r.author(m), Text: *m.Text, At: m.SentAt.time(), Mentions: r.mentions(m),
		})
	}
	return r
}

func (r chatRoom) name() string { return cmp.Or(tidy(r.Name), "room") }

// history returns the messages, after any that dsh-chat dropped but still meant to deliver.
func (r chatRoom) history() (all []chatMessage) {
	known := map[string]bool{}
	for _, m := range r.Messages {
		known[m.ID] = true
	}
	for _, p := range r.Pending {
		if !known[p.Message.ID] {
			known[p.Message.ID], all = true, append(all, p.Message)
		}
	}
	return append(all, r.Messages...)
}

// find returns the member that a reference names, or one made up for it if it has left. A reference
// is a session's id, session:ID or remote:HOST:ID. host, if it is known, is the session's.
func (r Room) find(ref, host string) chatMember {
	want := chatMember{Kind: "session", Session: ref, HostID: host}
	switch parts := strings.Split(ref, ":"); {
	case len(parts) == 2 && parts[0] == "session":
		want = chatMember{Kind: "session", Session: unescape(parts[1])}
	case len(parts) == 3 && parts[0] == "remote":
		want = chatMember{Kind: "remote", Session: unescape(parts[2]), HostID: unescape(parts[1])}
	case host != "":
		want.Kind = "remote"
	}
	candidates := r.members[want.Session]
	if i := slices.IndexFunc(candidates, func(m chatMember) bool {
		return m.isLocal() == want.isLocal() && (m.isLocal() || m.HostID == want.HostID)
	}); i >= 0 {
		return candidates[i]
	}
	if len(candidates) > 0 && want.Session == ref && (host == "" || candidates[0].HostID == "") {
		return candidates[0] // nothing says which host it was on
	}
	return want
}

func unescape(part string) string {
	if plain, err := url.PathUnescape(part); err == nil {
		return plain
	}
	return part
}

// host names a machine of dsh-chat's. Its id is an Iroh identity, marked so that it is never a node's.
func (r Room) host(id string) api.NodeRef {
	host := api.NodeRef{ID: tidy("dsh-chat:" + id), Name: cmp.Or(tidy(id[:min(len(id), 8)]), unknownHost)}
	for _, m := range r.source.Members {
		if !m.isLocal() && m.HostID == id {
			host.Name = cmp.Or(tidy(m.HostName), host.Name)
		}
	}
	return host
}

func (r Room) member(m chatMember) api.Member {
	member := api.Member{
		ID: api.SessionID.Derive("dsh-chat", m.Kind, m.HostID, m.Session), Alias: aliasOf(m.Session, m.Alias),
		Kind: api.KindSession, Node: r.to.Self, State: api.MemberActive,
	}
	if m.isLocal() {
		member.ID = cmp.Or(r.to.Sessions[m.Session], member.ID)
	} else {
		member.Node = r.host(m.HostID)
	}
	return member
}

// author shows a person under their machine's name, since dsh-chat calls every one of them "You".
func (r Room) author(m chatMessage) api.Member {
	node := r.to.Self
	if rest, ok := strings.CutPrefix(m.Author, otherPerson); ok {
		id, _, _ := strings.Cut(rest, ":")
		node = r.host(id)
	} else if !strings.HasPrefix(m.Author, ownPerson) {
		author := r.find(m.Author, m.HostID)
		author.Alias = cmp.Or(tidy(m.Alias), author.Alias)
		return r.member(author)
	}
	return node.Person()
}

// mentions takes `all` to mean those to whom the message went, since others may have joined later.
func (r Room) mentions(m chatMessage) (ids []string) {
	refs := slices.DeleteFunc(slices.Clone(m.Mentions), func(ref string) bool { return ref == "all" })
	if len(refs) < len(m.Mentions) {
		for _, d := range m.Deliveries {
			refs = append(refs, d.Member)
		}
	}
	seen := map[string]bool{}
	for _, ref := range refs {
		if id := r.member(r.find(ref, "")).ID; !seen[id] {
			seen[id], ids = true, append(ids, id)
		}
	}
	return ids
}

// aliasOf names a session that has no alias by the end of its id.
func aliasOf(session, alias string) string {
	return cmp.Or(tidy(alias), tidy("dsh-"+session[max(0, len(session)-8):]))
}

// tidy makes a name of ours from one of dsh-chat's, which has no rules for them. It may be empty.
func tidy(name string) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if usertext.IsControl(r) {
			return ' '
		}
		return r
	}, strings.TrimSpace(name)))
	name, _ = naming.Clean("name", string(runes[:min(len(runes), api.MaxName)]))
	return name
}
