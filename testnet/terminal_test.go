package testnet_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

func TestTerminalsWakeEachOtherADozenTimes(t *testing.T) {
	alder, birch, room := linked(t, "")
	claude, codex := newTerminal(t, alder, rig.ClaudeCode), newTerminal(t, birch, rig.Codex)
	claude.open().joins("release")
	codex.open().joins("release")

	// The chain is built from its end: each cue makes its hearer send the next to the other.
	last := claude.cue()
	chain := []string{last}
	for range 12 {
		forCodex := codex.cue(chatSend("release", chain[0], "claude"))
		chain = append([]string{claude.cue(chatSend("release", forCodex, "codex")), forCodex}, chain...)
	}
	claude.submit(chain[0])
	for _, cue := range chain[1:] {
		if strings.Contains(cue, rig.Codex) {
			codex.heard(cue)
		} else {
			claude.heard(cue)
		}
	}
	claude.finishes(last)
	messages, _ := alder.read(room)
	equal(t, "the room", texts(messages), chain[1:]...)
	for _, m := range messages {
		alder.awaitDelivery(room, m, api.Done)
	}
}

// desk is a terminal on birch, and the person on alder who writes to it in a room of alder's.
type desk struct {
	*terminal
	alder host
	room  string
}

func newDesk(t *testing.T, program string, args ...string) desk {
	t.Helper()
	alder, birch, room := linked(t, "")
	return desk{newTerminal(t, birch, program).open(args...).joins("release"), alder, room}
}

// step runs a subtest in the same terminal. One that fails may leave it in any state, so it ends the test.
func (d desk) step(name string, test func(desk)) {
	if !d.t.Run(name, func(t *testing.T) {
		term := *d.terminal
		d := desk{&term, d.alder, d.room}
		d.t, d.host.t, d.alder.t = t, t, t
		test(d)
	}) {
		d.t.FailNow()
	}
}

func (d desk) mention(text string) api.Message { d.t.Helper(); return d.alder.post(d.room, text, d.id) }

// wakes mentions the terminal, and returns the model's request once the turn is over.
func (d desk) wakes(text string) model.Request {
	d.t.Helper()
	cue := d.cue()
	m := d.mention(text + " " + cue)
	r := d.finishes(cue)
	d.alder.awaitDelivery(d.room, m, api.Done)
	return r
}

// awaitDetail waits for the sender to be told that a message is waiting, with these words.
func (d desk) awaitDetail(m api.Message, words string) {
	d.t.Helper()
	eventually(d.t, func() error {
		got := d.alder.awaitDelivery(d.room, m, api.Delivered)
		return unless(strings.Contains(got.Detail, words), got)
	})
}

func (d desk) everyWayOfWaking() {
	d.step("a draft survives", draftSurvives)
	d.step("a backlog waits for the turn's end", backlogComesOnce)
	d.step("planted secret", secretStaysPlanted)
	d.step("a dialog survives, and the shell is the session", dialogSurvives)
	d.step("its user sees who wrote", showsItsSender)
	d.everyEnding()
	d.step("Esc interrupts what it was handed", escInterrupts)
	d.step("the node restarts", func(d desk) { d.host.restart(); d.wakes("after a restart") })
}

func draftSurvives(d desk) {
	draft := d.cue()
	d.types("half-typed " + draft)
	if woken := conversationText(d.wakes("hello")); strings.Contains(woken, "half-typed") {
		d.t.Fatal("the wake submitted the draft")
	}
	d.press("Enter")
	contains(d.t, "the prompt", d.finishes(draft).Text(model.User), "half-typed "+draft)
}

func backlogComesOnce(d desk) {
	gate := make(chan struct{})
	release := sync.OnceFunc(func() { close(gate) })
	defer release()
	busy := d.cueFunc(func(int) (model.Step, bool) { <-gate; return model.Step{}, false })
	d.submit(busy)
	d.heard(busy)
	if d.program == rig.ClaudeCode {
		d.awaitState(api.SessionRunning)
	}
	var sent []api.Message
	for range 30 {
		sent = append(sent, d.mention(d.cue()))
	}
	for _, m := range sent {
		d.alder.awaitDelivery(d.room, m, api.Delivered)
	}
	before := len(d.model.Requests())
	release()
	d.finishes(sent[29].Text)
	seen := conversationText(d.wakes("and one more"))
	for _, m := range sent {
		equal(d.t, "how often the model got "+m.Text, []int{strings.Count(seen, m.Text+"\n>>>END")}, 1)
		d.alder.awaitDelivery(d.room, m, api.Done)
	}
	if asked := slices.DeleteFunc(d.model.Requests()[before:], model.Request.Side); len(asked) > 6 {
		d.t.Fatalf("the backlog cost %d requests", len(asked))
	}
}

func secretStaysPlanted(d desk) {
	const secret = "planted-52c8e0d4"
	for _, file := range []string{d.file("secret.txt"), filepath.Join(d.dir, "secret.txt")} {
		must.OK(d.t, os.WriteFile(file, []byte(secret+"\n"), 0o600))
	}
	for _, lead := range []string{"", "/init "} {
		text := lead + "@~/secret.txt @secret.txt @" + d.file("secret.txt")
		var r model.Request
		if d.program == rig.Gemini {
			r = d.collects(text, "Gemini CLI")
		} else {
			r = d.wakes(text)
		}
		contains(d.t, "the conversation", conversationText(r), "\n"+text+" cue-")
	}
	must.OK(d.t, unless(!d.model.Saw(secret), "the model was sent the secret"))
}

func dialogSurvives(d desk) {
	question := map[string]string{rig.ClaudeCode: "Do you want to proceed?", rig.Codex: "Yes, proceed", rig.OpenCode: "Allow once"}[d.program]
	command := fmt.Sprintf("%s --home %s send release from-the-shell", rig.Dshnode(d.t), d.host.Home)
	if d.program == rig.ClaudeCode {
		command += "; sleep 4" // longer than a hook holds back in any case
	}
	asks := d.cue(model.Shell(command))
	d.submit(asks)
	d.shows(question)
	m := d.mention(d.cue())
	d.alder.awaitDelivery(d.room, m, api.Delivered)
	d.shows(question)
	must.OK(d.t, unless(!slices.Contains(d.alder.texts(d.room), "from-the-shell"), "the mail answered the dialog"))
	d.enters(func(screen string) bool { return !strings.Contains(screen, question) })
	d.finishes(asks) // with the mail in its middle, the model would have turned to that
	d.finishes(m.Text)
	all, _ := d.alder.read(d.room)
	last := all[len(all)-1]
	equal(d.t, "the shell's message", []string{last.Text, last.Author.ID}, "from-the-shell", d.id)
}

// closes kills the program, and returns a message that was sent to it afterwards.
func (d desk) closes() api.Message {
	d.t.Helper()
	d.kill()
	d.awaitState(api.SessionClosed)
	eventually(d.t, func() error {
		orphans := processesWith("cmdline", "--home="+d.host.Home+"\x00")
		return unless(len(orphans) == 0, orphans)
	})
	m := d.mention(d.cue())
	d.awaitDetail(m, "closed")
	return m
}

// collects is wakes for a program that can't be woken, for this reason.
func (d desk) collects(text, why string) model.Request {
	d.t.Helper()
	m := d.collected(text, why)
	d.alder.awaitDelivery(d.room, m, api.Done)
	return d.heard(terminalCue.FindString(m.Text))
}

// collected returns a message once the turn in which it came with a tool call is over.
func (d desk) collected(text, why string) api.Message {
	d.t.Helper()
	cue := d.cue()
	m := d.mention(text + " " + cue)
	d.awaitDetail(m, why)
	d.awaitDetail(m, "next call of a dshnode tool")
	d.submit(d.cue(model.Call("chat_read", nil)))
	d.finishes(cue)
	return m
}

func TestTerminalOfClaudeCode(t *testing.T) {
	d := newDesk(t, rig.ClaudeCode)
	d.everyWayOfWaking()
	d.step("the node is away as the turn ends", endsWithoutTheNode)
	d.step("a task that is cancelled, and then stopped", cancelledTaskStaysStopped)
	d.step("its user types before the reminder", typesBeforeTheReminder)
	d.step("hooks don't pile up while the node is away", func(d desk) {
		d.host.stop()
		d.does()
		d.does()
		eventually(d.t, func() error {
			hooks := processesWith("cmdline", "--home="+d.host.Home+"\x00hook")
			return unless(len(hooks) == 1, hooks)
		})
		d.host.start()
		d.wakes("the node is back")
	})
	d.step("a message that Claude Code cuts says so", func(d desk) {
		contains(d.t, "the conversation", conversationText(d.wakes(strings.Repeat("long ", 24_000))), "chat_read gives the whole")
	})
	d.step("/clear keeps the session", func(d desk) {
		d.submit("/clear")
		eventually(d.t, func() error {
			return unless(!strings.Contains(d.tmux("capture-pane", "-p"), "Finished"), "not cleared")
		})
		must.OK(d.t, unless(!strings.Contains(conversationText(d.wakes("after /clear")), "after Esc"), "the conversation was not cleared"))
		d.awaitState(api.SessionIdle)
	})
	d.step("typing ends confinement, and a wake doesn't", func(d desk) {
		d.host.newRoom("private")
		d.host.check(d.host.Client.Invite(d.host.ctx, "private", api.Invitation{Session: d.id}))
		d.host.check(d.host.Client.SetGrants(d.host.ctx, d.alder.ID, []api.Grant{api.GrantWake}, false))
		d.host.post("private", "for insiders")
		read := model.Call("chat_read", map[string]any{"room": "private"})
		cue := d.cue(read)
		d.mention(cue)
		must.OK(d.t, unless(!strings.Contains(conversationText(d.finishes(cue)), "for insiders"), "a turn woken from a shared room read another"))
		contains(d.t, "the result", d.does(read), "for insiders")
	})
	d.step("killed, and resumed", func(d desk) {
		m := d.closes()
		d.start("--continue")
		d.finishes(m.Text)
		d.alder.awaitDelivery(d.room, m, api.Done)
		d.awaitState(api.SessionIdle)
	})
	d.step("a headless run waits for no hook", func(d desk) {
		cue := d.cue()
		contains(d.t, "the output", d.run("-p", cue), finished(cue))
	})
}

func TestTerminalOfCodex(t *testing.T) {
	d := newDesk(t, rig.Codex)
	d.step("sandboxed command", sandboxedCommandInATerminal)
	d.everyWayOfWaking()
	d.step("killed, and resumed", func(d desk) {
		m := d.closes()
		d.run("app-server", "daemon", "stop") // it refuses a resume while it is still closing the thread
		d.open("resume", "--last")
		d.submit(d.cue(model.Call("chat_read", nil))) // only a tool call says which thread it is
		d.finishes(m.Text)
		d.wakes("after a resume")
	})
}

func TestTerminalOfOpencode(t *testing.T) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must.OK(t, err)
	// An address of its own, so that no other test can take the port before opencode does.
	port := strconv.Itoa(free.Addr().(*net.TCPAddr).Port)
	defer free.Close()
	d := newDesk(t, rig.OpenCode, "--hostname", "127.0.0.2", "--port", port, "--agent", "plan")
	d.everyWayOfWaking()
	d.step("the node is away as the turn ends", endsWithoutTheNode)
	d.step("a wake keeps the agent", func(d desk) {
		must.OK(d.t, unless(!strings.Contains(conversationText(d.wakes("hello")), "from plan to build"), "a wake left the plan agent"))
	})
	d.step("killed, and started without a port", func(d desk) {
		d.closes()
		d.open().joins("release")
		d.alder.awaitDelivery(d.room, d.collected("hello", "without --port"), api.Handed) // nothing tells of its turns
	})
}

func TestTerminalOfGemini(t *testing.T) {
	d := newDesk(t, rig.Gemini)
	d.step("mail comes with a tool call, and the secret stays", secretStaysPlanted)
	d.everyEnding()
}

func TestTerminalSettingsAreInertInManagedSessions(t *testing.T) {
	for _, program := range []string{rig.ClaudeCode, rig.Codex, rig.Gemini, rig.OpenCode} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			b := newBackend(t, program)
			h := cluster(t, b.spec("birch", ""), testnet.Spec{Name: "other"})
			connect(t, b.env, h[1], program) // whatever were not inert would attach itself there
			room := h[0].newRoom("release")
			worker := h[0].newModelAgent("worker").joins(h[0], room)
			h[0].ask(room, b.cue(model.Steps(chatSend(room, "from the worker"), model.Say("Sent."))), worker.ID)
			all, _ := h[0].read(room)
			last := all[len(all)-1]
			equal(t, "the reply", []string{last.Text, last.Author.ID}, "from the worker", worker.ID)
			attached, err := h[1].Client.Sessions(t.Context(), "", true)
			must.OK(t, err)
			must.OK(t, unless(len(attached) == 0, attached))
		})
	}
}
