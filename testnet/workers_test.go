package testnet_test

import (
	"os/exec"
	"testing"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/testnet/browser"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
)

// becomesRepository gives the agent's workspace a first commit.
func (a agent) becomesRepository() {
	must.OK(a.host.t, exec.Command("sh", "-c",
		`git init -q "$0" && git -C "$0" -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first`, a.Workspace).Run())
}

func TestEveryEngineLeadsAWorker(t *testing.T) {
	for _, e := range shippedEngines() {
		t.Run(e.ID(), func(t *testing.T) {
			t.Parallel()
			s := newScene(t, e.ID(), "")
			s.worker.becomesRepository()
			m := s.mention(
				model.Call("session_new", map[string]any{"title": "hand", "room": "release"}),
				model.Call("session_stop", map[string]any{"session": "hand", "archive": true}),
				model.Say("Done."))
			q := s.birch.awaitApproval(api.AskPermission)
			equal(t, "what is asked", []string{q.Capability}, "start a worker")
			s.birch.check(s.birch.Client.Decide(s.birch.ctx, q.ID, true))
			s.ends(m, api.Done)
			hand := must.Get(s.birch.Client.Session(s.birch.ctx, "hand"))(t)
			equal(t, "the worker", []string{hand.StartedBy, hand.Engine, string(hand.State)}, s.worker.ID, e.ID(), "archived")
			must.OK(t, unless(s.model.Saw(hand.Branch), "the lead was not told the branch"))
		})
	}
}

func TestPageAllowsAWorkerAndShowsItsLead(t *testing.T) {
	t.Parallel()
	b, backend := browser.Start(t), newBackend(t, engine.DeepSeek)
	alder := cluster(t, backend.spec("alder", ""))[0]
	room := alder.newRoom("release")
	lead := alder.newModelAgent("lead").joins(alder, room)
	lead.becomesRepository()
	alder.post(room, backend.cue(model.Steps(
		model.Call("session_new", map[string]any{"title": "hand", "room": "release", "task": "<b>dig</b>"}), model.Say("Done."))), lead.ID)

	s := alder.openPage(b)
	s.Go(s.home + "approvals")
	s.See(openCard, "<b>dig</b>")
	s.Click(openCard+" [value=always]", "")
	s.See("[data-rule]", `preset "deepseek" in room "release"`)
	eventually(t, func() error { _, err := alder.Client.Session(alder.ctx, "hand"); return err })
	s.Go(s.home + "session?id=hand")
	s.Click("[data-lead]", "started by lead")
	s.See("[data-session="+lead.ID+"]", "lead")
}

func TestATeamsLimitIsOneItemOfTheInbox(t *testing.T) {
	t.Parallel()
	s := newScene(t, engine.DeepSeek, "")
	s.worker.becomesRepository()
	m := s.mention(model.Call("session_new", map[string]any{"title": "hand", "room": "release"}), model.Say("Done."))
	s.birch.decide(api.AskPermission, true)
	s.ends(m, api.Done)
	s.birch.check(s.birch.Client.ResumeWithLimit(s.birch.ctx, s.worker.ID, s.worker.session().Usage.Total()+1))
	s.mention(model.Say("More."))
	it := s.birch.awaitInbox(api.InboxPaused)[0]
	contains(t, "the summary", it.Summary, "worker is paused: its team has spent")
}
