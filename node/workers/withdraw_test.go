package workers_test

import (
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/must"
)

func TestWithdrawingTheLeadsTaskWithdrawsItsRequest(t *testing.T) {
	s := newStage(t, "")
	task := must.Get(s.person.Step(s.ctx, "team", api.TaskRequest{To: "lead", Text: "build it"}))(t)
	result := ask(s.ctx, s.turnOf(s.lead.ID), api.NewWorker{Title: "w", Room: "team", Task: "work"})
	s.approvals(1)
	must.Get(s.person.Withdraw(s.ctx, "team", task.ID))(t)
	s.refused(api.Forbidden, "withdrawn")(result())
	s.wantWorktrees(0)
}

func TestARequestOutlastsTheWithdrawalOfAPlainMessage(t *testing.T) {
	s := newStage(t, "")
	question := must.Get(s.person.Post(s.ctx, "team", api.Post{Text: "build it", Mentions: []string{"lead"}}))(t)
	lead := s.turnOf(s.lead.ID)
	result := ask(s.ctx, lead, api.NewWorker{Title: "w", Room: "team", Task: "work"})
	q := s.approvals(1)[0]
	must.Get(s.person.Withdraw(s.ctx, "team", question.ID))(t)
	must.Get(s.person.Decide(s.ctx, q.ID, true))(t)
	w := must.Get(result())(t)
	lead.end()
	s.wantOneTask(w)
}

func TestWithdrawingAWorkersTaskStopsItAndErasesTheText(t *testing.T) {
	s := newStage(t, "")
	lead, n := s.wake(), api.NewWorker{Title: "w", Room: "team", Task: private}
	w := s.start(lead, n)
	s.turnOf(w.ID)
	must.Get(s.person.Withdraw(s.ctx, "team", w.Task))(t)
	s.eventually("the turn to stop", func() bool { return s.awaitTask(w, api.TaskCancelled).Delivery.State == api.Interrupted })
	if again := must.Get(lead.NewWorker(s.ctx, n))(t); !again.Repeat {
		t.Fatalf("a repeat gives %+v", again)
	}
	s.eventually("the text to be erased", func() bool { return !s.keeps(private) })
}
