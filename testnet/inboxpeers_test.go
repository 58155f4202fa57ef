package testnet_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet"
	"dshnode/testnet/browser"
	"dshnode/testnet/must"
)

// managing returns a laptop that manages a desk, and a colleague of both. The laptop's notifications go to a file.
func managing(t *testing.T, back ...api.Grant) (laptop, desk, colleague host) {
	t.Helper()
	t.Parallel()
	hosts := cluster(t, testnet.Spec{Name: "laptop", Config: `notify: [sh, -c, "cat >>told"]`}, testnet.Spec{Name: "desk"}, testnet.Spec{Name: "colleague"})
	laptop, desk, colleague = hosts[0], hosts[1], hosts[2]
	laptop.pairWith(desk, append(back, api.GrantWake)...)
	desk.check(desk.Client.SetGrants(desk.ctx, laptop.ID, []api.Grant{api.GrantManage}, true))
	colleague.pairWith(laptop)
	colleague.pairWith(desk)
	return laptop, desk, colleague
}

// awaitTold waits until the notify command has had so many lines with these words.
func (h host) awaitTold(words string, times int) {
	h.t.Helper()
	eventually(h.t, func() error {
		all, _ := os.ReadFile(filepath.Join(h.Home, "told"))
		n := 0
		for line := range strings.Lines(string(all)) {
			if strings.Contains(line, words) {
				n++
			}
		}
		return unless(n == times, string(all))
	})
}

func (h host) awaitAbsence() {
	h.t.Helper()
	eventually(h.t, func() error {
		peers, err := h.Client.Peers(h.ctx)
		for _, p := range peers {
			if p.State == api.Offline {
				return nil
			}
		}
		return unless(false, err)
	})
}

func TestInboxBringsAMentionOfAManagedNodeAndClearsItThere(t *testing.T) {
	laptop, desk, colleague := managing(t)
	room := colleague.newRoom("release", desk)
	long := strings.Repeat("word ", 200) + "end"
	m := colleague.post(room, long, desk.ID)
	it := laptop.awaitInbox(api.InboxMention)[0]
	contains(t, "the summary", it.Summary, "colleague mentioned you in release (on desk)")
	wantCommand(t, it, "", "inbox", "read", it.ID)
	laptop.awaitTold(`"messageId":"`+m.ID, 1)
	equal(t, "the text", []string{must.Get(laptop.Client.InboxItem(laptop.ctx, it.ID))(t).Text}, long)

	t.Log("it is read while its node is off, and both restart")
	desk.stop()
	laptop.awaitAbsence()
	contains(t, "the caveat", must.Get(laptop.Client.InboxItem(laptop.ctx, it.ID))(t).Stale, "desk is offline", "only the start")
	laptop.dismiss(it.ID)
	equal(t, "what is left", laptop.inbox())
	laptop.restart()
	desk.start()
	desk.awaitInbox()

	t.Log("reading it there clears it here")
	colleague.post(room, "again", desk.ID)
	laptop.awaitInbox(api.InboxMention)
	desk.dismiss()
	laptop.awaitInbox()
	laptop.awaitTold(m.ID, 1)
}

func TestInboxSaysWhichMentionsGiveOrEndATask(t *testing.T) {
	laptop, desk, colleague := managing(t)
	room := colleague.newRoom("release", desk)
	task := must.Get(colleague.Client.Step(colleague.ctx, room, api.TaskRequest{To: desk.ID, Text: "write the notes"}))(t)
	contains(t, "the offer", laptop.awaitInbox(api.InboxMention)[0].Summary, "colleague gave you the task "+task.ID+" in release (on desk)")

	s := desk.openPage(browser.Start(t))
	s.See("[data-item=mention]", "colleague gave you a task")
	s.Gone("[data-control=cancel-item]", "")
	s.Click("[data-item=mention] [data-place]", "release")
	s.See("main", "Decline")
	desk.check(desk.Client.Step(desk.ctx, room, api.TaskRequest{Action: api.Decline, Task: task.ID, Text: "no time"}))
	contains(t, "the ending", colleague.awaitInbox(api.InboxMention)[0].Summary, "desk ended your task "+task.ID+" in release as declined")
}

func TestInboxHasOneMentionForNodesThatManageEachOther(t *testing.T) {
	laptop, desk, colleague := managing(t, api.GrantManage)
	room := colleague.newRoom("release", desk, laptop)
	both := colleague.post(room, "both", desk.ID, laptop.ID)
	one := colleague.post(room, "one", desk.ID)
	laptop.awaitTold(one.ID, 1)
	laptop.awaitInbox(api.InboxMention, api.InboxMention)
	desk.dismiss(desk.awaitInbox(api.InboxMention, api.InboxMention)[0].ID)
	equal(t, "what is left", []string{laptop.awaitInbox(api.InboxMention)[0].Message}, one.ID)
	laptop.awaitTold(both.ID, 1)

	t.Log("reading the room counts")
	laptop.awaitRoom(room, func(r api.Room) bool { return r.Unread == 2 })
	must.OK(t, laptop.Client.MarkRead(laptop.ctx, room, one.Seq))
	desk.awaitInbox()

	t.Log("a mention of a machine that is off comes through the room")
	desk.stop()
	laptop.awaitAbsence()
	regret, missed := colleague.post(room, "regret", desk.ID), colleague.post(room, "missed", desk.ID)
	laptop.awaitInbox(api.InboxMention, api.InboxMention)
	colleague.check(colleague.Client.Withdraw(colleague.ctx, room, regret.ID))
	laptop.dismiss(laptop.awaitInbox(api.InboxMention)[0].ID)
	last := colleague.post(room, "last", desk.ID)
	desk.start()
	eventually(t, func() error {
		items := desk.inbox()
		return unless(len(items) == 1 && items[0].Message == last.ID, items)
	})
	laptop.awaitTold(missed.ID, 1)
}

func TestInboxHasAFailureOnceThatWaitsOnTwoNodes(t *testing.T) {
	laptop, desk, _ := managing(t, api.GrantManage)
	room := desk.newRoom("release", laptop)
	worker := desk.newAgent("worker", flaky).joins(desk, room)
	m := laptop.post(room, "go", worker.ID)
	desk.post(room, "later", laptop.ID)
	for failures := 1; failures <= 2; failures++ {
		laptop.awaitDelivery(room, m, api.Failed)
		laptop.awaitTold(`"kind":"delivery"`, failures)
		desk.awaitInbox(api.InboxDelivery, api.InboxMention)
		it := laptop.awaitInbox(api.InboxDelivery, api.InboxMention)[0]
		wantCommand(t, it, "", "session", "retry", worker.ID, "--message", m.ID, "--peer", "desk")
		laptop.dismiss(it.ID)
		desk.awaitInbox(api.InboxMention)
		laptop.check(laptop.Client.On("desk").RetryDelivery(laptop.ctx, worker.ID, m.ID))
	}
}

func TestPageDealsWithWhatWaitsOnAManagedNode(t *testing.T) {
	laptop, desk, colleague := managing(t)
	b := browser.Start(t)
	room, theirs := desk.newRoom("release"), colleague.newRoom("theirs", desk)
	gone := desk.newAgent("gone", "true").joins(desk, room)
	desk.check(desk.Client.PauseSession(desk.ctx, gone.ID))
	task := must.Get(desk.Client.Step(desk.ctx, room, api.TaskRequest{To: gone.ID, Text: "count"}))(t)
	desk.check(desk.Client.RemoveMember(desk.ctx, room, gone.ID))
	colleague.check(colleague.Client.Send(colleague.ctx, api.Send{Peer: desk.ID, To: gone.ID, Text: "may I?"}))
	colleague.post(theirs, strings.Repeat("word ", 200)+"the end", desk.ID)
	desk.awaitInbox(api.InboxApproval, api.InboxPaused, api.InboxTask, api.InboxMention)
	leaver := colleague.newAgent("leaver", "true").joins(colleague, theirs)
	desk.awaitRoom(theirs, func(r api.Room) bool { return len(r.Members) == 3 })
	desk.Partition(colleague.Node)
	queued := desk.post(theirs, "too late", leaver.ID)
	colleague.check(colleague.Client.RemoveMember(colleague.ctx, theirs, leaver.ID))
	desk.Heal(colleague.Node)

	items := laptop.awaitInbox(api.InboxApproval, api.InboxPaused, api.InboxTask, api.InboxRefused, api.InboxMention)
	wantCommand(t, items[0], "desk", "approval", "allow", items[0].Approval)
	wantCommand(t, items[2], "", "task", "cancel", room, task.ID, "--peer", "desk")
	wantCommand(t, items[3], "", "room", "withdraw", theirs, queued.ID, "--peer", "desk")
	refused(t, api.Forbidden)(laptop.Client.On("desk").Step(laptop.ctx, room, api.TaskRequest{Action: api.Report, Task: task.ID, Text: "words"}))

	s := laptop.openPage(b)
	s.See("[data-item=approval]", "Answer it on desk")
	s.See("[data-item=mention]", "the end")
	s.Click("[data-item=mention] button", "Mark as read")
	s.Gone("[data-item=mention]", "")
	s.Click("[data-control=discard-elsewhere] button", "")
	s.confirm("Discard")
	s.Gone("[data-item=refused]", "")
	s.Click("[data-control=cancel-item] button", "")
	s.confirm("Cancel this task")
	s.Gone("[data-item=task]", "")
	s.Click("[data-control=resume-item] button", "")
	desk.awaitInbox(api.InboxApproval)

	t.Log("with the grant approve, the approval is still one item")
	desk.check(desk.Client.SetGrants(desk.ctx, laptop.ID, []api.Grant{api.GrantApprove}, true))
	s.Gone("[data-item=approval]", "")
	wantCommand(t, laptop.awaitInbox(api.InboxApproval)[0], "", "approval", "allow", items[0].Approval)
}

func TestInboxDropsTheItemsOfASuspendedNode(t *testing.T) {
	laptop, desk, colleague := managing(t)
	desk.check(desk.Client.PauseSession(desk.ctx, desk.newAgent("bait", "true").ID))
	laptop.awaitInbox(api.InboxPaused)
	colleague.lose(desk)
	laptop.decide(api.AskLost, true)
	laptop.awaitInbox(api.InboxLost)
	laptop.check(laptop.Client.ConfirmPeer(laptop.ctx, desk.ID))
	laptop.awaitInbox(api.InboxPaused)
}
