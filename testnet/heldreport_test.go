package testnet_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/testnet"
	"dshnode/testnet/must"
)

// review is a shared room with a script whose report has a file, and is therefore held.
type review struct {
	owner, link host
	room        string
	reviewer    agent
	job         *client.Client
}

func newReview(t *testing.T, on string) review {
	t.Parallel()
	hosts := cluster(t, testnet.Spec{Name: "owner", Config: `notify: [sh, -c, "cat >>told"]`}, testnet.Spec{Name: "link"})
	r := review{owner: hosts[0], link: hosts[1]}
	r.owner.pairWith(hosts[1], api.GrantWake)
	r.room = r.owner.newRoom("builds", hosts[1])
	script := lingers + `; echo "see the file"; read status; exit "$status"`
	r.reviewer = map[string]host{"owner": hosts[0], "link": hosts[1]}[on].newAgent("reviewer", script).joins(r.owner, r.room)
	must.OK(t, os.WriteFile(r.reviewer.file("review"), []byte("line 3"), 0o600))
	r.job = r.owner.newJob(r.room, "reviewer")
	return r
}

// offer returns a task whose turn is running, and a function that has it report and exit with this status.
func (r review) offer(status string) (task api.Task, report func()) {
	t, ctx := r.owner.t, r.owner.ctx
	task = must.Get(r.job.Step(ctx, r.room, api.TaskRequest{To: "reviewer", Text: status}))(t)
	c, end := r.reviewer.during(task.ID)
	return task, func() {
		with := api.Attach{Paths: []string{r.reviewer.file("review")}}
		refused(t, api.HeldBack)(c.Step(ctx, r.room, api.TaskRequest{Action: api.Finish, Task: task.ID, Text: "reviewed", Attach: with}))
		end()
	}
}

// held returns a task whose turn has ended with its report held, and the end of a job's wait for it.
func (r review) held(status string) (task api.Task, ended <-chan api.Task) {
	t, ctx := r.owner.t, r.owner.ctx
	task, report := r.offer(status)
	wait := make(chan api.Task, 1)
	go func() {
		last, _ := r.job.WaitTask(ctx, r.room, task, func(api.Task) {}) // an error leaves it as it was
		wait <- last
	}()
	report()
	r.owner.awaitDelivery(r.room, api.Message{ID: task.ID}, api.Done)
	now, theirs := must.Get(r.owner.Client.Task(ctx, r.room, task.ID, api.Follow{}))(t), must.Get(r.job.Task(ctx, r.room, task.ID, api.Follow{}))(t)
	equal(t, "what it waits for", []string{now.Detail, theirs.Detail},
		"reviewer's report waits for approval on "+r.reviewer.host.Name, "its report waits for a person's approval")
	return task, wait
}

func (r review) wantNoStall() {
	told, _ := os.ReadFile(filepath.Join(r.owner.Home, "told"))
	must.OK(r.owner.t, unless(!strings.Contains(string(told), `"kind":"task"`), string(told)))
}

func TestATaskWaitsForItsHeldReport(t *testing.T) {
	for _, on := range []string{"owner", "link"} {
		t.Run(on, func(t *testing.T) {
			r := newReview(t, on)
			home := r.reviewer.host
			for _, status := range []string{"0", "3"} {
				_, ended := r.held(status)
				home.decide(api.AskWrite, true)
				task := <-ended
				must.OK(t, unless(task.State == api.TaskDone && task.Result == "reviewed" && len(task.History[1].Files) == 1, task))
			}
			equal(t, "the room", r.owner.texts(r.room), "0", "see the file\n", "reviewed", "3", "reviewed")

			t.Log("a task that has ended needs no report")
			task, ended := r.held("3")
			r.owner.check(r.owner.Client.Step(t.Context(), r.room, api.TaskRequest{Action: api.Cancel, Task: task.ID}))
			equal(t, "its state", []api.TaskState{(<-ended).State}, api.TaskCancelled)
			home.awaitNoApprovals()
			r.owner.awaitRoom(r.room, func(room api.Room) bool { return len(room.Approvals) == 0 })
			r.wantNoStall()

			t.Log("only a denial leaves it without one")
			task, ended = r.held("3")
			home.decide(api.AskWrite, false)
			equal(t, "unreported", []bool{(<-ended).Unreported}, true)
			r.owner.awaitTold(`"kind":"task"`, 1)
			equal(t, "the inbox", []string{r.owner.awaitInbox(api.InboxTask)[0].Task}, task.ID)
		})
	}
}

func TestAnOwnerThatWasAwayNeverTakesAHeldReportForNone(t *testing.T) {
	r := newReview(t, "link")
	link := r.link
	task, report := r.offer("3")
	link.awaitCached(r.room, api.Message{ID: task.ID, Seq: task.Seq})
	r.owner.Partition(link.Node)
	report()
	eventually(t, func() error { return unless(r.reviewer.session().State != api.SessionRunning, "its turn goes on") })
	link.restart()
	link.decide(api.AskWrite, true)
	r.owner.Heal(link.Node)

	r.owner.awaitTask(r.room, task.ID, func(t api.Task) bool { return t.State == api.TaskDone })
	r.owner.awaitRoom(r.room, func(room api.Room) bool { return len(room.Approvals) == 0 })
	link.post(r.room, "told?", "owner")
	r.owner.awaitTold("link mentioned you", 1) // notifications are in order
	r.wantNoStall()
}

func TestAHeldReportOutlastsATransferButNotAWithdrawal(t *testing.T) {
	r := newReview(t, "owner")
	former := r.owner
	withdrawn, ended := r.held("3")
	former.check(former.Client.Withdraw(t.Context(), r.room, withdrawn.ID))
	<-ended
	former.awaitNoApprovals()

	task, ended := r.held("3")
	former.transfer(r.room, r.link)
	<-ended // with its pass
	equal(t, "what it waits for", []string{must.Get(r.link.Client.Task(t.Context(), r.room, task.ID, api.Follow{}))(t).Detail},
		"reviewer's report waits for approval on owner")
	former.decide(api.AskWrite, true)
	r.link.awaitTask(r.room, task.ID, func(t api.Task) bool { return t.State == api.TaskDone && len(t.History[1].Files) == 1 })
	r.link.awaitRoom(r.room, func(room api.Room) bool { return len(room.Approvals) == 0 })
}
