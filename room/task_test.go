package room

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func (h *host) step(session string, action api.TaskAction, task, to, text string) (api.Task, error) {
	return h.Step(context.Background(), api.Caller{Session: session}, "r", api.TaskRequest{Action: action, Task: task, To: to, Text: text})
}

func (h *host) task(id string) api.Task {
	h.show()
	return must.Get(h.Task(context.Background(), me, "r", id, api.Follow{}))(h.net.t)
}

func (h *host) conclude(s api.Session, done bool, text string) {
	list := h.inbox(s)
	e := list[len(list)-1]
	must.OK(h.net.t, h.store.Update(func(tx *store.Tx) error {
		must.OK(h.net.t, h.Conclude(tx, e.Wake, api.MessageID.New(), done, text))
		h.set(tx, e, api.Done)
		return nil
	}))
}

func TestATaskIsHandedAcrossNodesAndWakesItsOffererOnce(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		boss, cedar := alder.add("boss"), net.host("cedar")
		cedar.trust(alder)
		far := cedar.newSession("far")
		alder.invite(cedar, &far)
		cedar.stop()

		id := must.Get(alder.step(boss.ID, api.Offer, "", "bot", "fix the build"))(t).ID
		equal(t, birch.inbox(bot)[0].Wake.Task.ID, id)
		equal(t, must.Get(birch.step(bot.ID, api.Accept, id, "", ""))(t).State, api.TaskAccepted)
		must.Get(birch.step(bot.ID, api.Report, id, "", "it is the linker"))(t)
		handed := must.Get(birch.step(bot.ID, api.Hand, id, "far", "yours"))(t)
		equal(t, fmt.Sprint(handed.State, " ", handed.Assignee.Alias, " ", handed.Delivery.State), "offered far pending")
		equal(t, len(alder.inbox(boss)), 0)

		cedar.start()
		w := cedar.inbox(far)[0].Wake
		equal(t, w.Text+"/"+w.Task.Note+"/"+w.Task.Offerer, "fix the build/yours/boss")
		cedar.conclude(far, true, "fixed")
		cedar.conclude(far, false, "again")
		for _, h := range []*host{alder, birch} {
			task := h.task(id)
			equal(t, fmt.Sprint(task.State, " ", task.Result, " ", len(task.History)), "done fixed 5")
		}
		woken := alder.inbox(boss)
		equal(t, fmt.Sprint(len(woken), woken[0].Wake.Text, woken[0].Wake.Task.State), "1fixeddone")

		alder.stop()
		page := must.Get(birch.Tasks(t.Context(), me, "r", "", 0))(t)
		equal(t, fmt.Sprint(page.Stale, page.Tasks[0].State), "truedone")
	})
}

func TestAnIllegalStepChangesNothing(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		other := birch.add("other")
		id := must.Get(alder.step("", api.Offer, "", "bot", "go"))(t).ID
		must.Get(birch.step(bot.ID, api.Accept, id, "", ""))(t)
		plain := alder.say("no task")
		for _, c := range []struct {
			by             string
			action         api.TaskAction
			task, to, text string
			want           api.Code
		}{
			{"", api.Offer, "", "", "x", api.Invalid},
			{"", api.Offer, "", "all", "x", api.Invalid},
			{"", api.Offer, "", "birch", "x", api.Invalid},
			{"", api.Offer, "", "bot", "", api.Invalid},
			{"", "juggle", id, "", "x", api.Invalid},
			{"", api.Cancel, id, "", "", api.Forbidden},
			{other.ID, api.Finish, id, "", "x", api.Forbidden},
			{bot.ID, api.Cancel, id, "", "", api.Forbidden},
			{bot.ID, api.Accept, id, "", "", api.Conflict},
			{bot.ID, api.Hand, id, "nobody", "", api.NotFound},
			{bot.ID, api.Finish, plain.ID, "", "", api.NotFound},
			{bot.ID, api.Finish, "nonsense", "", "", api.NotFound},
		} {
			equal(t, codeOf(birch.step(c.by, c.action, c.task, c.to, c.text)), c.want)
		}
		equal(t, len(alder.read(api.Read{}).Messages), 3)
		must.Get(birch.step(bot.ID, api.Decline, id, "", ""))(t)
		equal(t, codeOf(birch.step(bot.ID, api.Finish, id, "", "late")), api.Conflict)
	})
}

func TestAnAbandonedTaskNeverLooksFinished(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		offer := func() string { return must.Get(alder.step("", api.Offer, "", "bot", "go"))(t).ID }
		expect := func(id, detail string, stuck bool) {
			t.Helper()
			task := alder.task(id)
			if !task.State.Open() || task.Stuck != stuck || !strings.Contains(task.Detail, detail) {
				t.Fatalf("got %+v", task)
			}
		}
		silent := offer()
		birch.turn(bot, api.Done, "")
		expect(silent, "without a report", false)
		cut := offer()
		birch.turn(bot, api.Interrupted, "")
		expect(cut, "interrupted", true)

		running := offer()
		birch.turn(bot, api.Running, "")
		must.Get(alder.step("", api.Cancel, running, "", ""))(t)
		task := alder.task(running)
		equal(t, fmt.Sprint(task.State, " ", task.Delivery.State), "cancelled interrupted")

		must.Get(alder.Remove(t.Context(), me, "r", "bot"))(t)
		expect(silent, "no longer in the room", true)
	})
}

func TestAnOfferQueuesAndIsMadeOnce(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		alder.stop()
		req := api.TaskRequest{Action: api.Offer, To: "bot", Text: "go", Key: "k"}
		queued := must.Get(birch.Step(t.Context(), me, "r", req))(t)
		equal(t, queued.Queued && queued.Assignee.ID == bot.ID, true)
		alder.start()
		equal(t, must.Get(birch.Step(t.Context(), me, "r", req))(t).ID, queued.ID)
		equal(t, codeOf(birch.try(me, api.Post{Text: "go", Mentions: []string{"bot"}, Key: "k"})), api.Conflict)
		equal(t, len(birch.inbox(bot)), 1)
	})
}

func TestAQueuedOfferIsListed(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		must.Get(birch.step("", api.Offer, "", "bot", "first"))(t)
		listed := func(who api.Caller, only api.TaskFilter) (all string) {
			birch.show()
			for _, task := range must.Get(birch.Tasks(t.Context(), who, "r", only, 0))(t).Tasks {
				all += fmt.Sprint(task.Text, ":", task.Queued, " ")
			}
			return all
		}
		equal(t, listed(me, ""), "first:false ")
		alder.stop()
		must.Get(birch.step("", api.Offer, "", "bot", "second"))(t)
		equal(t, listed(me, ""), "second:true first:false ")
		equal(t, listed(me, api.EndedTasks), "")
		equal(t, listed(api.Caller{Session: bot.ID}, ""), "first:false ")
		alder.start()
		equal(t, listed(me, api.OpenTasks), "second:false first:false ")
	})
}
