package testnet_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"dshnode/node/api"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

// This is TestContract's second half: what becomes of an answer, and of a turn that is stopped.

func chatRead() model.Step { return model.Call("chat_read", map[string]any{"room": "release"}) }

// answered checks that a message's turn ended well, with these replies.
func (s scene) answered(m api.Message, replies ...string) {
	s.t.Helper()
	s.ends(m, api.Done)
	equal(s.t, "replies", texts(s.alder.wait(s.room, m).Replies), replies...)
}

func proseAnswer(s scene) {
	s.answered(s.mention(
		chatRead().Saying("An earlier remark.").Thinking("A first thought."),
		model.Say("<think>An inline thought.</think>\n\nYes, the tests are green.").Thinking("A last thought."),
	), "Yes, the tests are green.")
	s.keptHome("earlier remark", "first thought", "inline thought", "last thought")
}

func silence(s scene) {
	s.answered(s.mention(model.Say(api.Silence)))
	s.keptHome(api.Silence)
}

func truncatedAnswer(s scene) {
	s.fails(s.mention(model.Truncated("The tests are gr")), "limit", "The tests are gr")
}

func (s scene) awaitPause() (pause api.Pause) {
	s.t.Helper()
	eventually(s.t, func() error {
		w := s.worker.session()
		if w.Paused != nil {
			pause = *w.Paused
		}
		return unless(w.State == api.SessionPaused && !w.Finishing, w)
	})
	return pause
}

func (s scene) resume() { s.birch.check(s.birch.Client.ResumeSession(s.birch.ctx, s.worker.ID)) }

// wentOn checks that a request has m's prompt once, then the result of its call, and then one line of the node's.
func (s scene) wentOn(m api.Message, r model.Request) {
	s.t.Helper()
	equal(s.t, "copies of the prompt", []int{strings.Count(r.Text(model.User), m.Text)}, 1)
	since := r.Messages[slices.IndexFunc(r.Messages, func(said model.Message) bool {
		return said.Role == model.User && strings.Contains(said.Text, m.Text)
	}):]
	must.OK(s.t, unless(slices.ContainsFunc(since, func(said model.Message) bool { return said.Role == model.Result }), since))
	line := strings.TrimSpace(r.Prompt())
	must.OK(s.t, unless(!strings.Contains(line, m.Text) && !strings.Contains(line, "\n"), line))
}

// usageLimit meets one limit in a turn's first request, and another after a call.
func usageLimit(s scene) {
	until := time.Now().Add(3 * time.Hour).Truncate(time.Second)
	var (
		requests atomic.Int32
		last     atomic.Pointer[model.Request]
	)
	steps := []model.Step{model.NoCredit(), chatRead(), model.Limit(until), model.Say("Done at last.")}
	m := s.alder.post(s.room, s.cue(func(r model.Request) model.Step {
		last.Store(&r)
		return steps[min(int(requests.Add(1)), len(steps))-1]
	}), s.worker.ID)
	next := s.mention(model.Say("Mine waited."))
	pause := s.awaitPause()
	must.OK(s.t, unless(pause.Limit && pause.Until.IsZero(), pause))

	s.resume()
	eventually(s.t, func() error { return unless(requests.Load() == 3, requests.Load()) })
	pause = s.awaitPause()
	if told := s.ID() != rig.ClaudeCode && s.ID() != rig.Gemini; told { // those two keep the time from an API key's user
		must.OK(s.t, unless(!pause.Until.Before(until) && pause.Until.Sub(until) <= time.Minute, pause))
	}
	s.alder.awaitDelivery(s.room, next, api.Delivered)
	must.OK(s.t, unless(pause.Limit && len(s.asked(next.Text)) == 0, pause))

	s.resume()
	s.answered(m, "Done at last.")
	s.wentOn(m, *last.Load())
	s.answered(next, "Mine waited.")
	s.keptHome()
}

func pauseAndResume(s scene) {
	var (
		paused atomic.Bool
		last   atomic.Pointer[model.Request]
	)
	m := s.alder.post(s.room, s.cue(func(r model.Request) model.Step {
		if last.Store(&r); paused.Load() {
			return model.Say("Went on.")
		}
		return model.Steps(chatRead(), model.Hang())(r)
	}), s.worker.ID)
	eventually(s.t, func() error { return unless(len(s.asked(m.Text)) == 2, "the call has no result yet") })
	s.birch.check(s.birch.Client.PauseSession(s.birch.ctx, s.worker.ID))
	must.OK(s.t, unless(!s.awaitPause().Limit, "paused by a limit"))
	paused.Store(true)
	s.resume()
	s.answered(m, "Went on.")
	s.wentOn(m, *last.Load())
}

// reset leaves a limit to be met in the new conversation's very first request.
func reset(s scene) {
	earlier := s.mention(model.Say("Noted."))
	s.ends(earlier, api.Done)
	fresh, err := s.birch.Client.ResetSession(s.birch.ctx, s.worker.ID, api.Reset{})
	must.OK(s.t, err)
	equal(s.t, "the id", []string{fresh.ID}, s.worker.ID)
	before := len(s.model.Requests())
	usageLimit(s)
	for _, r := range s.model.Requests()[before:] {
		must.OK(s.t, unless(!strings.Contains(r.Text(model.User), earlier.Text), "the old conversation is still there"))
	}
}

func sendNow(s scene) {
	earlier := s.mention(model.Say("Noted."))
	m, next := s.mention(model.Shell("touch too-late"), model.Hang()), s.mention(model.Say("Last."))
	s.birch.awaitApproval(api.AskPermission)
	s.alder.awaitDelivery(s.room, next, api.Delivered)
	stop := s.alder.send(s.room, api.Post{Text: s.cue(model.Steps(model.Say("Stopped."))), Mentions: []string{s.worker.ID}, Now: true})
	s.ends(m, api.Interrupted)
	s.answered(stop, "Stopped.")
	s.answered(next, "Last.")
	contains(s.t, "the history", s.last(s.t, next.Text).Text(model.User), earlier.Text, stop.Text)
	must.OK(s.t, unless(!s.worker.has("too-late"), "the command ran"))
}

func stoppedTask(s scene, stop func(api.Task)) {
	cue := s.cue(model.Steps(model.Stall("Half of a report")))
	task := s.alder.step(s.room, api.TaskRequest{Action: api.Offer, To: s.worker.ID, Text: cue})
	s.last(s.t, cue)
	stop(task)
	eventually(s.t, func() error {
		now, err := s.alder.Client.Task(s.alder.ctx, s.room, task.ID, api.Follow{})
		must.OK(s.t, err)
		return unless(now.State == api.TaskCancelled && !now.Stopping, now)
	})
	s.answered(s.mention(model.Say("Still here.")), "Still here.")
	s.keptHome("Half of a report")
}

func cancelledTask(s scene) {
	stoppedTask(s, func(task api.Task) { s.alder.step(s.room, api.TaskRequest{Action: api.Cancel, Task: task.ID}) })
}

func withdrawnTask(s scene) {
	stoppedTask(s, func(task api.Task) { s.alder.check(s.alder.Client.Withdraw(s.alder.ctx, s.room, task.ID)) })
}
