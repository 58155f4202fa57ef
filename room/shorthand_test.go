package room

import (
	"fmt"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

// keyFor returns a key with which h's person posts a message whose id starts with prefix.
func (h *host) keyFor(prefix, purpose string) string {
	room := h.show().ID
	for n := 0; ; n++ {
		if key := fmt.Sprint(purpose, n); strings.HasPrefix(api.PostID(room, h.id, key), prefix) {
			return key
		}
	}
}

func TestAMessageIsNamedByItsNumberOrAPrefix(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		first := alder.say("first")
		for _, h := range []*host{alder, birch} {
			for _, ref := range []string{fmt.Sprint("#", first.Seq), fmt.Sprint(first.Seq), first.ID[:10]} {
				equal(t, must.Get(h.try(me, api.Post{Text: "re", ReplyTo: ref}))(t).ReplyTo, first.ID)
				equal(t, must.Get(h.Outcome(t.Context(), me, h.show().ID[:3], ref, api.Follow{}))(t).Message.ID, first.ID)
			}
			for _, ref := range []string{"#1", "#0", "999", "m_", "m"} {
				equal(t, codeOf(h.Message(t.Context(), me, "r", ref)), api.NotFound)
			}
			equal(t, h.say("go", bot.ID[:6]).Mentions[0], bot.ID)
		}
		equal(t, must.Get(alder.Withdraw(t.Context(), me, "r", fmt.Sprint(first.Seq)))(t).ID, first.ID)

		task := must.Get(alder.step("", api.Offer, "", "bot", "fix it"))(t)
		must.Get(alder.try(me, api.Post{Text: "no task", Key: alder.keyFor(task.ID[:3], "plain")}))(t)
		equal(t, codeOf(birch.Message(t.Context(), me, "r", task.ID[:3])), api.Ambiguous)
		accepted := must.Get(birch.step(bot.ID, api.Accept, task.ID[:3], "", ""))(t)
		equal(t, accepted.ID, task.ID)
		equal(t, birch.task(fmt.Sprint(accepted.History[1].Seq)).ID, task.ID)
		equal(t, codeOf(birch.step(bot.ID, api.Finish, fmt.Sprint(first.Seq), "", "")), api.NotFound)
	})
}

func TestALinkNeverGuessesFromAPartOfTheHistory(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net, func(c *Config) { c.CacheSize = 2 })
		old := must.Get(alder.try(me, api.Post{Text: "old", Key: alder.keyFor("m_a", "old")}))(t)
		var recent api.Message
		for _, prefix := range []string{"m_b", "m_c", "m_d", "m_a"} {
			recent = must.Get(alder.try(me, api.Post{Text: "new", Key: alder.keyFor(prefix, "new")}))(t)
		}
		equal(t, birch.show().Cached, 2)
		equal(t, codeOf(birch.Message(t.Context(), me, "r", "m_a")), api.Ambiguous)
		equal(t, must.Get(birch.Message(t.Context(), me, "r", fmt.Sprint(old.Seq)))(t).ID, old.ID)

		alder.stop()
		for _, ref := range []string{"m_a", fmt.Sprint(old.Seq)} {
			equal(t, codeOf(birch.try(me, api.Post{Text: "re", ReplyTo: ref})), api.Unreachable)
		}
		queued := must.Get(birch.try(me, api.Post{Text: "re", ReplyTo: fmt.Sprint(recent.Seq)}))(t)
		equal(t, string(queued.State)+queued.ReplyTo, "queued"+recent.ID)
	})
}

func TestAPrefixCountsQueuedPostsAndKeepsItsMeaningInARepeat(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		first := must.Get(alder.try(me, api.Post{Text: "first", Key: alder.keyFor("m_a", "first")}))(t)
		reply := api.Post{Text: "re", ReplyTo: "m_a", Key: birch.keyFor("m_b", "reply")}
		alder.stop()
		equal(t, must.Get(birch.try(me, reply))(t).ReplyTo, first.ID)
		must.Get(birch.try(me, api.Post{Text: "second", Key: birch.keyFor("m_a", "second")}))(t)
		equal(t, codeOf(birch.Withdraw(t.Context(), me, "r", "m_a")), api.Ambiguous)
		equal(t, must.Get(birch.Message(t.Context(), me, "r", "m_b"))(t).State, api.Queued)
		equal(t, must.Get(birch.try(me, reply))(t).ReplyTo, first.ID)

		alder.start()
		equal(t, must.Get(birch.try(me, reply))(t).ReplyTo, first.ID)
		equal(t, len(birch.read(api.Read{}).Messages), 3)
	})
}

func TestAnAgentsPrefixFindsOnlyItsOwnRooms(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, _, _ := linked(net)
		s, other := alder.add("agent"), must.Get(alder.Create(me, "other"))(t)
		agent := api.Caller{Session: s.ID}
		equal(t, must.Get(alder.Show(agent, alder.show().ID[:3]))(t).Name, "r")
		equal(t, codeOf(alder.Show(agent, other.ID[:12])), api.NotFound)
		equal(t, codeOf(alder.Add(t.Context(), agent, other.ID[:12], s, "")), api.NotFound)

		named := must.Get(alder.Create(me, other.ID[:12]))(t)
		equal(t, must.Get(alder.Show(me, other.ID[:12]))(t).ID, named.ID)
	})
}

func TestAReplyToAnAgentWarnsThatItWakesNobody(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		agents, persons := must.Get(birch.try(api.Caller{Session: bot.ID}, api.Post{Text: "which?"}))(t), birch.say("hello")
		warnings := func(h *host, who api.Caller, to api.Message, mentions ...string) string {
			return strings.Join(must.Get(h.try(who, api.Post{Text: "that", ReplyTo: to.ID, Mentions: mentions}))(t).Warnings, "")
		}
		equal(t, warnings(alder, me, agents), `a reply wakes nobody; add a mention (--to "bot") to wake bot`)
		equal(t, warnings(alder, me, agents, "bot")+warnings(alder, me, persons)+warnings(birch, api.Caller{Session: bot.ID}, agents), "")
	})
}

func TestALeadsPrefixCountsOnlyItsOwnRooms(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, _, _ := linked(net)
		id, lead := alder.show().ID, alder.add("lead")
		for n := 0; codeOf(alder.Show(me, id[:3])) != api.Ambiguous; n++ {
			must.Get(alder.Create(me, fmt.Sprint("secret", n)))(t)
		}
		venue := must.Get(store.Read(alder.store, func(tx *store.Tx) (Venue, error) { return alder.Venue(tx, lead.ID, id[:3]) }))(t)
		equal(t, venue.ID, id)
	})
}
