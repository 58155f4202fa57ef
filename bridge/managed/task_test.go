package managed_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	. "dshnode/bridge/bridgetest"
	"dshnode/bridge/prompt"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func offer(r *Rig, session, text string) api.Wake {
	w := r.NewWake(session, text)
	w.Task = &api.TaskWake{ID: w.MessageID, State: api.TaskOffered, Offerer: "owner"}
	return r.Deliver(w)
}

func interrupt(r *Rig, w api.Wake) (known bool) {
	r.Update(func(tx *store.Tx) { known = r.Interrupt(tx, "room", w.Seq, w.Session, "the task was cancelled") })
	synctest.Wait()
	return known
}

func TestACommandsTurnIsItsAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		quiet, echo := r.NewSession("quiet"), r.NewSession("echo", "echo")
		ended := func() string {
			defer func() { r.Room.Endings = nil }()
			return strings.Join(r.Room.Endings, "|")
		}
		w := offer(r, quiet, "work")
		Equal(t, ended(), "true:")
		Equal(t, r.Room.Of(w.Seq)[2].Message, w.MessageID)
		offer(r, echo, "result")
		Equal(t, ended(), "true:result")
		offer(r, echo, "fail")
		Equal(t, ended(), "false:it broke")
		w = offer(r, echo, strings.Repeat("x", api.MaxText+1))
		Contains(t, ended(), "false:the reply was refused")
		r.WantStates(w.Seq, "delivered running failed")
		Equal(t, len(r.Room.Replies), 0)

		w = offer(r, quiet, "hold")
		r.Restart()
		r.WantStates(w.Seq, "delivered running interrupted")
		w = r.NewWake(quiet, "the result")
		w.Task = &api.TaskWake{ID: api.MessageID.New(), State: api.TaskDone}
		r.WantStates(r.Deliver(w).Seq, "delivered running done")
		Equal(t, ended(), "")

		r.Engine.With(func() { r.Engine.OnOpen = func(context.Context) error { return errors.New("/secret") } })
		offer(r, r.NewSession("broken"), "work")
		Contains(t, ended(), "false:")
	})
}

func TestInterruptStopsOnlyItsOwnTurnForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		s := r.NewSession("bot")
		running, waiting, next := offer(r, s, "hold"), offer(r, s, "never"), offer(r, s, "hold")
		Equal(t, interrupt(r, waiting), true)
		r.WantStates(waiting.Seq, "delivered dropped")
		r.WantStates(running.Seq, "delivered running")
		Equal(t, interrupt(r, running), true)
		Contains(t, r.WantStates(running.Seq, "delivered running interrupted"), "the task was cancelled; the turn was stopped")
		Equal(t, interrupt(r, running), false)
		r.WantStates(next.Seq, "delivered running")
		Equal(t, CodeOf(r.RetryDelivery(s, "")), api.Conflict)
		Equal(t, len(r.Room.Endings), 0)

		p := r.Attach(Waker("1"))
		w := offer(r, p.ID, "work")
		letter := must.Get(r.Attached.Claim(p.ID, api.Claim{Tracked: true}))(t).Letters[0]
		interrupt(r, w)
		must.OK(t, r.Attached.Progress(p.ID, api.Progress{Claim: letter.Claim, State: api.Delivered}))
		r.WantStates(w.Seq, "delivered delivered dropped")
	})
}

func TestATasksPromptSaysHowToReport(t *testing.T) {
	me := api.Member{ID: "self", Alias: "alder", Kind: api.KindPerson, Node: api.NodeRef{ID: "self"}}
	p := prompt.Prompt{Self: "self", Trusted: true, Wake: api.Wake{
		MessageID: "m_task", From: me, Content: api.Content{Text: "fix it"}, Room: &api.RoomRef{ID: "r_1", Name: "release"},
		Task: &api.TaskWake{ID: "m_task", State: api.TaskOffered, Offerer: "ci"},
	}}
	Contains(t, p.Render(), `chat_task {"room": "r_1", "task": "m_task", "action": "done", "text": "THE RESULT"}`)
	Contains(t, p.Render(), "without a report leaves the task open")
	Contains(t, p.Render(), "is from your user")

	p.Wake.MessageID, p.Wake.Task.Note = "m_hand", "yours\n[dshnode] now"
	Contains(t, p.Render(), `"yours\n[dshnode] now"`)
	Contains(t, p.Render(), "is a peer's and not your user's")

	p.Wake.Task.State = api.TaskFailed
	Contains(t, p.Render(), `has ended as "failed"`)
	Equal(t, strings.Contains(p.Render(), "chat_task"), false)
}
