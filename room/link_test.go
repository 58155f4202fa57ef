package room

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
	"dshnode/testnet/must"
)

func TestALinkFarBehindSkipsNoDelivery(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net, func(c *Config) { c.CacheSize = 3 })
		alder.say("old")
		alder.show()
		birch.stop()
		const n = maxOffers + 50
		for i := range n {
			alder.say(fmt.Sprint(i), "bot")
		}
		birch.start()
		inbox := birch.inbox(bot)
		equal(t, len(inbox), n)
		for i, e := range inbox {
			equal(t, e.Wake.Text, fmt.Sprint(i))
		}
		alder.say("new")
		equal(t, birch.show().Cached, 3)
		equal(t, len(birch.read(api.Read{Limit: 1000}).Messages), n+2)

		alder.stop()
		birch.stop()
		birch.start()
		page := birch.read(api.Read{})
		equal(t, fmt.Sprint(texts(page.Messages), page.Stale), "[248:committed 249:committed new:committed]true")
		equal(t, page.Messages[0].Deliveries[0].State, api.Delivered)
		equal(t, birch.show().State, api.Offline)
		must.OK(t, birch.view(birch.show().ID, func(r room) error {
			equal(t, len(slices.Collect(r.timeline().MessagesBack(math.MaxUint64))), 3)
			return nil
		}))

		// A follower is not moved past what the cache lacks.
		var start uint64
		equal(t, birch.read(api.Read{After: &start, Wait: 1}).Cursor, start)
	})
}

func TestACapabilityIsBoundToOneRoomAndOnePeer(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		cedar := net.host("cedar")
		alder.invite(cedar, nil)
		other := must.Get(alder.Create(me, "other"))(t)
		m, good := alder.say("secret"), birch.pass()
		try := func(h *host, p credential) string {
			post := submission{Author: h.id, Key: "k", Content: api.Content{Text: "x"}}
			return fmt.Sprint(
				api.CodeOf(h.Call(t.Context(), "alder", methodPoll, pollRequest{credential: p}, &pollReply{})), " ",
				api.CodeOf(h.Call(t.Context(), "alder", methodPush, pushRequest{credential: p, Posts: []submission{post}}, &pushReply{})), " ",
				api.CodeOf(h.Call(t.Context(), "alder", methodRead, question[timeline.PageRequest]{credential: p}, &api.Page{})), " ",
				api.CodeOf(h.Call(t.Context(), "alder", methodOutcome, question[timeline.OutcomeRequest]{p, timeline.OutcomeRequest{Message: m.ID}}, &api.Outcome{})))
		}
		const refused = "revoked revoked revoked revoked"
		equal(t, try(cedar, good), refused)
		equal(t, try(birch, credential{Room: good.Room, Capability: "guess"}), refused)
		equal(t, try(birch, credential{Room: good.Room}), refused)
		equal(t, try(birch, credential{Room: other.ID, Capability: good.Capability}), refused)

		// An ended capability may poll and push, but learns nothing and posts nothing.
		must.Get(alder.Remove(t.Context(), me, "r", "bot"))(t)
		must.Get(alder.Remove(t.Context(), me, "r", "birch"))(t)
		equal(t, birch.show().State, api.RoomRevoked)
		equal(t, try(birch, good), "  revoked revoked")
		var reply pollReply
		must.OK(t, birch.Call(t.Context(), "alder", methodPoll, pollRequest{credential: good}, &reply))
		equal(t, reply.Ended != "" && reply.Snapshot == nil && len(reply.Events) == 0, true)
		equal(t, texts(alder.read(api.Read{}).Messages), "[secret:committed]")

		alder.invite(birch, nil)
		equal(t, birch.show().State, api.Online)
		equal(t, try(birch, good), refused)
	})
}

func TestANodeSpeaksOnlyForItsOwnMembers(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		cedar := net.host("cedar")
		alder.invite(cedar, nil)
		m := must.Get(birch.try(me, api.Post{Text: "go", Mentions: []string{"bot"}, Key: "k"}))(t)
		var reply pushReply
		must.OK(t, cedar.Call(t.Context(), "alder", methodPush, pushRequest{
			credential: cedar.pass(),
			Posts: []submission{
				{Author: bot.ID, Key: "a", Content: api.Content{Text: "x"}},
				{Author: "alder", Key: "b", Content: api.Content{Text: "x"}},
				{Author: "birch", Key: "k", Content: api.Content{Text: "go"}},
			},
			Memos: []memo{
				{Receipt: &api.Receipt{Seq: m.Seq, Session: bot.ID, State: api.Done, Rev: 9}},
				{Number: 1, Change: &memberChange{Member: bot.ID, Gone: "bye"}},
				{Number: 2, Change: &memberChange{Member: bot.ID, Join: "mine"}},
				{Number: 3, Change: &memberChange{Member: "alder", State: api.MemberArchived}},
			},
		}, &reply))
		equal(t, len(reply.Verdicts), 3)
		for _, v := range reply.Verdicts {
			equal(t, v.Refusal.Code, api.Forbidden)
		}
		equal(t, alder.delivery(m).State, api.Delivered)
		equal(t, fmt.Sprint(alder.show().Members[2]), fmt.Sprint(sessionMember(bot, api.NodeRef{ID: "birch", Name: "birch"})))
		equal(t, codeOf(cedar.Remove(t.Context(), me, "r", "bot")), api.Forbidden)
		p, _ := cedar.Peer("birch")
		equal(t, codeOf(cedar.Invite(t.Context(), me, "r", p, nil, "")), api.Forbidden)
	})
}

func TestAnOwnerCannotWakeASessionThatNeverJoined(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		private := birch.newSession("private")
		must.OK(t, alder.update(alder.show().ID, func(r room) error {
			_, err := newOwner(r).join(sessionMember(private, api.NodeRef{ID: "birch", Name: "birch"}), "", timeline.Actor{})
			return err
		}))
		equal(t, alder.delivery(alder.say("go", "private")).State, api.Dropped)
		equal(t, len(birch.inbox(private)), 0)
	})
}

func TestAHistoryThatDoesNotVerifyStopsTheLink(t *testing.T) {
	for name, forge := range map[string]func(*timeline.Event){
		"text": func(ev *timeline.Event) { ev.Text += "!" },
		"data": func(ev *timeline.Event) { ev.Data = append(ev.Data, ' ') },
		"time": func(ev *timeline.Event) { ev.At++ },
	} {
		t.Run(name, func(t *testing.T) {
			rig(t, func(t *testing.T, net *network) {
				alder, birch, bot := linked(net)
				net.setMeddle(func(_ string, reply any) error {
					if p, isPoll := reply.(*pollReply); isPoll && len(p.Events) > 0 {
						forge(&p.Events[0])
					}
					return nil
				})
				alder.say("go", "bot")
				room := birch.show()
				equal(t, room.State == api.RoomRevoked && strings.Contains(room.Detail, "does not verify"), true)
				equal(t, len(birch.inbox(bot))+room.Cached, 0)
				equal(t, len(birch.Warnings()), 1)
			})
		})
	}
}

func TestACursorFromAnotherHistoryStopsTheLink(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		alder.stop()
		must.OK(t, birch.update(birch.show().ID, func(r room) error {
			h := r.timeline().Head()
			h.Hash[0]++
			replica{r}.cache().SetHead(h)
			return nil
		}))
		alder.start()
		equal(t, birch.show().State, api.RoomRevoked)
		equal(t, codeOf(birch.try(me, api.Post{Text: "more"})), api.Revoked)
	})
}

func TestALinkChangesItsOwnMembersWhileTheOwnerIsAway(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		second := birch.add("second")
		alder.stop()
		equal(t, codeOf(birch.Add(t.Context(), me, "r", birch.newSession("third"), "")), api.Unreachable)
		must.Get(birch.Remove(t.Context(), me, "r", "second"))(t)
		must.OK(t, birch.store.Update(func(tx *store.Tx) error {
			equal(t, birch.Admits(tx, must.Get(birch.find(tx, "r"))(t).ID, second.ID), false)
			birch.Archived(tx, bot.ID, true)
			return nil
		}))
		alder.start()
		members := alder.show().Members
		equal(t, fmt.Sprint(len(members), members[2].State), "3archived")

		alder.stop()
		birch.say("goodbye")
		must.OK(t, birch.Leave(t.Context(), me, "r"))
		equal(t, len(must.Get(birch.List(me))(t)), 0)
		alder.start()
		equal(t, texts(alder.read(api.Read{}).Messages), "[goodbye:committed]")
		equal(t, len(alder.show().Members), 1)
		alder.invite(birch, &bot)
		equal(t, alder.delivery(alder.say("back", "bot")).State, api.Delivered)
	})
}

func TestDeletingARoomRefusesQueuedPostsAndFreesItsName(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		equal(t, codeOf(alder.Create(me, " R ")), api.Conflict)
		alder.stop()
		birch.say("too late")
		birch.stop()
		alder.start()
		must.OK(t, alder.Delete(me, "r"))
		birch.start()
		equal(t, texts(birch.read(api.Read{}).Messages), "[too late:refused]")

		must.Get(alder.Create(me, "r"))(t)
		alder.invite(birch, nil)
		equal(t, birch.say("hello").State, api.Committed)

		cedar := net.host("cedar")
		must.Get(cedar.Create(me, "R"))(t)
		cedar.invite(birch, nil)
		equal(t, codeOf(birch.Show(me, "r")), api.Ambiguous)
	})
}

func TestAnAgentNeedsAPersonToJoinASharedRoom(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch := net.host("alder"), net.host("birch")
		must.Get(alder.Create(me, "r"))(t)
		first := alder.newSession("first")
		equal(t, must.Get(alder.Add(t.Context(), api.Caller{Session: first.ID}, "r", first, ""))(t).State, api.MemberActive)
		alder.invite(birch, nil)
		for _, h := range []*host{alder, birch} {
			s := h.newSession("joiner")
			agent := api.Caller{Session: s.ID}
			for range 2 {
				equal(t, must.Get(h.Add(t.Context(), agent, "r", s, ""))(t).State, api.MemberHeld)
			}
			equal(t, codeOf(h.Read(t.Context(), agent, "r", api.Read{})), api.Forbidden)
			equal(t, len(must.Get(h.List(agent))(t)), 0)
			h.decide(true)
			synctest.Wait()
			equal(t, must.Get(h.try(agent, api.Post{Text: "hi"}))(t).State, api.Committed)
			equal(t, codeOf(h.Remove(t.Context(), agent, "r", "first")), api.Forbidden)
			equal(t, api.CodeOf(h.Delete(agent, "r")), api.Forbidden)
		}
	})
}
