package room

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func loseOffers(method string, reply any) error {
	if method == methodPoll && len(reply.(*pollReply).Offers) > 0 {
		return api.Errorf(api.Unanswered, "lost")
	}
	return nil
}

func TestADeliveryTellsItsStory(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		birch.stop()
		m := alder.say("go", "bot")
		equal(t, alder.delivery(m).State, api.Pending)
		birch.start()
		equal(t, alder.delivery(m).State, api.Delivered)
		birch.turn(bot, api.Running, "")
		equal(t, alder.outcome(m).Settled, false)
		birch.turn(bot, api.Done, "went")
		for _, h := range []*host{alder, birch} {
			o := h.outcome(m)
			equal(t, fmt.Sprint(o.Settled, o.OK, texts(o.Replies), o.Message.Deliveries[0].Detail), "true true[went:committed]")
		}

		quiet := alder.say("go", "bot")
		birch.turn(bot, api.Done, "")
		equal(t, alder.delivery(quiet).Detail, "no reply")
	})
}

func TestATurnDoesNotEndBeforeItsReply(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		m := alder.say("go", "bot")
		birch.inbox(bot)
		alder.stop()
		for range 6 {
			birch.say(strings.Repeat("x", api.MaxText))
		}
		birch.turn(bot, api.Done, "went")
		net.setMeddle(func(method string, _ any) error {
			if method == methodPush {
				if o := must.Get(alder.Outcome(t.Context(), me, "r", m.ID, api.Follow{}))(t); o.Settled && len(o.Replies) == 0 {
					t.Error("the room saw the turn end with no reply")
				}
			}
			return nil
		})
		alder.start()
		equal(t, alder.outcome(m).Settled, true)
	})
}

func TestAnInvitationHoldsMentionsUntilItIsAnswered(t *testing.T) {
	for allow, want := range map[bool]api.DeliveryState{true: api.Delivered, false: api.Rejected} {
		rig(t, func(t *testing.T, net *network) {
			alder, birch := net.host("alder"), net.host("birch")
			must.Get(alder.Create(me, "r"))(t)
			bot := birch.newSession("bot")
			equal(t, alder.invite(birch, &bot).State, api.MemberHeld)
			equal(t, alder.invite(birch, &bot).State, api.MemberHeld)
			m := alder.say("go", "bot")
			equal(t, alder.delivery(m).State, api.Held)
			equal(t, codeOf(birch.try(api.Caller{Session: bot.ID}, api.Post{Text: "early"})), api.Forbidden)
			shown := alder.show().Approvals
			equal(t, fmt.Sprint(len(shown), shown[0].Node.Name, shown[0].Detail), "1birch")

			alder.stop()
			birch.decide(allow)
			alder.start()
			equal(t, alder.delivery(m).State, want)
			equal(t, len(alder.show().Approvals), 0)
			equal(t, len(alder.show().Members) == 3, allow)
		})
	}
}

func TestAnUnansweredInvitationLeavesNoMember(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch := net.host("alder"), net.host("birch")
		must.Get(alder.Create(me, "r"))(t)
		bot := birch.newSession("bot")
		net.setMeddle(func(method string, _ any) error {
			if method == methodInvite {
				return api.Errorf(api.Unanswered, "lost")
			}
			return nil
		})
		p, _ := alder.Peer("birch")
		equal(t, codeOf(alder.Invite(t.Context(), me, "r", p, &bot, "")), api.Unanswered)
		equal(t, len(alder.show().Members), 1)
		equal(t, birch.show().State, api.RoomRevoked)
		equal(t, len(must.Get(birch.book.List())(t)), 0)

		net.setMeddle(nil)
		alder.invite(birch, &bot)
		birch.decide(true)
		equal(t, alder.delivery(alder.say("go", "bot")).State, api.Delivered)
		equal(t, birch.show().State, api.Online)
	})
}

func TestRemovalDropsOnlyWhatItKnowsHasNotRun(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		running, waiting := alder.say("running", "bot"), alder.say("waiting", "bot")
		birch.turn(bot, api.Running, "")
		net.setMeddle(loseOffers)
		lost := alder.say("lost on the way", "bot")
		alder.show()
		birch.stop()
		unsent := alder.say("never sent", "bot")
		must.Get(alder.Remove(t.Context(), me, "r", "bot"))(t)
		must.Get(alder.Remove(t.Context(), me, "r", "birch"))(t) // and so the capability ends

		equal(t, alder.delivery(unsent).State, api.Dropped)
		for _, m := range []api.Message{running, waiting, lost} {
			d := alder.delivery(m)
			equal(t, d.State.Open() && strings.HasPrefix(d.Detail, stopRequested), true)
		}
		net.setMeddle(nil)
		birch.start()
		equal(t, birch.show().State, api.RoomRevoked)
		equal(t, alder.delivery(waiting).State, api.Dropped)
		equal(t, alder.delivery(lost).State, api.Dropped)
		equal(t, alder.delivery(running).State, api.Running)
		birch.turn(bot, api.Done, "")
		equal(t, alder.delivery(running).State, api.Done)
		equal(t, len(birch.inbox(bot)), 2)
	})
}

func TestUnpairingSaysWhatCannotBeKnown(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		taken := alder.say("taken", "bot")
		alder.show()
		birch.stop()
		unsent := alder.say("never sent", "bot")
		must.OK(t, alder.store.Update(func(tx *store.Tx) error { return alder.Unpaired(tx, api.Peer{ID: "birch"}) }))
		equal(t, alder.delivery(taken).State, api.Interrupted)
		equal(t, alder.delivery(unsent).State, api.Dropped)
		equal(t, len(alder.show().Members), 1)
	})
}

func TestDeliveriesExpireAfterSevenDays(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		birch.stop()
		m := alder.say("go", "bot")
		alder.stop()
		time.Sleep(168*time.Hour - time.Minute)
		alder.start()
		equal(t, alder.delivery(m).State, api.Pending)
		time.Sleep(time.Minute + retryPause)
		equal(t, alder.delivery(m).State, api.Expired)
		birch.start()
		equal(t, len(birch.inbox(bot)), 0)
	})
}

func TestAReceiptBeatsTheOwnersGuess(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net, func(c *Config) { c.DeliveryTTL = time.Second })
		net.setMeddle(loseOffers)
		m := alder.say("go", "bot")
		time.Sleep(3 * time.Second)
		d := alder.delivery(m)
		equal(t, d.State == api.Expired && strings.Contains(d.Detail, "may have run"), true)

		p := birch.pass()
		send := func(state api.DeliveryState, rev uint64) api.DeliveryState {
			n := memo{Receipt: &api.Receipt{Seq: m.Seq, Session: bot.ID, State: state, Rev: rev}}
			must.OK(t, birch.Call(t.Context(), "alder", methodPush, pushRequest{credential: p, Memos: []memo{n}}, &pushReply{}))
			return alder.delivery(m).State
		}
		equal(t, send(api.Done, 3), api.Done)
		equal(t, send(api.Running, 2), api.Done)
		equal(t, send(api.Pending, 4), api.Done)
	})
}

func TestTheWakeBudget(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net, func(c *Config) { c.WakeBudget = 2 })
		agent := api.Caller{Session: alder.add("agent").ID}
		var sent []api.Message
		wake := func(n int) {
			for range n {
				sent = append(sent, must.Get(alder.try(agent, api.Post{Text: "again", Mentions: []string{"bot"}}))(t))
			}
		}
		states := func() string {
			var all []api.DeliveryState
			for _, m := range sent {
				all = append(all, alder.delivery(m).State)
			}
			return fmt.Sprint(all)
		}
		wake(5)
		equal(t, states(), "[delivered delivered held held held]")
		alder.stop()
		alder.start()
		alder.decide(true)
		equal(t, states(), "[delivered delivered delivered delivered held]")
		alder.decide(false)
		equal(t, states(), "[delivered delivered delivered delivered rejected]")

		sent = nil
		birch.say("carry on")
		wake(2)
		equal(t, states(), "[delivered delivered]")

		// Time counts as quiet only once nothing is in progress.
		sent = nil
		time.Sleep(approval.Quiet)
		wake(1)
		alder.decide(false)
		for range 6 {
			birch.turn(bot, api.Done, "")
		}
		time.Sleep(approval.Quiet)
		wake(1)
		equal(t, states(), "[rejected delivered]")
	})
}

func TestRoomsThatAnAgentCreatesShareItsBudget(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder := net.host("alder", func(c *Config) { c.WakeBudget = 1 })
		agent, other := api.Caller{Session: alder.newSession("agent").ID}, alder.newSession("other")
		var got []api.DeliveryState
		for _, name := range []string{"one", "two"} {
			must.Get(alder.Create(agent, name))(t)
			must.Get(alder.Add(t.Context(), agent, name, other, ""))(t)
			m := must.Get(alder.Post(t.Context(), agent, name, api.Post{Text: "hi", Mentions: []string{"other"}}))(t)
			got = append(got, m.Deliveries[0].State)
		}
		equal(t, fmt.Sprint(got), "[delivered held]")
	})
}

func TestAFullRoomWithTheLongestNamesAndText(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		id := alder.show().ID
		for i := 3; i < api.MaxMembers; i++ {
			h := []*host{alder, birch}[i%2]
			s := h.newSession(fmt.Sprint(i, strings.Repeat("😀", api.MaxName-3)))
			must.OK(t, h.update(id, func(r room) error { return r.sessions().add(api.Caller{}, s.ID, "") }))
		}
		equal(t, len(birch.show().Members), api.MaxMembers)
		equal(t, codeOf(alder.Add(t.Context(), me, "r", alder.newSession("late"), "")), api.Limit)

		m := birch.say(strings.Repeat("x", api.MaxText), "all")
		count := func(state api.DeliveryState) (n int) {
			for _, d := range alder.outcome(m).Message.Deliveries {
				if d.State == state {
					n++
				}
			}
			return n
		}
		equal(t, count(api.Delivered), api.MaxMembers-2)

		must.OK(t, birch.Leave(t.Context(), me, "r"))
		equal(t, count(api.Delivered), len(alder.show().Members)-1)
		cedar := net.host("cedar")
		alder.invite(cedar, nil)
		equal(t, len(cedar.show().Members), len(alder.show().Members))

		must.OK(t, alder.Delete(me, "r"))
		equal(t, cedar.show().State, api.RoomRevoked)
		for _, h := range []*host{alder, birch} {
			must.OK(t, h.store.View(func(tx *store.Tx) error {
				for key := range store.Keys(tx, store.Range{Prefix: "r/"}) {
					if strings.Contains(string(key), id) {
						t.Fatalf("%s still has the row %q", h.id, key)
					}
				}
				return nil
			}))
		}
	})
}

func TestAnEndedLinkHearsEveryStopOfALargeRemoval(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		must.OK(t, alder.update(alder.show().ID, func(r room) error {
			for i := range 800 {
				must.Get(newOwner(r).commit("alder", submission{Author: "alder", Key: fmt.Sprint(i), Content: api.Content{Text: "go"}, Mentions: []string{bot.ID}}))(t)
			}
			return nil
		}))
		equal(t, len(birch.inbox(bot)), 800)
		must.Get(alder.Remove(t.Context(), me, "r", "birch"))(t)
		must.Get(alder.Remove(t.Context(), me, "r", "bot"))(t)
		for _, e := range birch.inbox(bot) {
			equal(t, e.State, api.Dropped)
		}
	})
}
