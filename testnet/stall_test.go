package testnet_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
)

func hangs() model.Script { return model.Steps(model.Hang()) }

func (tm team) offersWorker(text string) model.Script {
	return calls("chat_task", map[string]any{"room": tm.room, "action": "offer", "to": "worker", "text": text}, "I have offered it.")
}

// leadAsks posts as the lead, outside any turn of its own.
func (tm team) leadAsks(text string, mentions ...string) api.Message {
	tm.t.Helper()
	return tm.birch.send(tm.room, api.Post{Text: text, Mentions: mentions, As: tm.lead.ID})
}

// awaitListed waits for the one item of this kind that is about a message.
func (h host) awaitListed(kind api.InboxKind, message string) {
	h.t.Helper()
	eventually(h.t, func() error {
		inbox, err := h.Client.Inbox(h.ctx, api.Follow{})
		found := slices.ContainsFunc(inbox.Items, func(it api.InboxItem) bool { return it.Kind == kind && (it.Message == message || it.Task == message) })
		return errors.Join(err, unless(found, inbox))
	})
}

func TestALeadIsToldOnceThatItsWorkerFailed(t *testing.T) {
	tm := newTeam(t, "", api.GrantWake)
	tm.lead.follows(tm.mentionsWorker("Run the tests."), says("The worker is broken."))
	tm.worker.follows(breaks())
	equal(t, "the thread", tm.ask("Can we ship?"), "lead: Run the tests.", "worker: (notice)", "lead: The worker is broken.")
	tm.lead.awaitPrompt(2, "has stalled", `quoted as: "Run the tests."`, "ended as failed", "You can ask again")

	tm.cedar.check(tm.cedar.Client.RetrySession(tm.cedar.ctx, tm.worker.ID))
	tm.worker.awaitPrompt(2)
	all, _ := tm.alder.read(tm.room)
	eventually(t, func() error { return unless(tm.worker.session().Retry != "", "the retry has not failed yet") })
	tm.cedar.awaitRoom(tm.room, func(r api.Room) bool { return r.Queued == 0 })
	tm.alder.awaitDelivery(tm.room, all[1], api.Failed)
	equal(t, "after a retry has failed too", said(tm.alder.wait(tm.room, all[1]).Replies), "worker: (notice)", "lead: The worker is broken.")
}

func TestANoticeSaysWhoStoppedTheWorkAndWhatIsUnknown(t *testing.T) {
	tm := newTeam(t, "", api.GrantWake)
	tm.lead.follows(says("Noted."))
	tm.worker.follows(hangs())

	tm.leadAsks("one", "worker")
	tm.worker.awaitPrompt(1)
	tm.cedar.check(tm.cedar.Client.CancelSession(tm.cedar.ctx, tm.worker.ID))
	stopped := tm.lead.awaitPrompt(1, "A person stopped this work, and it must not be repeated")
	must.OK(t, unless(!strings.Contains(stopped, "retry") && !strings.Contains(stopped, "mentions"), stopped))

	m := tm.leadAsks("two", "worker")
	tm.worker.awaitPrompt(2)
	tm.cedar.restart()
	must.OK(t, unless(!strings.Contains(tm.lead.awaitPrompt(2, "The outcome is unknown"), "A person stopped"), "nobody did"))
	equal(t, "the replies", said(tm.alder.wait(tm.room, m).Replies), "worker: (notice)")
}

func TestNoAgentIsWokenForAWithdrawalOrItsOwnCancel(t *testing.T) {
	tm := newTeam(t, "", api.GrantWake)
	tm.worker.follows(hangs())
	task := must.Get(tm.birch.Client.Step(t.Context(), tm.room, api.TaskRequest{Action: api.Offer, To: "worker", Text: "one", As: tm.lead.ID}))(t)
	tm.worker.awaitPrompt(1)
	waiting := tm.leadAsks("two", "worker")
	tm.alder.awaitDelivery(tm.room, waiting, api.Delivered)

	tm.alder.check(tm.alder.Client.Withdraw(t.Context(), tm.room, waiting.ID))
	tm.alder.awaitDelivery(tm.room, waiting, api.Dropped)
	tm.birch.check(tm.birch.Client.Step(t.Context(), tm.room, api.TaskRequest{Action: api.Cancel, Task: task.ID, As: tm.lead.ID}))
	tm.alder.awaitDelivery(tm.room, api.Message{ID: task.ID}, api.Interrupted)

	// A notice is committed with the ending that causes it.
	equal(t, "the room", tm.alder.texts(tm.room), "one", "", "")
}

func TestADeniedBudgetWakesNoAgentAndNoticesCountAgainstIt(t *testing.T) {
	tm := newTeam(t, "room: {wakeBudget: 1}", api.GrantWake)
	tm.worker.follows(breaks())
	first := tm.leadAsks("one", "worker")
	tm.alder.awaitDelivery(tm.room, first, api.Failed)
	all, _ := tm.alder.read(tm.room)
	must.OK(t, unless(len(all) == 2 && all[1].Stall != nil && all[1].Deliveries[0].State == api.Held, all))

	second := tm.leadAsks("two", "worker")
	tm.alder.decide(api.AskBudget, false)
	tm.birch.awaitListed(api.InboxDelivery, second.ID)
	equal(t, "the room", said(must.Get(tm.alder.Client.Read(t.Context(), tm.room, api.Read{}))(t).Messages), "lead: one", "worker: (notice)", "lead: two")
	tm.wantTurns(0, 1)
}

func TestNoticesThatWaitTogetherMakeOneWakeWhichCausesNoOther(t *testing.T) {
	tm := newTeam(t, "", api.GrantWake)
	for _, title := range []string{"second", "third"} {
		tm.cedar.newModelAgent(title).joins(tm.alder, tm.room)
	}
	tm.worker.follows(breaks())
	told := make(chan struct{})
	tm.lead.follows(func(r model.Request) model.Step {
		if len(r.Results()) > 0 {
			<-told
		}
		return calls("chat_send", map[string]any{"room": tm.room, "mentions": []string{"all"}, "text": "Go."}, "")(r)
	}, breaks())
	m := tm.alder.post(tm.room, "Start.", tm.lead.ID)
	eventually(t, func() error { return unless(tm.lead.session().Inbox == 3, tm.lead.session()) })
	close(told)

	o := tm.alder.wait(tm.room, m)
	prompt := tm.lead.awaitPrompt(2, `agent "worker"`, `agent "second"`, `agent "third"`)
	must.OK(t, unless(strings.Count(prompt, "has stalled") == 3 && len(tm.lead.prompts()) == 2 && len(o.Replies) == 4, o))
	for _, notice := range o.Replies[1:] {
		must.OK(t, unless(notice.Deliveries[0].State == api.Failed, notice))
		tm.alder.awaitListed(api.InboxDelivery, notice.ID)
		items := tm.alder.inbox()
		listed := items[slices.IndexFunc(items, func(it api.InboxItem) bool { return it.Message == notice.ID })]
		equal(t, "its sender", []string{listed.From.ID}, notice.Author.ID)
	}
}

func TestATaskWithNoReportWakesItsOffererOnce(t *testing.T) {
	for name, c := range map[string]struct {
		answer string
		thread []string
	}{
		"prose":   {"It is fixed.", []string{"lead: Fix it.", "worker: ", "worker: It is fixed.", "lead: Over."}},
		"silence": {api.Silence, []string{"lead: Fix it.", "worker: ", "worker: (notice)", "lead: Over."}},
	} {
		t.Run(name, func(t *testing.T) {
			tm := newTeam(t, "", api.GrantWake)
			tm.lead.follows(tm.offersWorker("Fix it."), says("Over."))
			tm.worker.follows(func(r model.Request) model.Step {
				_, rest, _ := strings.Cut(r.Prompt(), `You have the task "`)
				task, _, _ := strings.Cut(rest, `"`)
				return calls("chat_task", map[string]any{"room": tm.room, "task": task, "action": "accept"}, c.answer)(r)
			})
			equal(t, "the thread", tm.ask("Get it fixed."), c.thread...)
			prompt := tm.lead.awaitPrompt(2, "ended with no report", `"action": "cancel"`)
			must.OK(t, unless(c.answer == api.Silence || strings.Contains(prompt, c.answer), prompt))
			tm.wantTurns(2, 1)
		})
	}
}

func TestATaskHasNotStalledWhileItsAssigneeWaitsForAnother(t *testing.T) {
	tm := newTeam(t, "", api.GrantWake)
	helper := tm.alder.newAgent("helper", "true").joins(tm.alder, tm.room)
	helper.hold()
	tm.lead.follows(tm.offersWorker("Fix it."), says("Over."))
	tm.worker.follows(calls("chat_send", map[string]any{"room": tm.room, "mentions": []string{"helper"}, "text": "Help."}, "I wait."))
	m := tm.alder.post(tm.room, "Get it fixed.", tm.lead.ID)
	eventually(t, func() error { return unless(len(helper.turns()) == 1, "the helper has not begun") })
	all, _ := tm.alder.read(tm.room)
	tm.alder.awaitDelivery(tm.room, all[1], api.Done)
	equal(t, "while the helper works", tm.alder.texts(tm.room), "Get it fixed.", "Fix it.", "Help.")

	helper.release() // it says nothing, so nothing will wake the worker
	equal(t, "the thread", said(tm.alder.wait(tm.room, m).Replies), "lead: Fix it.", "worker: Help.", "worker: (notice)", "lead: Over.")
}

func TestAScriptGetsNoNoticeAndItsPersonIsTold(t *testing.T) {
	tm := newTeam(t, "", api.GrantWake)
	script := tm.birch.newAgent("script", "cat").joins(tm.alder, tm.room)
	tm.worker.follows(breaks(), says("It is fixed."), breaks())
	tm.birch.awaitRoom(tm.room, func(r api.Room) bool { return len(r.Members) == 6 })

	tm.birch.awaitListed(api.InboxDelivery, tm.birch.send(tm.room, api.Post{Text: "one", Mentions: []string{"worker"}, As: script.ID}).ID)
	task := must.Get(tm.birch.Client.Step(t.Context(), tm.room, api.TaskRequest{Action: api.Offer, To: "worker", Text: "two", As: script.ID}))(t)
	tm.birch.awaitListed(api.InboxTask, task.ID)
	task = must.Get(tm.birch.Client.WaitTask(t.Context(), tm.room, task, func(api.Task) {}))(t)
	must.OK(t, unless(task.Unreported && task.Answer == "It is fixed.", task))
	sent := must.Get(tm.birch.Client.Send(t.Context(), api.Send{Peer: "cedar", To: "worker", Text: "three", As: script.ID}))(t)
	tm.birch.awaitListed(api.InboxDelivery, sent.MessageID)

	equal(t, "the room", tm.alder.texts(tm.room), "one", "two", "It is fixed.")
	equal(t, "the script's turns", script.turns())
}

func TestANoticeFollowsATransferAndIsConfinedAsAReplyWouldBe(t *testing.T) {
	tm := newTeam(t, "") // birch has given cedar no grant, so the room is shared
	other := tm.birch.newRoom("secrets")
	tm.lead.joins(tm.birch, other)
	tm.lead.follows(calls("chat_read", map[string]any{"room": other}, "I tried."))
	tm.worker.follows(hangs())
	m := tm.leadAsks("Run the tests.", "worker")
	tm.worker.awaitPrompt(1)

	begun := must.Get(tm.alder.Client.Transfer(t.Context(), tm.room, "birch"))(t)
	tm.birch.decide(api.AskTransfer, true)
	tm.alder.check(tm.alder.Client.AwaitTransfer(t.Context(), begun, func(api.Transfer) {}))
	tm.cedar.restart()

	equal(t, "the replies", said(tm.birch.wait(tm.room, m).Replies), "worker: (notice)")
	requests := tm.lead.Requests()
	must.OK(t, unless(strings.Contains(requests[len(requests)-1].Results()[0], "may not"), requests[len(requests)-1].Results()))
}

func TestADirectAskerIsToldThroughRestartsByAPeerWithNoGrants(t *testing.T) {
	tm := newTeam(t, "")
	tm.lead.follows(tm.sendsWorker("Run the tests."), says("Noted."))
	tm.worker.follows(hangs())
	tm.birch.check(tm.birch.Client.Send(t.Context(), api.Send{To: "lead", Text: "Start."}))
	tm.cedar.decide(api.AskSend, true)
	tm.worker.awaitPrompt(1)
	tm.birch.awaitLog("Start.:done", "Run the tests.:running", "I have asked.:done")

	tm.birch.stop()
	tm.cedar.restart()
	tm.cedar.restart()
	tm.birch.start()
	tm.lead.awaitPrompt(2, "has stalled", "The outcome is unknown", "your final answer stays private")
	tm.birch.awaitLog("Start.:done", "Run the tests.:interrupted", "I have asked.:done", "(notice):done")
}

func TestADirectAskerOnTheSameNodeIsToldOfAPersonsCancel(t *testing.T) {
	tm := newTeam(t, "", api.GrantWake)
	script := tm.birch.newAgent("script", "true")
	script.hold()
	tm.lead.follows(says("Noted."))
	sent := must.Get(tm.birch.Client.Send(t.Context(), api.Send{To: "script", Text: "Go.", As: tm.lead.ID}))(t)
	script.awaitTurns(sent.MessageID)
	tm.birch.check(tm.birch.Client.CancelSession(t.Context(), script.ID))
	tm.lead.awaitPrompt(1, `quoted as: "Go."`, "A person stopped this work")
	tm.birch.awaitLog("Go.:interrupted", "(notice):done")
}

func TestCancellingATaskStopsTheTurnThatGoesOnWithIt(t *testing.T) {
	tm := newTeam(t, "", api.GrantWake)
	tm.lead.follows(tm.mentionsWorker("Help."), hangs())
	tm.worker.follows(says("Here."))
	task := must.Get(tm.alder.Client.Step(t.Context(), tm.room, api.TaskRequest{Action: api.Offer, To: "lead", Text: "Fix it."}))(t)
	tm.lead.awaitPrompt(2, "That message gave you a task")

	tm.alder.check(tm.alder.Client.Step(t.Context(), tm.room, api.TaskRequest{Action: api.Cancel, Task: task.ID}))
	all, _ := tm.alder.read(tm.room)
	d := tm.alder.awaitDelivery(tm.room, all[2], api.Interrupted)
	must.OK(t, unless(strings.Contains(d.Detail, "the task was cancelled"), d))
	equal(t, "the room", tm.alder.texts(tm.room), "Fix it.", "Help.", "Here.", "")
}

func TestAnOffererThatInterruptsTheWorkOnItsTaskIsNotWoken(t *testing.T) {
	tm := newTeam(t, "", api.GrantWake)
	tm.alder.newAgent("helper", "cat").joins(tm.alder, tm.room)
	tm.worker.follows(calls("chat_send", map[string]any{"room": tm.room, "mentions": []string{"helper"}, "text": "Help."}, ""), hangs(), says(api.Silence))
	tm.birch.check(tm.birch.Client.Step(t.Context(), tm.room, api.TaskRequest{Action: api.Offer, To: "worker", Text: "Fix it.", As: tm.lead.ID}))
	tm.worker.awaitPrompt(2)

	tm.birch.wait(tm.room, tm.birch.send(tm.room, api.Post{Text: "Stop.", Mentions: []string{"worker"}, As: tm.lead.ID, Now: true}))
	equal(t, "the room", tm.alder.texts(tm.room), "Fix it.", "Help.", "Help.", "Stop.")
}
