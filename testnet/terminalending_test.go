package testnet_test

import (
	"strings"
	"sync"

	"dshnode/node/api"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

const reminderOpening = "[dshnode] Reminder"

func (d desk) everyEnding() {
	d.step("silence earns one reminder, and is no reply", silenceIsNoReply)
	d.step("a reply earns none", replyEarnsNoReminder)
	d.step("a reminder gets a task its report", reminderGetsAReport)
}

// reminders counts the reminders that the model has been given.
func (d desk) reminders() (n int) {
	for _, r := range d.model.Requests() {
		if cue, results := latestCue(r); cue == "reminder" && len(results) == 0 && !r.Side() {
			n++
		}
	}
	return n
}

// fetches has the user of a program that nothing wakes ask for its mail.
func (d desk) fetches(m api.Message) api.Message {
	d.t.Helper()
	if d.program == rig.Gemini {
		d.alder.awaitDelivery(d.room, m, api.Delivered)
		d.submit(d.cue(model.Call("chat_read", nil)))
	}
	return m
}

// settles waits as `send --wait` does.
func (d desk) settles(m api.Message) (o api.Outcome) {
	d.t.Helper()
	d.alder.awaitDelivery(d.room, m, api.Done)
	o, err := d.alder.Client.Outcome(d.alder.ctx, d.room, m.ID, api.Follow{})
	must.OK(d.t, err)
	must.OK(d.t, unless(o.Settled && o.OK, o))
	return o
}

// awaitEnded returns once nothing that the session was handed is left to end.
func (d desk) awaitEnded() {
	d.t.Helper()
	eventually(d.t, func() error {
		all, _ := d.alder.read(d.room)
		for _, m := range all {
			for _, to := range m.Deliveries {
				if to.State == api.Handed || to.State.Open() {
					return unless(false, m)
				}
			}
		}
		return nil
	})
}

func silenceIsNoReply(d desk) {
	d.awaitEnded()
	before, m := d.reminders(), d.fetches(d.mention(d.cue()))
	o := d.settles(m)
	equal(d.t, "the detail", []string{o.Message.Deliveries[0].Detail}, "no reply")
	equal(d.t, "what was posted", texts(o.Replies))
	equal(d.t, "the reminders", []int{d.reminders() - before}, 1)
	contains(d.t, "the conversation", conversationText(d.heard("reminder")), "To reply, call: chat_send", m.ID)
}

func replyEarnsNoReminder(d desk) {
	before := d.reminders()
	o := d.settles(d.fetches(d.mention(d.cue(chatSend("release", "green")))))
	equal(d.t, "the replies", texts(o.Replies), "green")
	equal(d.t, "the reminders", []int{d.reminders() - before}, 0)
}

func reminderGetsAReport(d desk) {
	before := d.reminders()
	task, err := d.alder.Client.Step(d.alder.ctx, d.room, api.TaskRequest{To: d.id, Text: d.cue(chatSend("release", "on it"))})
	must.OK(d.t, err)
	d.scripts.Store("reminder", func(results int) (model.Step, bool) {
		return model.Call("chat_task", map[string]any{"room": "release", "task": task.ID, "action": "done", "text": "built"}), results == 0
	})
	defer d.scripts.Delete("reminder")
	o := d.settles(d.fetches(api.Message{ID: task.ID}))
	equal(d.t, "the replies", texts(o.Replies), "on it", "built")
	equal(d.t, "the reminders", []int{d.reminders() - before}, 1)
}

func showsItsSender(d desk) {
	d.wakes("hello")
	const byline = `Mail from "alder" on "alder", in the room "release"`
	d.shows(byline)
	_, err := d.alder.Client.Send(d.alder.ctx, api.Send{Peer: "birch", To: d.id, Text: d.cue()})
	must.OK(d.t, err)
	d.shows(`Mail from "alder" on "alder", direct`)
	eventually(d.t, func() error {
		log, err := d.alder.Client.Deliveries(d.alder.ctx, 1)
		must.OK(d.t, err)
		return unless(log[0].State == api.Done && log[0].Detail == "no reply", log)
	})
}

func escInterrupts(d desk) {
	before, hangs := d.reminders(), d.cue(model.Hang())
	m := d.mention(hangs)
	d.heard(hangs)
	d.press("Escape")
	if d.program == rig.OpenCode {
		d.shows("again to interrupt")
		d.press("Escape")
	}
	contains(d.t, "the detail", d.alder.awaitDelivery(d.room, m, api.Interrupted).Detail, "its user stopped")
	equal(d.t, "the reminders", []int{d.reminders() - before}, 0)
	later := d.mention("after Esc " + d.cue())
	if d.program == rig.Codex { // which holds its queue from then on
		d.awaitDetail(later, "after its user's next prompt")
		d.does()
	}
	d.settles(later)
}

func cancelledTaskStaysStopped(d desk) {
	hangs := d.cue(model.Hang())
	task, err := d.alder.Client.Step(d.alder.ctx, d.room, api.TaskRequest{To: d.id, Text: hangs})
	must.OK(d.t, err)
	d.heard(hangs)
	d.alder.check(d.alder.Client.Step(d.alder.ctx, d.room, api.TaskRequest{Task: task.ID, Action: api.Cancel}))
	d.press("Escape")
	contains(d.t, "the detail", d.alder.awaitDelivery(d.room, api.Message{ID: task.ID}, api.Interrupted).Detail, "no longer the session's")
}

// held mentions the terminal, and returns once its model has the message. The turn goes on when release is called.
func (d desk) held() (m api.Message, release func()) {
	d.t.Helper()
	gate := make(chan struct{})
	release = sync.OnceFunc(func() { close(gate) })
	d.t.Cleanup(release)
	m = d.mention(d.cueFunc(func(int) (model.Step, bool) { <-gate; return model.Step{}, false }))
	d.heard(m.Text)
	d.alder.awaitDelivery(d.room, m, api.Handed)
	return m, release
}

func endsWithoutTheNode(d desk) {
	before := d.reminders()
	m, release := d.held()
	d.host.stop()
	release()
	d.finishes(m.Text)
	d.host.start()
	d.settles(m)
	equal(d.t, "the reminders", []int{d.reminders() - before}, 1)
}

func typesBeforeTheReminder(d desk) {
	m, release := d.held()
	own := d.cue()
	d.types(own)
	release()
	d.finishes(m.Text)
	d.press("Enter")
	d.finishes(own)
	d.settles(m)
	_, since, _ := strings.Cut(conversationText(d.wakes("later mail")), m.Text+"\n>>>END")
	equal(d.t, "the reminders", []int{strings.Count(since, reminderOpening)}, 1)
}
