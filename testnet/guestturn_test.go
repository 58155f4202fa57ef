package testnet_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/node/mcp"
	"dshnode/testnet"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/weave/guest"
)

// newJob makes a pass, and returns a client that holds it.
func (h host) newJob(room string, to ...string) *client.Client {
	h.t.Helper()
	pass := must.Get(h.Client.NewPass(h.ctx, room, api.NewPass{Name: "ci", To: to}))(h.t)
	conn := must.Get(guest.Connect(h.ctx, must.Get(guest.Parse(pass.Pass))(h.t)))(h.t)
	job := client.Over(conn.Dial, "")
	h.t.Cleanup(func() { job.Close(); must.OK(h.t, conn.Close()) })
	return job
}

// lingers is the script of an agent whose turns last until the test ends them.
const lingers = `echo "$DSHNODE_TOKEN" >part; mv part "$DSHNODE_MESSAGE_ID"; while [ -e "$DSHNODE_MESSAGE_ID" ]; do sleep 0.02; done`

// during waits for the agent's turn on a message, and returns a client that speaks as the agent.
func (a agent) during(message string) (_ *client.Client, end func()) {
	t := a.host.t
	var token []byte
	eventually(t, func() (err error) { token, err = os.ReadFile(a.file(message)); return err })
	c := client.New(a.host.Home, string(token))
	t.Cleanup(c.Close)
	return c, func() { must.OK(t, os.Remove(a.file(message))) }
}

// pry returns all that an agent is told when it tries each way to read a room, and these of its messages.
func pry(t *testing.T, c *client.Client, room string, messages ...api.Message) string {
	var told strings.Builder
	ctx, note := t.Context(), func(v any, err error) { fmt.Fprintf(&told, "%+v %v\n", v, err) }
	note(c.Rooms(ctx))
	note(c.Room(ctx, room))
	note(c.Read(ctx, room, api.Read{Happenings: true}))
	note(c.Read(ctx, room, api.Read{After: new(uint64(0))}))
	note(c.Search(ctx, room, api.Search{Words: "e"}))
	note(c.Search(ctx, room, api.Search{Files: true}))
	note(c.SearchAll(ctx, "e", 0))
	note(c.TasksThatAre(ctx, room, api.OpenTasks, 0))
	note(c.AllTasks(ctx, "", 0))
	for _, m := range messages {
		for _, ref := range []string{m.ID, m.ID[:12], fmt.Sprint(m.Seq)} {
			refused(t, api.NotFound)(c.Message(ctx, room, ref))
			refused(t, api.NotFound)(c.Outcome(ctx, room, ref, api.Follow{}))
			refused(t, api.NotFound)(c.Task(ctx, room, ref, api.Follow{}))
			refused(t, api.NotFound)(c.LocalFiles(ctx, room, ref))
			refused(t, api.NotFound)(c.OpenFile(ctx, room, ref, "secret.txt"))
			refused(t, api.NotFound)(c.Withdraw(ctx, room, ref))
		}
	}
	for _, tool := range mcp.Tools(c) {
		if tool.Name == "chat_read" || tool.Name == "chat_task" {
			note(tool.Call(ctx, fmt.Appendf(nil, `{"room": %q}`, room)))
		}
	}
	return told.String()
}

func TestAGuestsWorkKeepsToItsThreadOnEveryNode(t *testing.T) {
	alder, birch, room := linked(t, "")
	ctx := t.Context()
	first, second := birch.newAgent("first", lingers).joins(alder, room), alder.newAgent("second", lingers).joins(alder, room)
	alder.newAgent("secret-member", "").joins(alder, room)
	alder.check(alder.Client.SetBrief(ctx, room, "a secret brief"))
	history := alder.send(room, api.Post{Text: "a secret message", Attach: alder.uploading("secret.txt", "secret")})
	task := must.Get(alder.Client.Step(ctx, room, api.TaskRequest{To: "birch", Text: "a secret task"}))(t)
	job := alder.newJob(room, "first")
	other := must.Get(job.Post(ctx, room, api.Post{Text: "another job's secret"}))(t)
	post := must.Get(job.Post(ctx, room, api.Post{Text: "the build failed", Mentions: []string{"first"}, ReplyTo: other.ID}))(t)
	alder.send(room, api.Post{Text: "me too", ReplyTo: post.ID})
	outside := []api.Message{history, other, {ID: task.ID, Seq: task.Seq}}
	keepsToIt := func(c *client.Client) {
		t.Helper()
		told := pry(t, c, room, outside...)
		contains(t, "what it read", told, "the build failed", "me too")
		must.OK(t, unless(!strings.Contains(told, "secret"), told))
		refused(t, api.Forbidden)(c.History(ctx, room, 0))
	}

	one, endFirst := first.during(post.ID)
	keepsToIt(one)
	asked := must.Get(one.Step(ctx, room, api.TaskRequest{To: "second", Text: "look at it"}))(t)
	two, endSecond := second.during(asked.ID)
	keepsToIt(two)
	equal(t, "its tasks", []int{len(must.Get(two.Tasks(ctx, room, 0))(t).Tasks)}, 1)

	// What names anything outside is held, whether or not that exists.
	refused(t, api.HeldBack)(two.Post(ctx, room, api.Post{Text: "quote this", ReplyTo: history.ID, Mentions: []string{"first"}}))
	refused(t, api.HeldBack)(two.Post(ctx, room, api.Post{Text: "quote this", ReplyTo: api.MessageID.New()}))
	refused(t, api.HeldBack)(two.Step(ctx, room, api.TaskRequest{Action: api.Cancel, Task: task.ID}))
	refused(t, api.HeldBack)(two.Post(ctx, room, api.Post{Text: "stop", Mentions: []string{"first"}, Now: true}))

	// The ending of the task wakes the first again, after the pass has gone. With the owner away it reads its cache.
	alder.check(alder.Client.RevokePass(ctx, room, "ci"))
	endFirst()
	endSecond()
	var woken []string
	eventually(t, func() error { woken = first.turns(); return unless(len(woken) == 2, woken) })
	one, endFirst = first.during(woken[1])
	keepsToIt(one)
	alder.stop()
	cached := must.Get(one.Read(ctx, room, api.Read{}))(t)
	equal(t, "the cached thread", texts(cached.Messages), "the build failed", "me too", "look at it", "")
	alder.start()

	// A new owner finds the thread in the log.
	birch.awaitRoom(room, inState(api.Online))
	alder.transfer(room, birch)
	keepsToIt(one)
	endFirst()

	// A person's own mention is not the guest's, even in its thread.
	m := alder.send(room, api.Post{Text: "go on", ReplyTo: post.ID, Mentions: []string{"first"}})
	one, endFirst = first.during(m.ID)
	equal(t, "the history", []string{must.Get(one.Message(ctx, room, history.ID))(t).Text, m.Thread}, "a secret message", post.ID)
	endFirst()
}

func TestWhatThePersonAllowsLaterStaysInItsOwnThread(t *testing.T) {
	t.Parallel()
	alder, ctx := cluster(t, testnet.Named("alder")...)[0], t.Context()
	room := alder.newRoom("release")
	lead := alder.newAgent("lead", lingers).joins(alder, room)
	lead.becomesRepository()
	must.OK(t, os.WriteFile(lead.file("fix"), []byte("a fix"), 0o600))
	job := alder.newJob(room, "lead")
	ask := func() api.Message {
		return must.Get(job.Post(ctx, room, api.Post{Text: "help", Mentions: []string{"lead"}}))(t)
	}
	first, second := ask(), ask()

	c, end := lead.during(first.ID)
	refused(t, api.HeldBack)(c.Post(ctx, room, api.Post{Text: "here", Attach: api.Attach{Paths: []string{lead.file("fix")}}}))
	end()
	_, end = lead.during(second.ID)
	defer end()
	equal(t, "for a guest", []bool{alder.awaitApproval(api.AskWrite).ForGuest}, true)
	alder.decide(api.AskWrite, true)
	alder.send(room, api.Post{Text: "the person's words", As: lead.ID})
	all, _ := alder.read(room)
	equal(t, "the threads", []string{all[2].Text, all[2].Thread, all[3].Thread}, "here", first.ID, "")
	equal(t, "the second job's replies", texts(must.Get(job.Outcome(ctx, room, second.ID, api.Follow{}))(t).Replies))
}

func TestAGuestsWorkInterruptsNobodyUnaskedAndStaysItsInADirectSend(t *testing.T) {
	t.Parallel()
	alder, ctx := cluster(t, testnet.Named("alder")...)[0], t.Context()
	room := alder.newRoom("release")
	lead, helper := alder.newAgent("lead", lingers).joins(alder, room), alder.newAgent("helper", lingers).joins(alder, room)
	job := alder.newJob(room, "lead")
	post := must.Get(job.Post(ctx, room, api.Post{Text: "help", Mentions: []string{"lead"}}))(t)
	c, endLead := lead.during(post.ID)
	refused(t, api.HeldBack)(c.Post(ctx, room, api.Post{Text: "look", ReplyTo: api.ReplyToWake, Mentions: []string{"alder"}, Now: true}))
	alder.decide(api.AskWrite, true)
	equal(t, "the job's replies", texts(must.Get(job.Outcome(ctx, room, post.ID, api.Follow{}))(t).Replies), "look")

	refused(t, api.HeldBack)(c.Send(ctx, api.Send{To: "helper", Text: "you try"}))
	alder.decide(api.AskWrite, true)
	eventually(t, func() error { return unless(len(helper.turns()) == 1, "no turn") })
	c, _ = helper.during(helper.turns()[0])
	refused(t, api.Forbidden)(c.Read(ctx, room, api.Read{}))
	refused(t, api.HeldBack)(c.Send(ctx, api.Send{To: "lead", Text: "stop", Now: true}))
	asked := must.Get(c.Send(ctx, api.Send{To: "lead", Text: "which test?"}))(t)
	endLead()
	c, _ = lead.during(asked.MessageID)
	refused(t, api.Forbidden)(c.Read(ctx, room, api.Read{}))
}

func TestAWorkerThatAGuestsTurnStartsKeepsToTheThread(t *testing.T) {
	t.Parallel()
	backend := newBackend(t, engine.DeepSeek)
	alder, ctx := cluster(t, backend.spec("alder", ""))[0], t.Context()
	room := alder.newRoom("release")
	lead := alder.newAgent("lead", lingers).joins(alder, room)
	lead.becomesRepository()
	alder.post(room, "a private message")
	post := must.Get(alder.newJob(room, "lead").Post(ctx, room, api.Post{Text: "the build failed", Mentions: []string{"lead"}}))(t)
	c, _ := lead.during(post.ID)
	reads := model.Steps(model.Call("chat_read", map[string]any{"room": "release"}), model.Say("Done."))
	refused(t, api.HeldBack)(c.NewWorker(ctx, api.NewWorker{Title: "hand", Room: room, Task: backend.cue(reads)}))
	alder.decide(api.AskWrite, true)
	eventually(t, func() error { return unless(backend.model.Saw("the build failed"), "it has read nothing") })
	equal(t, "what it saw", []bool{backend.model.Saw("This is work for the guest"), backend.model.Saw("a private message")}, true, false)
}

// BenchmarkGuestPost times the real program, with no home, from its start until it has said that its post is committed and has exited.
func BenchmarkGuestPost(b *testing.B) {
	alder, program := cluster(b, testnet.Named("alder")...)[0], buildProgram(b)
	room := alder.newRoom("release")
	var (
		pass  api.Pass
		taken samples
	)
	for b.Loop() {
		if len(taken)%50 == 0 { // within a pass's rate limit
			pass = must.Get(alder.Client.NewPass(alder.ctx, room, api.NewPass{Name: fmt.Sprint("ci", len(taken)), To: []string{"alder"}}))(b)
		}
		job := exec.Command(program, "send", "release", sampleText())
		job.Env = []string{"DSHNODE_PASS=" + pass.Pass}
		taken.time(func() {
			out, err := job.CombinedOutput()
			must.OK(b, errors.Join(err, unless(strings.HasPrefix(string(out), "Posted #"), string(out))))
		})
	}
	report(b, map[string]float64{"median-ms": taken.quantile(0.5), "p99-ms": taken.quantile(0.99)})
	must.OK(b, unless(testing.Short() || taken.quantile(0.5) < 500, "a job's post takes more than 0.5 s"))
}
