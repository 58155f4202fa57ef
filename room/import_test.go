package room

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func TestAnImportWakesNobodyAndCanBeRepeated(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder := net.host("alder")
		must.Get(alder.Create(me, "r"))(t)
		s, then := alder.newSession("s"), time.Date(1999, 1, 2, 3, 4, 5, 0, time.UTC)
		in := api.ImportedRoom{Source: "x", Name: "R", Created: then, Members: []api.ImportedMember{{Session: s.ID, Alias: "alder"}}}
		for i := range 5 {
			in.Messages = append(in.Messages, api.ImportedMessage{
				Source: fmt.Sprint(i), Author: api.NodeRef{ID: "gone", Name: "gone"}.Person(),
				Text: strings.Repeat("x", api.MaxText), At: then, Mentions: []string{s.ID},
			})
		}
		room, added, err := alder.Import(in)
		must.OK(t, err)
		equal(t, fmt.Sprint(room.Name, room.Members[1].Alias, added, room.Unread), "R-2alder-25 0")
		m := must.Get(alder.Read(t.Context(), me, room.ID, api.Read{}))(t).Messages[0]
		equal(t, fmt.Sprint(m.Author.Alias, m.SentAt, len(m.Deliveries), len(alder.inbox(s))), fmt.Sprint("gone", then, 0, 0))

		must.Get(alder.Remove(t.Context(), me, room.ID, s.ID))(t)
		room, added, err = alder.Import(in)
		must.OK(t, err)
		equal(t, fmt.Sprint(len(room.Members), added), "1 0")

		in.Source, in.Messages[4].Text = "damaged", ""
		_, _, err = alder.Import(in)
		equal(t, fmt.Sprint(api.CodeOf(err), len(must.Get(alder.List(me))(t))), "invalid2")
	})
}

func TestAClosedSessionIsSkippedByAllAndGivesUpItsAlias(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		for h, other := range map[*host]*host{alder: birch, birch: alder} {
			old := h.add("claude-" + h.id)
			equal(t, codeOf(h.Add(t.Context(), me, "r", h.newSession("new"), old.Title)), api.Conflict)
			must.OK(t, h.store.Update(func(tx *store.Tx) error { h.Closed(tx, old.ID, true); return nil }))
			h.show()
			alder.say("hello", "all")
			equal(t, len(h.inbox(old)), 0)
			equal(t, codeOf(other.Add(t.Context(), me, "r", other.newSession("new"), old.Title)), api.Conflict)

			heir := h.newSession("new")
			equal(t, must.Get(h.Add(t.Context(), me, "r", heir, old.Title))(t).Alias, old.Title)
			alder.say("hello", old.Title)
			equal(t, len(h.inbox(heir)), 1)
		}
	})
}
