package dsh

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"dshnode/node/api"
)

// byTitle introduces an invitation that names a session by its alias, which is all that dsh-chat kept.
const byTitle = " (end it with the session's title, if that is not its alias):"

// Linked lists the rooms that other machines own. Only their owners have the history.
func (c Chat) Linked(self api.NodeRef) (skipped []api.Skipped) {
	for _, r := range c.rooms {
		if !r.isLinked() {
			continue
		}
		s := api.Skipped{
			Kind: api.SkipLinked, Room: r.name(),
			Detail: "Another machine owns this room. Once you are paired and it has run `dshnode import dsh`, run this there" + byTitle,
		}
		if s.Restore = invite(r.name(), "", self.Name, ""); r.Linked != "" {
			alias := aliasOf(r.Linked, r.LinkedAlias)
			s.Restore = invite(r.name(), alias, self.Name, alias)
		}
		skipped = append(skipped, s)
	}
	return skipped
}

// Skipped lists what is missing from made, the room that importing r gave.
func (r Room) Skipped(made api.Room) (skipped []api.Skipped) {
	add := func(kind api.SkipKind, restore, format string, args ...any) {
		skipped = append(skipped, api.Skipped{Kind: kind, Room: made.Name, Detail: fmt.Sprintf(format, args...), Restore: restore})
	}
	for _, source := range r.source.Members {
		switch m := r.member(source); {
		case !source.isLocal():
			add(api.SkipRemote, invite(made.Name, m.Alias, m.Node.Name, m.Alias),
				"The member %q is on %s. Once you are paired and it has run `dshnode connect dsh`, run this here"+byTitle, m.Alias, m.Node.Name)
		case !slices.ContainsFunc(made.Members, func(have api.Member) bool { return have.ID == m.ID }):
			add(api.SkipMember, invite(made.Name, m.ID, "", m.Alias),
				"The member %q is archived, or was removed since an earlier import. Once it is not archived, run:", m.Alias)
		}
	}
	for _, p := range r.source.Pending {
		if r.unfit[p.Message.ID] != nil {
			continue
		}
		id, to := r.to.Message(made.ID, p.Message.ID), r.member(r.find(cmp.Or(p.Ref, p.Recipient), p.HostID))
		restore := fmt.Sprintf("dshnode send --to %s --reply-to %s --key %s %s 'This earlier message never reached you. Please read it.'",
			shellWord(to.Alias), id, shellWord(id+"/"+to.ID), operands(made.Name))
		add(api.SkipPending, restore, "The message %s never reached %q. Once that is a member, run:", id, to.Alias)
	}
	for _, m := range r.source.history() {
		if err := r.unfit[m.ID]; err != nil {
			why, _, _ := strings.Cut(err.Error(), ";")
			add(api.SkipMessages, "", "The message %q stays only in dsh-chat's file, because %s.", tidy(m.ID), why)
		}
	}
	if r.source.Dropped > 0 {
		add(api.SkipMessages, "", "dsh-chat had already dropped its oldest messages (%.0f), and nothing can restore them.", r.source.Dropped)
	}
	return skipped
}

// invite writes the command that adds a member. All but room may be empty.
func invite(room, session, peer, alias string) string {
	command := "dshnode room invite"
	if peer != "" {
		command += " --peer " + shellWord(peer)
	}
	if alias != "" {
		command += " --alias " + shellWord(alias)
	}
	if session == "" {
		return command + " " + operands(room)
	}
	return command + " " + operands(room, session)
}

// operands writes a command's arguments so that none can pass for a flag.
func operands(words ...string) string {
	var out []string
	if slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") }) {
		out = append(out, "--")
	}
	for _, word := range words {
		out = append(out, shellWord(word))
	}
	return strings.Join(out, " ")
}

var plainWord = regexp.MustCompile(`^[\pL\pN_./-]+$`)

// shellWord quotes a name, which another machine may have chosen, for a command that the user pastes.
// A backslash goes outside the quotes, because fish reads it as an escape inside them.
func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`).Replace(word) + "'"
}
