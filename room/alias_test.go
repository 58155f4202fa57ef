package room

import (
	"strings"
	"testing"
	"testing/synctest"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func (h *host) change(fn func(*store.Tx)) {
	must.OK(h.net.t, h.store.Update(func(tx *store.Tx) error { fn(tx); return nil }))
	synctest.Wait()
}

func (h *host) aliases() string {
	var all []string
	for _, m := range h.show().Members {
		all = append(all, m.Alias)
	}
	return strings.Join(all, " ")
}

func TestANewMemberTakesOverTheAliasOfAnArchivedOneOfItsNode(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		birch.change(func(tx *store.Tx) { birch.Archived(tx, bot.ID, true) })
		alder.add("bot")
		equal(t, birch.aliases(), "alder birch bot bot-2")

		second := birch.add("bot")
		equal(t, birch.aliases(), "alder birch bot-old bot-2 bot")
		alder.say("hello", "bot")
		equal(t, len(birch.inbox(second)), 1)

		birch.change(func(tx *store.Tx) { birch.Archived(tx, second.ID, true) })
		third := birch.newSession("other")
		equal(t, must.Get(birch.Add(t.Context(), me, "r", third, "bot"))(t).Alias, "bot")
		birch.change(func(tx *store.Tx) { birch.Archived(tx, bot.ID, false) })
		equal(t, alder.aliases(), "alder birch bot-old bot-2 bot-old-2 bot")
		alder.say("welcome back", "bot-old")
		equal(t, len(birch.inbox(bot)), 1)
		equal(t, len(birch.inbox(third)), 0)
	})
}

func TestATaskCallsItsAssigneeByItsPresentAlias(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		id := must.Get(alder.step("", api.Offer, "", "bot", "fix it"))(t).ID
		synctest.Wait()
		sent := birch.inbox(bot)[0]
		birch.change(func(tx *store.Tx) { birch.set(tx, sent, api.Done) })
		birch.change(func(tx *store.Tx) { birch.Archived(tx, bot.ID, true) })
		birch.add("bot")
		task := birch.task(id)
		equal(t, task.Assignee.Alias, "bot-old")
		equal(t, task.History[0].Assignee.Alias, "bot-old")
		equal(t, task.Detail, "bot-old is archived; cancel the task and offer it again")
	})
}

func TestAQueuedPostStillMeansTheMemberThatGaveUpItsAlias(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		old := alder.add("coder")
		alder.change(func(tx *store.Tx) { alder.Archived(tx, old.ID, true) })
		alder.stop()
		m := birch.say("for the first", "coder")
		birch.stop()
		alder.start()
		heir := alder.add("coder")
		birch.start()
		equal(t, birch.delivery(m).To, old.ID)
		equal(t, len(alder.inbox(heir)), 0)
		equal(t, birch.aliases(), "alder birch bot coder-old coder")
	})
}

func TestADeletedSessionLeavesAfterItsQueuedPosts(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		own := alder.add("own")
		alder.change(func(tx *store.Tx) { alder.Deleted(tx, own.ID) })
		alder.stop()
		must.Get(birch.try(api.Caller{Session: bot.ID}, api.Post{Text: "last words"}))(t)
		birch.change(func(tx *store.Tx) { tx.Delete(testSessions.Str(bot.ID)); birch.Deleted(tx, bot.ID) })
		birch.stop()
		alder.start()
		late := alder.say("too late", "bot")
		birch.start()
		equal(t, alder.aliases(), "alder birch")
		equal(t, alder.delivery(late).State, api.Dropped)
		equal(t, len(birch.inbox(bot)), 0)
		equal(t, texts(alder.read(api.Read{}).Messages), "[too late:committed last words:committed]")
	})
}

func TestAPendingDeliverySaysOfflineOnlyOfANodeThatIs(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		cedar := net.host("cedar")
		alder.invite(cedar, nil)
		equal(t, alder.say("one", "bot").Deliveries[0].Detail, "on its way to birch")
		synctest.Wait()
		birch.stop()
		m := alder.say("two", "bot")
		equal(t, m.Deliveries[0].Detail, "waiting for birch to come back online; birch is offline")
		equal(t, strings.HasPrefix(cedar.delivery(m).Detail, "waiting for birch to come back online"), true)
	})
}

func TestOnlyADeletedSessionsRefusedPostsGoWithIt(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		alder.add("local")
		birch.show()
		alder.stop()
		must.Get(birch.try(api.Caller{Session: bot.ID}, api.Post{Text: "the bot's", Mentions: []string{"local"}}))(t)
		birch.say("the person's", "local")
		birch.stop()
		alder.start()
		must.Get(alder.Remove(t.Context(), me, "r", "local"))(t)
		birch.start()
		equal(t, len(birch.read(api.Read{}).Messages), 2)
		birch.change(func(tx *store.Tx) { tx.Delete(testSessions.Str(bot.ID)); birch.Deleted(tx, bot.ID) })
		equal(t, texts(birch.read(api.Read{}).Messages), "[the person's:refused]")
	})
}
