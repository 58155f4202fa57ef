package workers_test

import (
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/must"
)

func TestAnAllowedWorkerStartsOnceThroughARestart(t *testing.T) {
	s := newStage(t, "")
	ask(s.ctx, s.wake(), api.NewWorker{Title: "w", Room: "team"})
	must.Get(s.person.Decide(s.ctx, s.approvals(1)[0].ID, true))(t)
	must.OK(t, s.alder.Restart(s.ctx))
	w := s.workers(1)[0]
	must.Get(s.person.Post(s.ctx, "team", api.Post{Text: "welcome", Mentions: []string{"w"}}))(t)
	s.turnOf(w.ID)
	s.wantWorktrees(1)
}

func TestARestartRunsNoTaskAgainAndTellsTheLead(t *testing.T) {
	s := newStage(t, "")
	lead := s.wake()
	w := s.start(lead, api.NewWorker{Title: "w", Room: "team", Task: "work"})
	lead.end()
	s.turnOf(w.ID)
	s.eventually("the lead to rest", func() bool { return must.Get(s.person.Session(s.ctx, s.lead.ID))(t).State != api.SessionRunning })
	must.OK(t, s.alder.Restart(s.ctx))
	s.contains(s.turnOf(s.lead.ID).Prompt, "has stalled", w.Task)
	must.Get(s.person.Send(s.ctx, api.Send{To: w.ID, Text: "something else"}))(t)
	s.contains(s.turnOf(w.ID).Prompt, "something else")
	s.wantWorktrees(1)
}
