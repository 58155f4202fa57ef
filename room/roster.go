package room

import (
	"cmp"
	"fmt"
	"strings"

	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/usertext"
	"dshnode/room/timeline"
)

// roster finds a room's members by name, and says who may join and under which alias. It writes nothing,
// so it works on a replica's cache too.
type roster struct{ room }

func sessionMember(s api.Session, node api.NodeRef) api.Member {
	return api.Member{ID: s.ID, Alias: s.Title, Kind: api.KindSession, Node: node, State: api.MemberActive, Closed: s.State == api.SessionClosed}
}

// cleanAlias checks an alias that a user chose. The empty one stands for the default.
func cleanAlias(alias string) (string, error) {
	if alias == "" {
		return "", nil
	}
	alias, err := naming.Clean("alias", withoutAt(alias))
	if err == nil && usertext.Fold(alias) == everyone {
		err = api.Errorf(api.Invalid, "the alias %q is reserved for mentioning every session; choose another", everyone)
	}
	return alias, err
}

// checkJoin says whether m may join under alias, and returns the member if it is one already.
func (r roster) checkJoin(m api.Member, alias string) (existing timeline.Member, known bool, err error) {
	existing, known = r.timeline().Member(m.ID)
	switch {
	case known && existing.Node.ID != m.Node.ID:
		err = api.Errorf(api.Conflict, "the id %s already belongs to a member on node %s", m.ID, existing.Node.Name)
	case known && alias != "" && usertext.Fold(alias) != usertext.Fold(existing.Alias):
		err = api.Errorf(api.Conflict, "it is already in room %q as %q; remove it first to change its alias", r.Name, existing.Alias)
	case known:
	case r.timeline().Head().Members >= api.MaxMembers && r.oldestArchived().ID == "":
		err = api.Errorf(api.Limit, "room %q has the limit of %d members; remove one first", r.Name, api.MaxMembers)
	case alias != "" && !r.available(alias, m.Node.ID):
		err = api.Errorf(api.Conflict, "the alias %q is taken in room %q; choose another", alias, r.Name)
	}
	return existing, known, err
}

// oldestArchived returns the member that gives up its place in a full room, if any can. It is never the
// last of its node, which would lose the room with it.
func (r roster) oldestArchived() (oldest timeline.Member) {
	nodes := r.timeline().NodeCounts()
	for _, m := range r.timeline().Members() {
		if m.State == api.MemberArchived && nodes[m.Node.ID] > 1 && (oldest.ID == "" || m.Joined < oldest.Joined) {
			oldest = m
		}
	}
	return oldest
}

// replaceable returns the member that has alias if it is a closed session of node's, which another of that
// node's sessions may replace.
func (r roster) replaceable(alias, node string) timeline.Member {
	if m, ok := r.timeline().ByAlias(alias); ok && m.Closed && m.Node.ID == node {
		return m
	}
	return timeline.Member{}
}

// retired returns the member that has alias if it is an archived session of node's, which gives that alias up to
// the node's next member. A link knows that of its own sessions before its cache does.
func (r roster) retired(alias, node string) timeline.Member {
	m, ok := r.timeline().ByAlias(alias)
	if !ok || m.Node.ID != node {
		return timeline.Member{}
	}
	if s, _ := r.rs.cfg.Sessions.Session(r.tx, m.ID); m.State == api.MemberArchived || node == r.self() && s.State == api.SessionArchived {
		return m
	}
	return timeline.Member{}
}

// available reports whether a new member of node's can have alias.
func (r roster) available(alias, node string) bool {
	return !r.aliasTaken(alias) || r.replaceable(alias, node).ID != "" || r.retired(alias, node).ID != ""
}

// formerAlias returns what a member is called once it has given up alias.
func (r roster) formerAlias(alias string) string {
	return r.uniqueAlias(withSuffix(alias, "-old"))
}

func (r roster) aliasTaken(alias string) bool {
	_, ok := r.timeline().ByAlias(alias)
	return ok || usertext.Fold(alias) == everyone
}

func (r roster) uniqueAlias(name string) string {
	return unique(cmp.Or(withoutAt(name), "member"), r.aliasTaken)
}

// unique returns name or, if that is taken, name-2, name-3 and so on.
func unique(name string, taken func(string) bool) string {
	free := name
	for n := 2; taken(free); n++ {
		free = withSuffix(name, fmt.Sprintf("-%d", n))
	}
	return free
}

// withSuffix shortens name as far as it must to stay a name.
func withSuffix(name, suffix string) string {
	base := []rune(name)
	return strings.TrimSpace(string(base[:min(len(base), api.MaxName-len(suffix))])) + suffix
}
