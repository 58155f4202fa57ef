package testnet_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dshnode/engine"
	"dshnode/engine/deepseek"
	"dshnode/node/api"
	"dshnode/testnet"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

// flaky is a command that fails until its session is mended.
const flaky = "test -e mended"

func (a agent) mend() { must.OK(a.host.t, os.WriteFile(a.file("mended"), nil, 0o600)) }

func (h host) inbox() []api.InboxItem {
	h.t.Helper()
	return must.Get(h.Client.Inbox(h.ctx, api.Follow{}))(h.t).Items
}

// awaitInbox waits until the inbox has items of just these kinds.
func (h host) awaitInbox(kinds ...api.InboxKind) (items []api.InboxItem) {
	h.t.Helper()
	eventually(h.t, func() error {
		items = h.inbox()
		return unless(slices.EqualFunc(items, kinds, func(it api.InboxItem, kind api.InboxKind) bool { return it.Kind == kind }), items)
	})
	return items
}

func (h host) dismiss(ids ...string) {
	h.t.Helper()
	h.check(h.Client.Dismiss(h.ctx, api.Dismissal{IDs: ids, All: len(ids) == 0}))
}

func wantCommand(t *testing.T, it api.InboxItem, runOn string, words ...string) {
	t.Helper()
	equal(t, "where and what to run", []string{it.RunOn, it.Command}, runOn, "dshnode "+strings.Join(words, " "))
}

func TestInboxFollowsAFailureOnAnotherNode(t *testing.T) {
	alder, birch, room := linked(t, "")
	worker := alder.newAgent("worker", flaky).joins(alder, room)
	m := birch.post(room, "the secret", worker.ID)
	retry := []string{"session", "retry", worker.ID, "--message", m.ID}
	it := birch.awaitInbox(api.InboxDelivery)[0]
	contains(t, "the summary", it.Summary, "from birch to worker in release failed")
	wantCommand(t, it, "alder", retry...)
	wantCommand(t, alder.awaitInbox(api.InboxDelivery)[0], "", retry...)
	refused(t, api.Forbidden)(birch.Client.On("alder").Inbox(birch.ctx, api.Follow{}))

	t.Log("with the grant manage, it can be retried from here")
	alder.check(alder.Client.SetGrants(alder.ctx, birch.ID, []api.Grant{api.GrantManage}, true))
	eventually(t, func() error { return unless(birch.inbox()[0].RunOn == "", "no grant") })
	wantCommand(t, birch.inbox()[0], "", append(retry, "--peer", "alder")...)
	wantCommand(t, must.Get(birch.Client.On("alder").Inbox(birch.ctx, api.Follow{}))(t).Items[0], "", append(retry, "--peer", "alder")...)

	t.Log("it outlasts a restart, and says that the owner is away")
	alder.stop()
	birch.restart()
	if now := birch.inbox(); len(now) != 1 || now[0].ID != it.ID || !strings.Contains(now[0].Stale, "alder") {
		t.Fatalf("got %+v", now)
	}
	birch.dismiss(it.ID)
	birch.awaitInbox()

	t.Log("a second failure brings it back, and success takes it away")
	alder.start()
	alder.check(alder.Client.RetryDelivery(alder.ctx, worker.ID, m.ID))
	birch.awaitInbox(api.InboxDelivery)
	worker.mend()
	alder.check(alder.Client.RetryDelivery(alder.ctx, worker.ID, m.ID))
	birch.awaitDelivery(room, m, api.Done)
	birch.awaitInbox()
	alder.awaitInbox()
}

func TestInboxLetsGoOfWhatWasWithdrawnOrLeft(t *testing.T) {
	alder, birch, room := linked(t, "")
	worker := birch.newAgent("worker", flaky).joins(alder, room)
	first, second := birch.post(room, "one", worker.ID), birch.post(room, "two", worker.ID)
	mention := alder.post(room, "the secret", birch.ID)
	birch.awaitDelivery(room, second, api.Failed)
	birch.awaitInbox(api.InboxDelivery, api.InboxDelivery, api.InboxMention)
	alder.check(alder.Client.Withdraw(alder.ctx, room, mention.ID))
	birch.check(birch.Client.Withdraw(birch.ctx, room, first.ID))
	equal(t, "what is left", []string{birch.awaitInbox(api.InboxDelivery)[0].Message}, second.ID)
	must.OK(t, birch.Client.LeaveRoom(birch.ctx, room))
	birch.awaitInbox()
}

func TestInboxLeavesOutWhatThePersonStopped(t *testing.T) {
	alder, _, room := linked(t, "")
	worker := alder.newAgent("worker", "true").joins(alder, room)
	worker.hold()
	m := alder.post(room, "go", worker.ID)
	worker.awaitTurns(m.ID)
	alder.check(alder.Client.CancelSession(alder.ctx, worker.ID))
	alder.awaitDelivery(room, m, api.Interrupted)
	alder.check(alder.Client.PauseSession(alder.ctx, worker.ID))
	paused := alder.awaitInbox(api.InboxPaused)[0]
	wantCommand(t, paused, "", "session", "resume", worker.ID)
	refused(t, api.Conflict)(alder.Client.Dismiss(alder.ctx, api.Dismissal{IDs: []string{paused.ID}}))
	alder.check(alder.Client.ResumeSession(alder.ctx, worker.ID))
	alder.awaitInbox()
}

func TestInboxListsEachStuckTaskOnce(t *testing.T) {
	alder, birch, room := linked(t, "")
	worker := birch.newAgent("worker", flaky).joins(alder, room)
	worker.hold()
	task := must.Get(birch.Client.Step(birch.ctx, room, api.TaskRequest{To: worker.ID, Text: "count"}))(t)
	worker.awaitTurns(task.ID)
	birch.restart()
	eventually(t, func() error {
		now, err := birch.Client.Task(birch.ctx, room, task.ID, api.Follow{})
		return unless(now.Stuck, err)
	})
	wantCommand(t, birch.awaitInbox(api.InboxTask)[0], "", "session", "retry", worker.ID, "--message", task.ID)
	alder.awaitInbox()

	alder.check(alder.Client.RemoveMember(alder.ctx, room, worker.ID))
	eventually(t, func() error {
		items := birch.inbox()
		return unless(len(items) == 1 && strings.HasSuffix(items[0].Summary, "worker is no longer in the room"), items)
	})
	wantCommand(t, birch.inbox()[0], "", "task", "cancel", room, task.ID)
	birch.check(birch.Client.Step(birch.ctx, room, api.TaskRequest{Action: api.Cancel, Task: task.ID}))
	birch.awaitInbox()
}

func TestInboxListsATaskThatGotNoReportUntilItMoves(t *testing.T) {
	t.Parallel()
	b := newBackend(t, engine.DeepSeek)
	hosts := cluster(t, b.spec("alder", ""), testnet.Spec{Name: "birch"})
	alder, birch := hosts[0], hosts[1]
	alder.pairWith(birch, api.GrantWake)
	room := alder.newRoom("release", birch)
	idler := alder.newModelAgent("idler").joins(alder, room)
	task := must.Get(birch.Client.Step(birch.ctx, room, api.TaskRequest{To: idler.ID, Text: b.cue(model.Steps(model.Say(api.Silence)))}))(t)
	contains(t, "the summary", birch.awaitInbox(api.InboxTask)[0].Summary, "ended without a report")

	t.Log("it stays through a transfer")
	alder.check(alder.Client.Transfer(alder.ctx, room, birch.ID))
	birch.decide(api.AskTransfer, true)
	birch.awaitRoom(room, func(r api.Room) bool { return r.Role == api.Owner })
	birch.awaitInbox(api.InboxTask)
	alder.check(alder.Client.Step(alder.ctx, room, api.TaskRequest{Action: api.Finish, Task: task.ID, Text: "three", As: idler.ID}))
	eventually(t, func() error {
		items := birch.inbox()
		return unless(!slices.ContainsFunc(items, func(it api.InboxItem) bool { return it.Kind == api.InboxTask }), items)
	})
}

func TestInboxHasDirectAnswersAndFailures(t *testing.T) {
	alder, birch := pair(t, "", api.GrantWake)
	worker := birch.newAgent("worker", flaky+" && cat")
	long := strings.Repeat("word ", 200) + "end"
	sent := must.Get(alder.Client.Send(alder.ctx, api.Send{Peer: birch.ID, To: worker.ID, Text: long}))(t)
	wantCommand(t, alder.awaitInbox(api.InboxDelivery)[0], "birch", "session", "retry", worker.ID, "--message", sent.MessageID)

	worker.mend()
	birch.check(birch.Client.RetryDelivery(birch.ctx, worker.ID, sent.MessageID))
	answer := alder.awaitInbox(api.InboxMention)[0]
	if whole := must.Get(alder.Client.InboxItem(alder.ctx, answer.ID))(t); answer.Room != "" || whole.Text != long || len(answer.Text) >= len(long) {
		t.Errorf("it is listed as %+v, and read as %+v", answer, whole)
	}
	alder.dismiss()
	alder.awaitInbox()
}

func TestInboxMarksOneMentionReadEvenBeforeTheCache(t *testing.T) {
	alder, birch, room := linked(t, "room: {cacheSize: 10}")
	alder.post(room, "old", birch.ID)
	birch.awaitInbox(api.InboxMention)
	for i := range 40 {
		alder.post(room, fmt.Sprint(i))
	}
	alder.post(room, "new", birch.ID)
	items := birch.awaitInbox(api.InboxMention, api.InboxMention)
	if old := items[0]; old.Stale == "" || old.Since.IsZero() || must.Get(birch.Client.InboxItem(birch.ctx, old.ID))(t).Text != "old" {
		t.Errorf("the old one is %+v", old)
	}
	refused(t, api.NotFound)(birch.Client.Dismiss(birch.ctx, api.Dismissal{IDs: []string{items[0].ID, "i_none"}}))
	refused(t, api.Invalid)(birch.Client.Dismiss(birch.ctx, api.Dismissal{}))
	birch.dismiss(items[1].ID)
	equal(t, "what is left", []string{birch.awaitInbox(api.InboxMention)[0].ID}, items[0].ID)
	birch.awaitRoom(room, func(r api.Room) bool { return r.Mentions == 1 && r.Unread == 42 })
}

func TestInboxHasAPeersApprovalsAndCanBeFollowed(t *testing.T) {
	alder, birch := pair(t, "", api.GrantApprove)
	list, began := must.Get(alder.Client.Inbox(alder.ctx, api.Follow{}))(t), time.Now()
	alder.check(alder.Client.Send(alder.ctx, api.Send{Peer: birch.ID, To: birch.newAgent("worker", "true").ID, Text: "go"}))
	list = must.Get(alder.Client.Inbox(alder.ctx, api.Follow{Since: list.Cursor, Wait: time.Minute}))(t)
	if len(list.Items) != 1 || list.Items[0].Since.Before(began) {
		t.Fatalf("got %+v", list)
	}
	wantCommand(t, list.Items[0], "", "approval", "allow", birch.awaitApproval(api.AskSend).ID)
}

func TestInboxAnnouncesStallsAndRefusals(t *testing.T) {
	t.Parallel()
	hosts := cluster(t, testnet.Spec{Name: "alder"}, testnet.Spec{Name: "birch", Config: `notify: [sh, -c, "cat >>told"]`})
	alder, birch := hosts[0], hosts[1]
	alder.pairWith(birch)
	room := alder.newRoom("release", birch)
	worker := alder.newAgent("worker", flaky).joins(alder, room)
	told := func(it api.InboxItem) {
		t.Helper()
		eventually(t, func() error {
			lines, _ := os.ReadFile(filepath.Join(birch.Home, "told"))
			return unless(strings.Count(string(lines), `"id":"`+it.ID) == 1 && !strings.Contains(string(lines), "secret"), string(lines))
		})
	}
	birch.post(room, "a secret", worker.ID)
	told(birch.awaitInbox(api.InboxDelivery)[0])
	birch.dismiss()

	birch.Partition(alder.Node)
	queued := birch.post(room, "another secret", worker.ID)
	alder.check(alder.Client.RemoveMember(alder.ctx, room, worker.ID))
	birch.Heal(alder.Node)
	it := birch.awaitInbox(api.InboxRefused)[0]
	told(it)
	wantCommand(t, it, "", "room", "withdraw", room, queued.ID)
	birch.check(birch.Client.Withdraw(birch.ctx, room, queued.ID))
	birch.awaitInbox()
}

func TestInboxHasAManagedPeersLimitWhileItIsAwayAndTheGrantLasts(t *testing.T) {
	t.Parallel()
	server := model.Start(t, model.Steps(model.Say("Done.")))
	hosts := cluster(t, testnet.Spec{Name: "alder"}, testnet.Spec{Name: "cedar"},
		testnet.Spec{Name: "birch", Engines: []engine.Engine{deepseek.New()}, Env: rig.Env(t, server.URL, rig.DeepSeek)})
	alder, cedar, birch := hosts[0], hosts[1], hosts[2]
	alder.pairWith(birch, api.GrantManage)
	cedar.pairWith(alder, api.GrantManage)
	lead := must.Get(alder.Client.On("birch").NewSession(alder.ctx, api.NewSession{Title: "lead", Workspace: t.TempDir(), MaxTokens: 1}))(t)
	birch.check(birch.Client.Send(birch.ctx, api.Send{To: lead.ID, Text: "go"}))
	contains(t, "the summary", alder.awaitInbox(api.InboxPaused, api.InboxMention)[0].Summary, "lead on birch is paused")
	equal(t, "what is passed on", must.Get(cedar.Client.On("alder").Inbox(cedar.ctx, api.Follow{}))(t).Items)

	birch.stop()
	eventually(t, func() error {
		items := alder.inbox()
		return unless(len(items) == 2 && strings.Contains(items[0].Stale, "birch is offline"), items)
	})
	birch.start()
	birch.check(birch.Client.SetGrants(birch.ctx, alder.ID, []api.Grant{api.GrantManage}, false))
	alder.awaitInbox()
}
