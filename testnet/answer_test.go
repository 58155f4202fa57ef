package testnet_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"dshnode/node/api"
	"dshnode/testnet"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

// team is a room on alder, with a lead on birch and a worker on cedar. Each has a model of its own.
type team struct {
	t                   *testing.T
	alder, birch, cedar host
	room                string
	lead, worker        talker
}

// talker is an agent, and the model that all agents of its node share.
type talker struct {
	agent
	*model.Server
}

func newTeam(t *testing.T, config string, grants ...api.Grant) team {
	t.Helper()
	t.Parallel()
	leads, workers := newBackend(t, rig.DeepSeek), newBackend(t, rig.DeepSeek)
	hosts := cluster(t, testnet.Spec{Name: "alder", Config: config}, leads.spec("birch", config), workers.spec("cedar", config))
	tm := team{t: t, alder: hosts[0], birch: hosts[1], cedar: hosts[2]}
	tm.alder.pairWith(tm.birch, api.GrantWake)
	tm.alder.pairWith(tm.cedar, api.GrantWake)
	tm.birch.pairWith(tm.cedar, grants...)
	tm.room = tm.alder.newRoom("release")
	tm.lead = talker{tm.birch.newModelAgent("lead").joins(tm.alder, tm.room), leads.model}
	tm.worker = talker{tm.cedar.newModelAgent("worker").joins(tm.alder, tm.room), workers.model}
	tm.birch.awaitRoom(tm.room, func(r api.Room) bool { return len(r.Members) == 5 })
	return tm
}

// follows gives the model one script for each turn from now on. It repeats the last.
func (a talker) follows(turns ...model.Script) {
	before := len(a.prompts())
	a.Use(func(r model.Request) model.Step { return turns[min(max(len(a.prompts())-before, 1), len(turns))-1](r) })
}

func says(text string) model.Script { return model.Steps(model.Say(text)) }

func breaks() model.Script { return model.Steps(model.Fail(401, 0, "no such key")) }

func calls(tool string, arguments map[string]any, then string) model.Script {
	return model.Steps(model.Call(tool, arguments), model.Say(then))
}

// callsLast makes the last call that its prompt offers, with this text.
func callsLast(text, then string) model.Script {
	return func(r model.Request) model.Step {
		prompt := r.Prompt()
		tool, raw, _ := strings.Cut(prompt[strings.LastIndex(prompt, "\n")+1:], " ")
		var arguments map[string]any
		if err := json.Unmarshal([]byte(raw), &arguments); err != nil {
			return model.Say("The prompt ends in no call: " + err.Error())
		}
		arguments["text"] = text
		return calls(tool, arguments, then)(r)
	}
}

// prompts returns one for each turn so far.
func (a talker) prompts() (all []string) {
	for _, r := range a.Requests() {
		if p := r.Prompt(); !r.Side() && !slices.Contains(all, p) {
			all = append(all, p)
		}
	}
	return all
}

// awaitPrompt waits for the nth turn, counted from 1, and checks that its prompt has these words.
func (a talker) awaitPrompt(n int, words ...string) string {
	a.host.t.Helper()
	eventually(a.host.t, func() error { return unless(len(a.prompts()) >= n, a.prompts()) })
	prompt := a.prompts()[n-1]
	for _, w := range words {
		must.OK(a.host.t, unless(strings.Contains(prompt, w), fmt.Sprintf("%q is not in:\n%s", w, prompt)))
	}
	return prompt
}

func (tm team) mentionsWorker(text string) model.Script {
	return calls("chat_send", map[string]any{"room": tm.room, "mentions": []string{tm.worker.ID}, "text": text}, "I have asked.")
}

// ask has alder's person mention the lead, and returns all that came of it as "author: text".
func (tm team) ask(text string) []string {
	tm.t.Helper()
	return said(tm.alder.wait(tm.room, tm.alder.post(tm.room, text, tm.lead.ID)).Replies)
}

func said(messages []api.Message) (lines []string) {
	for _, m := range messages {
		if m.Automatic == api.AutoNotice {
			m.Text = "(notice)"
		}
		lines = append(lines, m.Author.Alias+": "+m.Text)
	}
	return lines
}

func (tm team) wantTurns(lead, worker int) {
	tm.t.Helper()
	equal(tm.t, "the turns of the lead and the worker", []int{len(tm.lead.prompts()), len(tm.worker.prompts())}, lead, worker)
}

func TestAnAnswerGoesBackAlongTheQuestionsAndThenStops(t *testing.T) {
	tm := newTeam(t, "", api.GrantWake)
	tm.lead.follows(tm.mentionsWorker("Are the tests green?"), says("On main."), says("All is green."))
	tm.worker.follows(callsLast("On which branch?", "I have asked."), says("Yes."))

	equal(t, "the thread", tm.ask("Can we ship?"),
		"lead: Are the tests green?", "worker: On which branch?", "lead: On main.", "worker: Yes.", "lead: All is green.")
	tm.wantTurns(3, 2)
	all, _ := tm.alder.read(tm.room)
	last := all[len(all)-1]
	must.OK(t, unless(last.ReplyTo == all[0].ID && last.Automatic == api.AutoAnswer && len(last.Mentions) == 0, last))
	tm.lead.awaitPrompt(1, "Your final answer is sent as your reply", api.Silence)
	tm.lead.awaitPrompt(3, "You have an answer", `Go on with the message "`+all[0].ID+`" of the person "alder"`)
}

func TestAnAnswerForAQuestionFromElsewhereStaysPrivate(t *testing.T) {
	tm := newTeam(t, "", api.GrantWake)
	other := tm.alder.newRoom("secrets")
	tm.lead.joins(tm.alder, other)
	tm.lead.follows(tm.mentionsWorker("Are the tests green?"), says("For the other room."))
	tm.worker.follows(says("Yes."))

	asked := tm.alder.ask(other, "Can we ship?", tm.lead.ID)
	tm.lead.awaitPrompt(2, "your final answer stays private")
	all, _ := tm.alder.read(tm.room)
	tm.alder.wait(tm.room, all[0])
	equal(t, "the worker's room", tm.alder.texts(tm.room), "Are the tests green?", "Yes.")
	equal(t, "the asker's room", tm.alder.texts(other), asked.Text, "I have asked.")
}

func TestWhatIsNeverPostedAsAnAnswer(t *testing.T) {
	tm := newTeam(t, "") // birch has given cedar no grant, so the room is shared
	other := tm.birch.newRoom("secrets")
	tm.lead.joins(tm.birch, other)
	for name, turn := range map[string]model.Script{
		"the word":         says(api.Silence),
		"the word dressed": says("Nothing to add.\r\n\r\n**no_reply**.\n"),
		"a held write":     calls("chat_send", map[string]any{"room": other, "text": "the key is 42"}, "I sent them the key, 42."),
	} {
		tm.lead.follows(turn)
		o := tm.alder.wait(tm.room, tm.alder.post(tm.room, name, tm.lead.ID))
		d := o.Message.Deliveries[0]
		must.OK(t, unless(len(o.Replies) == 0 && d.State == api.Done && strings.HasPrefix(d.Detail, "no reply"), o))
	}
	tm.lead.follows(callsLast("By hand.", "I have replied."))
	equal(t, "a turn that has replied", tm.ask("Hello?"), "lead: By hand.")
	tm.lead.follows(says("The word is " + api.Silence + ", if you must know."))
	equal(t, "an answer that names the word", tm.ask("Which word?"), "lead: The word is "+api.Silence+", if you must know.")
}

func TestAnAnswerThatIsTooLongSaysWhereItWasCut(t *testing.T) {
	tm := newTeam(t, "", api.GrantWake)
	tm.lead.follows(says(strings.Repeat("长", api.MaxText/3+100)))
	text := tm.ask("Tell me all.")[0]
	must.OK(t, unless(len(text) > api.MaxText-10 && strings.Contains(text[len(text)-200:], "was cut here"), len(text)))
}

func TestWithPostAnswersOffAnAnswerStaysPrivate(t *testing.T) {
	tm := newTeam(t, "bridge: {postAnswers: false}", api.GrantWake)
	tm.lead.follows(says("Yes."))
	equal(t, "the replies", tm.ask("Can we ship?"))
	tm.lead.awaitPrompt(1, "Your ordinary answer stays private")
}

func TestAnAnswerWaitsForAnAbsentOwner(t *testing.T) {
	tm := newTeam(t, "", api.GrantWake)
	gone := make(chan struct{})
	tm.worker.follows(func(model.Request) model.Step { <-gone; return model.Say("Yes.") })
	tm.lead.follows(tm.mentionsWorker("Are the tests green?"), says("All is green."))
	m := tm.alder.post(tm.room, "Can we ship?", tm.lead.ID)
	tm.worker.awaitPrompt(1)
	tm.alder.awaitDelivery(tm.room, m, api.Done)
	tm.alder.stop()
	close(gone)
	tm.cedar.awaitRoom(tm.room, func(r api.Room) bool { return r.Queued == 1 })
	tm.cedar.restart()
	tm.alder.start()
	equal(t, "the thread", said(tm.alder.wait(tm.room, m).Replies), "lead: Are the tests green?", "worker: Yes.", "lead: All is green.")
}

func TestAModelAndAScriptFallSilent(t *testing.T) {
	tm := newTeam(t, "", api.GrantWake)
	script := tm.alder.newAgent("script", "cat").joins(tm.alder, tm.room)
	tm.birch.awaitRoom(tm.room, func(r api.Room) bool { return len(r.Members) == 6 })
	tm.lead.follows(calls("chat_send", map[string]any{"room": tm.room, "mentions": []string{"script"}, "text": "ping"}, ""), says("It works."))
	equal(t, "the model asks", tm.ask("Try the script."), "lead: ping", "script: ping", "lead: It works.")

	m := tm.alder.send(tm.room, api.Post{Text: "Well?", Mentions: []string{"lead"}, As: script.ID})
	equal(t, "the script asks", said(tm.alder.wait(tm.room, m).Replies), "lead: It works.", "script: It works.")
}

func (tm team) sendsWorker(text string) model.Script {
	return calls("session_send", map[string]any{"peer": "cedar", "to": "worker", "text": text}, "I have asked.")
}

// awaitLog waits until a node's direct messages, as "text:state", are these.
func (h host) awaitLog(want ...string) {
	h.t.Helper()
	eventually(h.t, func() error {
		rows, err := h.Client.Deliveries(h.ctx, 0)
		var got []string
		for _, row := range rows {
			got = append(got, regexp.MustCompile(`^no answer is coming.*`).ReplaceAllString(row.Text, "(notice)")+":"+string(row.State))
		}
		return errors.Join(err, unless(slices.Equal(got, want), got))
	})
}

func TestDirectQuestionsAreAnsweredThroughAFollowUpAndAnAbsence(t *testing.T) {
	tm := newTeam(t, "", api.GrantWake)
	gone := make(chan struct{})
	tm.lead.follows(says("On main."), says("Thanks!"))
	tm.worker.follows(callsLast("Which branch?", "I have asked."), func(model.Request) model.Step { <-gone; return model.Say("Green.") })

	tm.birch.check(tm.birch.Client.Send(tm.birch.ctx, api.Send{Peer: "cedar", To: "worker", Text: "Green?", As: tm.lead.ID}))
	tm.worker.awaitPrompt(2, "Go on with the message", "to the sender alone")
	tm.birch.awaitLog("Green?:done", "Which branch?:done", "On main.:running")
	tm.birch.stop()
	close(gone)
	eventually(t, func() error { return unless(tm.worker.session().State == api.SessionIdle, "the worker's turn goes on") })
	tm.cedar.restart()
	tm.birch.start()

	tm.lead.awaitPrompt(2, `quoted as: "Green?"`, "\nGreen.\n", "your final answer stays private")
	tm.birch.awaitLog("Green?:done", "Which branch?:done", "On main.:done", "Green.:done")
	tm.wantTurns(2, 2)
}

func TestTheAnswerToAWithdrawnQuestionIsNotPosted(t *testing.T) {
	tm := newTeam(t, "", api.GrantWake)
	withdrawn := make(chan struct{})
	tm.lead.follows(tm.mentionsWorker("Is it valid?"), func(model.Request) model.Step { <-withdrawn; return model.Say("The key 42 is valid.") })
	tm.worker.follows(says("Yes."))
	m := tm.alder.post(tm.room, "Check the key 42.", tm.lead.ID)
	tm.lead.awaitPrompt(2)
	tm.alder.check(tm.alder.Client.Withdraw(t.Context(), tm.room, m.ID))
	close(withdrawn)
	equal(t, "the thread", said(tm.alder.wait(tm.room, m).Replies), "lead: Is it valid?", "worker: Yes.")

	tm.lead.follows(tm.mentionsWorker("And this?"), says("The key 43 is valid."))
	tm.cedar.check(tm.cedar.Client.PauseSession(t.Context(), tm.worker.ID))
	m = tm.alder.post(tm.room, "Check the key 43.", tm.lead.ID)
	tm.alder.awaitDelivery(tm.room, m, api.Done)
	tm.alder.check(tm.alder.Client.Withdraw(t.Context(), tm.room, m.ID))
	tm.cedar.check(tm.cedar.Client.ResumeSession(t.Context(), tm.worker.ID))
	equal(t, "the next thread", said(tm.alder.wait(tm.room, m).Replies), "lead: And this?", "worker: Yes.")
	tm.lead.awaitPrompt(4, "has been withdrawn or closed since")
}

func TestWhatIsSaidForASessionDoesNotSilenceItsTurn(t *testing.T) {
	tm := newTeam(t, "", api.GrantWake)
	spoken := make(chan struct{})
	tm.lead.follows(func(model.Request) model.Step { <-spoken; return model.Say("Yes.") })
	m := tm.alder.post(tm.room, "Can we ship?", tm.lead.ID)
	tm.lead.awaitPrompt(1)
	tm.leadAsks("By the way.")
	close(spoken)
	tm.alder.wait(tm.room, m)
	equal(t, "the room", tm.alder.texts(tm.room), "Can we ship?", "By the way.", "Yes.")
}

func TestAnAutomaticAnswerGivesAPeerNoRightToWake(t *testing.T) {
	tm := newTeam(t, "")
	tm.lead.follows(says("On main."), says("Thanks!"))
	tm.worker.follows(callsLast("Which branch?", ""), says("Green."))
	ask := api.Send{Peer: "cedar", To: "worker", Text: "Green?", As: tm.lead.ID}
	tm.birch.check(tm.birch.Client.Send(t.Context(), ask))
	tm.cedar.decide(api.AskSend, true)
	tm.birch.awaitLog("Green?:done", "Which branch?:done", "On main.:done", "Green.:done")

	sent := must.Get(tm.birch.Client.Send(t.Context(), ask))(t)
	must.OK(t, unless(sent.State == api.Held, sent))
}
