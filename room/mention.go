package room

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/usertext"
	"dshnode/room/timeline"
)

// everyone is the mention that stands for every session in the room.
const everyone = "all"

// withoutAt removes the at sign, plain or full-width, that people put before an alias.
func withoutAt(ref string) string {
	return strings.TrimLeftFunc(ref, func(r rune) bool { return r == '@' || r == '＠' || unicode.IsSpace(r) })
}

func hasAtSign(text string) bool { return strings.Contains(text, "@") || strings.Contains(text, "＠") }

func isEveryone(ref string) bool { return usertext.Fold(withoutAt(ref)) == everyone }

// resolve finds a member by id, alias or prefix.
func (r roster) resolve(ref string) (timeline.Member, error) {
	name := strings.TrimSpace(withoutAt(ref))
	if m, ok := r.timeline().Member(name); ok {
		return m, nil
	}
	if m, ok := r.timeline().ByAlias(name); ok {
		return m, nil
	}
	prefix, _ := naming.Prefix(name)
	return naming.Complete(r.timeline().MembersStarting(prefix), name, "member",
		api.Errorf(api.NotFound, "room %q has no member %q; see `dshnode room show %s`", r.Name, usertext.Excerpt(ref, 4*api.MaxName), r.ID))
}

// recipient is resolve for a mention.
func (r roster) recipient(ref string) (timeline.Member, error) {
	m, err := r.resolve(ref)
	if err == nil && m.Kind == api.KindGuest {
		err = api.Errorf(api.Invalid, "%s is a guest, which can't be mentioned or given a task; it reads the replies to its posts, so reply with no mention", m.Alias)
	}
	return m, err
}

// expand turns a post's mentions into members, each once and in the order given.
func (r roster) expand(refs []string, author string) ([]timeline.Member, error) {
	var (
		list []timeline.Member
		seen = map[string]bool{}
	)
	add := func(m timeline.Member) {
		if !seen[m.ID] {
			seen[m.ID], list = true, append(list, m)
		}
	}
	for _, ref := range refs {
		switch {
		case !isEveryone(ref):
			m, err := r.recipient(ref)
			if err != nil {
				return nil, err
			}
			add(m)
		case !seen[everyone]:
			seen[everyone] = true
			for _, m := range r.timeline().Members() {
				if m.Kind == api.KindSession && m.State != api.MemberArchived && !m.Closed && m.ID != author {
					add(m)
				}
			}
		}
	}
	return list, nil
}

// pin replaces aliases by ids, so that a queued post can't reach someone who takes the alias later.
func (r roster) pin(refs []string) ([]string, error) {
	pinned := make([]string, len(refs))
	for i, ref := range refs {
		pinned[i] = everyone
		if !isEveryone(ref) {
			m, err := r.recipient(ref)
			if err != nil {
				return nil, err
			}
			pinned[i] = m.ID
		}
	}
	return pinned, nil
}

// mentionDigest digests mentions as they were given, so that a repeat is known even after the members
// that they named have changed.
func mentionDigest(refs []string) []byte {
	if len(refs) == 0 {
		return nil
	}
	list := make([]string, len(refs))
	for i, ref := range refs {
		list[i] = usertext.Fold(withoutAt(ref))
	}
	slices.Sort(list)
	sum := sha256.Sum256([]byte(strings.Join(slices.Compact(list), "\x00")))
	return sum[:12]
}

// warnings tells a sender of each mention that will not do what it seems to.
func (r roster) warnings(m api.Message, refs []string) []string {
	var list []string
	broadcast := slices.ContainsFunc(refs, isEveryone)
	if broadcast && m.State == api.Committed && len(m.Deliveries) == 0 {
		list = append(list, "there is no session in the room for `all` to wake")
	}
	if !hasAtSign(m.Text) {
		return list
	}
	if !broadcast && usertext.Addresses(usertext.Fold(m.Text), everyone) {
		list = append(list, fmt.Sprintf(onlyText, everyone, everyone))
	}
	var members []api.Member
	for _, other := range r.timeline().Members() {
		members = append(members, other.Member)
	}
	return append(list, unmentioned(m, members, broadcast)...)
}

const onlyText = "the text says @%s, but text wakes nobody; add a mention (--to %q) to do that"

// unmentioned warns of each of these members that m's text addresses, and m does not mention.
func unmentioned(m api.Message, members []api.Member, broadcast bool) (list []string) {
	text := usertext.Fold(m.Text)
	for _, other := range members {
		mentioned := slices.Contains(m.Mentions, other.ID) || broadcast && other.Kind == api.KindSession
		if !mentioned && other.ID != m.Author.ID && other.Kind != api.KindGuest && usertext.Addresses(text, usertext.Fold(other.Alias)) {
			list = append(list, fmt.Sprintf(onlyText, other.Alias, other.Alias))
		}
	}
	return list
}

// replyWarnings tells the sender of a reply that mentions nobody if the agent that it answers will not hear of it.
func (rs *Rooms) replyWarnings(ctx context.Context, rec record, reply api.Message) (list []string) {
	answered, err := messageQuery.here(rs, rec, reply.ReplyTo)
	if err != nil && reply.State == api.Committed { // so the owner is there
		answered, _ = messageQuery.ask(ctx, rs, rec, reply.ReplyTo)
	}
	_ = rs.view(rec.ID, func(r room) error { // a room that has just gone has nobody to wake
		m, _ := r.timeline().Member(answered.Author.ID)
		if m.Kind == api.KindSession && m.State != api.MemberArchived && m.ID != reply.Author.ID {
			list = []string{fmt.Sprintf("a reply wakes nobody; add a mention (--to %q) to wake %[1]s", m.Alias)}
		}
		return nil
	})
	return list
}
