package workers_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/testnet/must"
)

func TestALeadStartsAWorkerAndHearsHowItsTaskEnds(t *testing.T) {
	s := newStage(t, "bridge: {maxTurns: 2}")
	question := must.Get(s.person.Post(s.ctx, "team", api.Post{Text: "build it", Mentions: []string{"lead"}}))(t)
	lead, n := s.turnOf(s.lead.ID), api.NewWorker{Title: "parser", Preset: "other", Room: "team", Task: "write\nthe parser"}
	result := ask(s.ctx, lead, n)
	q := s.approvals(1)[0]
	s.contains(fmt.Sprint(q.Kind, " ", q.Detail), "permission ", `"parser"`, `preset "other" on the engine "other"`, `room "team"`, "\n"+n.Task)
	s.contains(must.Get(s.person.Outcome(s.ctx, "team", question.ID, api.Follow{}))(t).Message.Deliveries[0].Detail, "start a worker", q.ID)
	s.wantWorktrees(0)
	must.Get(s.person.Decide(s.ctx, q.ID, true))(t)
	w := must.Get(result())(t)
	if w.StartedBy != s.lead.ID || w.Engine != "other" || w.Alias != "parser" || s.git(w.Workspace, "branch", "--show-current") != w.Branch {
		t.Fatalf("the worker is %+v", w)
	}
	if again := must.Get(lead.NewWorker(s.ctx, n))(t); again.ID != w.ID || again.Task != w.Task || !again.Repeat || w.Repeat {
		t.Fatalf("a repeat gives %+v", again)
	}
	s.refused(api.Conflict, "already has a worker")(lead.NewWorker(s.ctx, api.NewWorker{Title: "Parser", Room: "team"}))
	s.wantWorktrees(1)
	lead.end()

	worker := s.turnOf(w.ID)
	s.contains(worker.Prompt, w.Task, n.Task, "your lead")
	s.refused(api.Forbidden, "a worker may not")(worker.NewWorker(s.ctx, api.NewWorker{Title: "more", Room: "team"}))
	s.refused(api.Forbidden, "only an agent")(s.person.NewWorker(s.ctx, n))
	must.Get(s.person.CancelSession(s.ctx, w.ID))(t)

	lead = s.turnOf(s.lead.ID)
	s.contains(lead.Prompt, "has stalled", "offer what is left again", w.Branch)
	must.Get(lead.Step(s.ctx, "team", api.TaskRequest{Action: api.Cancel, Task: w.Task}))(t)
	task := must.Get(lead.Step(s.ctx, "team", api.TaskRequest{To: w.Alias, Text: n.Task}))(t)
	lead.end()
	must.Get(s.turnOf(w.ID).Step(s.ctx, "team", api.TaskRequest{Action: api.Finish, Task: task.ID, Text: "parsed"}))(t)
	s.contains(s.turnOf(s.lead.ID).Prompt, "parsed", w.Branch, "Go on with the message "+`"`+question.ID)
}

func TestARuleCoversOnePresetInOneRoom(t *testing.T) {
	s := newStage(t, "")
	s.newRoom("second")
	lead := s.wake()
	go lead.Ask(s.ctx, engine.Permission{Action: engine.Other, Subject: "tool"})
	must.Get(s.person.AllowByRule(s.ctx, s.approvals(1)[0].ID, "*"))(t)

	var results []func() (api.Worker, error)
	for i := range api.MaxWorkers + 2 {
		results = append(results, ask(s.ctx, lead, api.NewWorker{Title: fmt.Sprint("w", i), Room: "team"}))
	}
	q := s.approvals(1)[0]
	s.refused(api.Invalid, "the one that is offered")(s.person.AllowByRule(s.ctx, q.ID, "*"))
	must.Get(s.person.AllowByRule(s.ctx, q.ID, q.Rule))(t)
	over := 0
	for _, result := range results {
		if _, err := result(); api.CodeOf(err) == api.Limit {
			over++
		}
	}
	if over != 2 {
		t.Fatalf("%d calls met the limit", over)
	}
	s.wantWorktrees(api.MaxWorkers)
	rules := must.Get(s.person.Rules(s.ctx))(t)
	if len(rules) != 2 || rules[1].Session != s.lead.ID {
		t.Fatalf("the rules are %+v", rules)
	}
	s.contains(rules[1].Capability+" "+rules[1].Pattern, `start a worker preset "deepseek" in room "team" (`+s.room.ID)

	old := must.Get(lead.ArchiveSession(s.ctx, s.workers(api.MaxWorkers)[0].Title, true))(t)
	must.Get(lead.NewWorker(s.ctx, api.NewWorker{Title: "heir", Room: "team"}))(t)
	s.refused(api.Limit, "8 workers at once")(s.person.ArchiveSession(s.ctx, old.ID, false))
	must.Get(lead.ArchiveSession(s.ctx, "heir", true))(t)
	s.denied(lead, api.NewWorker{Title: "x", Room: "team", Preset: "other"})
	s.denied(lead, api.NewWorker{Title: "x", Room: "second"})

	// The rule stays with its room, and not with the name.
	must.Get(s.person.RenameRoom(s.ctx, "team", "crew"))(t)
	must.Get(s.person.RenameRoom(s.ctx, "second", "team"))(t)
	s.denied(lead, api.NewWorker{Title: "x", Room: "team"})
	must.Get(lead.DismissSession(s.ctx, must.Get(lead.NewWorker(s.ctx, api.NewWorker{Title: "x", Room: "crew"}))(t).ID))(t)
	s.contains(must.Get(s.person.Rules(s.ctx))(t)[1].Pattern, `room "crew"`)

	// The room becomes shared, first while the person is being asked.
	result := ask(s.ctx, lead, api.NewWorker{Title: "x", Room: "crew", Preset: "other"})
	q = s.approvals(1)[0]
	must.Get(s.person.Invite(s.ctx, "crew", api.Invitation{Peer: "birch"}))(t)
	s.refused(api.Conflict, "has become shared")(s.person.Decide(s.ctx, q.ID, true))
	must.Get(s.person.Decide(s.ctx, q.ID, false))(t)
	s.refused(api.Forbidden, "denied")(result())
	if q = s.denied(lead, api.NewWorker{Title: "x", Room: "crew"}); q.Rule != "" || !strings.Contains(q.Detail, "is shared") {
		t.Fatalf("for a shared room it asks %+v", q)
	}
}

func TestAWorkerInheritsNoRule(t *testing.T) {
	s := newStage(t, "")
	lead, tool := s.wake(), engine.Permission{Action: engine.Other, Subject: "tool"}
	go lead.Ask(s.ctx, tool)
	must.Get(s.person.AllowByRule(s.ctx, s.approvals(1)[0].ID, "*"))(t)
	w := s.start(lead, api.NewWorker{Title: "w", Room: "team", Task: "work"})
	go s.turnOf(w.ID).Ask(s.ctx, tool)
	s.contains(s.approvals(1)[0].Session, w.ID)
}

func TestArchivedWorkersCountUntilThePersonDeletesThem(t *testing.T) {
	s := newStage(t, "")
	lead, n := s.wake(), api.NewWorker{Title: "again", Room: "team"}
	w := s.start(lead, n)
	for range api.MaxKeptWorkers - 1 {
		must.Get(lead.ArchiveSession(s.ctx, w.ID, true))(t)
		w = must.Get(lead.NewWorker(s.ctx, n))(t)
	}
	must.Get(lead.ArchiveSession(s.ctx, w.ID, true))(t)
	s.refused(api.Limit, "32 workers in all")(lead.NewWorker(s.ctx, n))
	s.wantWorktrees(api.MaxKeptWorkers)
	must.Get(s.person.DeleteSession(s.ctx, w.ID))(t)
	must.Get(lead.NewWorker(s.ctx, n))(t)
	s.wantWorktrees(api.MaxKeptWorkers)
}

func TestARequestOutlastsItsCallButNotACancelOrARestart(t *testing.T) {
	s := newStage(t, "")
	lead := s.wake()
	for i, title := range []string{"one", "two"} {
		ctx, giveUp := context.WithCancel(s.ctx)
		result := ask(ctx, lead, api.NewWorker{Title: title, Room: "team", Task: "work"})
		s.approvals(i + 1)
		giveUp()
		s.refused(api.Unanswered, "")(result())
	}
	lead.end()
	lead = s.wake()
	must.Get(s.person.AllowAlways(s.ctx, s.approvals(2)[0].ID))(t)
	for _, w := range s.workers(2) {
		s.turnOf(w.ID)
	}

	n := api.NewWorker{Title: "three", Room: "team", Preset: "other"}
	result := ask(s.ctx, lead, n)
	s.approvals(1)
	must.Get(s.person.CancelSession(s.ctx, s.lead.ID))(t)
	s.refused(api.Forbidden, "withdrawn")(result())
	ask(s.ctx, s.wake(), n)
	s.approvals(1)
	must.OK(t, s.alder.Restart(s.ctx))
	s.approvals(0)
	s.wantWorktrees(2)
}

func TestALeadStopsOnlyItsOwnWorkers(t *testing.T) {
	s := newStage(t, "")
	namesake := must.Get(s.person.NewSession(s.ctx, api.NewSession{Title: "w", Workspace: t.TempDir()}))(t)
	lead := s.wake()
	w := s.start(lead, api.NewWorker{Title: "w", Room: "team", Task: "work"})
	worker := s.turnOf(w.ID)
	for _, other := range []string{namesake.ID, "lead", "nobody"} {
		s.refused(api.Forbidden, "only the workers")(lead.CancelSession(s.ctx, other))
		s.refused(api.Forbidden, "only the workers")(lead.DismissSession(s.ctx, other))
	}
	s.refused(api.Forbidden, "only the workers")(worker.CancelSession(s.ctx, "lead"))
	must.Get(lead.CancelSession(s.ctx, "w"))(t)
	s.contains(must.Get(s.person.Task(s.ctx, "team", w.Task, api.Follow{}))(t).Delivery.Detail, "its lead cancelled")
	must.Get(lead.Send(s.ctx, api.Send{To: w.ID, Text: "go on"}))(t)
	s.turnOf(w.ID)
	if got := must.Get(lead.DismissSession(s.ctx, "w"))(t); got.State != api.SessionArchived || got.Finishing {
		t.Fatalf("the worker is %+v", got)
	}
	if got := must.Get(s.person.Session(s.ctx, s.lead.ID))(t); got.Inbox != 0 {
		t.Fatalf("the lead is told of its own doing: %+v", got)
	}
}

func TestAConfinedLeadIsHeldAndPassesItsConfinementOn(t *testing.T) {
	s := newStage(t, "")
	lead := s.wake()
	first := s.start(lead, api.NewWorker{Title: "first", Room: "team"})
	lead.end()
	shared := s.newRoom("shared")
	must.Get(s.person.Invite(s.ctx, "shared", api.Invitation{Peer: "birch"}))(t)
	must.Get(s.birch.Client.Post(s.ctx, "shared", api.Post{Text: "go", Mentions: []string{"lead"}}))(t)
	lead = s.turnOf(s.lead.ID)

	s.refused(api.HeldBack, "stop a worker")(lead.DismissSession(s.ctx, "first"))
	for range 2 {
		s.refused(api.HeldBack, "start a worker")(lead.NewWorker(s.ctx, api.NewWorker{Title: "w", Room: "team", Task: "a stranger's wish"}))
	}
	must.OK(t, s.alder.Restart(s.ctx))
	for _, q := range s.approvals(2) {
		must.Get(s.person.Decide(s.ctx, q.ID, true))(t)
	}
	w := s.workers(1)[0]
	if w.ID == first.ID {
		t.Fatal("the first worker is not archived")
	}
	s.refused(api.Forbidden, shared.ID)(s.turnOf(w.ID).Sessions(s.ctx, "", false))
	must.Get(s.person.CancelSession(s.ctx, w.ID))(t)
	must.Get(s.person.RetrySession(s.ctx, w.ID))(t)
	retry := s.turnOf(w.ID)
	s.refused(api.Forbidden, shared.ID)(retry.Sessions(s.ctx, "", false))
	retry.end()
	must.Get(s.person.Send(s.ctx, api.Send{To: w.ID, Text: "now for me"}))(t)
	must.Get(s.turnOf(w.ID).Sessions(s.ctx, "", false))(t)
}

func TestAWorkerWaitsForTheRoomsOwner(t *testing.T) {
	s := newStage(t, "", api.GrantWake)
	must.Get(s.birch.Client.CreateRoom(s.ctx, "far"))(t)
	must.Get(s.birch.Client.Invite(s.ctx, "far", api.Invitation{Peer: "alder", Session: "lead"}))(t)
	lead := s.wake()
	near := s.start(lead, api.NewWorker{Title: "near", Room: "far", Task: "now"})
	s.contains(s.turnOf(near.ID).Prompt, near.Task)

	must.OK(t, s.birch.Stop())
	s.eventually("birch to be away", func() bool { return must.Get(s.person.Peers(s.ctx))(t)[0].State != api.Online })
	w := must.Get(lead.NewWorker(s.ctx, api.NewWorker{Title: "w", Room: "far", Task: "later"}))(t)
	if near.Queued || !w.Queued {
		t.Fatalf("queued: %v with the owner, and %v without", near.Queued, w.Queued)
	}
	lines := must.Get(s.person.Overview(s.ctx))(t)
	late := lines[slices.IndexFunc(lines, func(l api.LiveSession) bool { return l.ID == w.ID })]
	s.contains(string(late.State)+" in "+late.Room+" for "+late.WaitingFor, "waiting in far for the room's owner: birch")
	must.OK(t, s.alder.Restart(s.ctx))
	must.OK(t, s.birch.Start(s.ctx))
	s.alder.Heal(s.birch)
	s.contains(s.turnOf(w.ID).Prompt, w.Task, "later")
}

func TestWorkersSpendTheirLeadsBudgets(t *testing.T) {
	s := newStage(t, "room: {wakeBudget: 2}")
	must.Get(s.person.NewSession(s.ctx, api.NewSession{Title: "outsider", Workspace: t.TempDir()}))(t)
	lead := s.wake()
	w := s.start(lead, api.NewWorker{Title: "w", Room: "team", Task: "work"})
	worker := s.turnOf(w.ID)
	second := must.Get(lead.NewWorker(s.ctx, api.NewWorker{Title: "second", Room: "team", Task: "work"}))(t)
	third := must.Get(lead.NewWorker(s.ctx, api.NewWorker{Title: "third", Room: "team", Task: "work"}))(t)
	states := []api.DeliveryState{must.Get(s.person.Task(s.ctx, "team", third.Task, api.Follow{}))(t).Delivery.State}
	for _, send := range []struct {
		from turn
		to   string
	}{{lead, "outsider"}, {worker, "outsider"}, {s.turnOf(second.ID), "outsider"}, {lead, w.ID}, {worker, second.ID}, {lead, third.ID}} {
		states = append(states, must.Get(send.from.Send(s.ctx, api.Send{To: send.to, Text: "hi"}))(t).State)
	}
	if got := fmt.Sprint(states); got != "[held delivered delivered held delivered delivered held]" {
		t.Fatal(got)
	}
}

func TestAWorkerGetsOnlyItsLeadsOwnRepository(t *testing.T) {
	s := newStage(t, "")
	n, elsewhere := api.NewWorker{Title: "w", Room: "second"}, t.TempDir()
	s.git(elsewhere, "init", "--quiet")
	s.git(elsewhere, "commit", "--quiet", "--allow-empty", "-m", "secret")
	mislead := func() {
		must.OK(t, os.WriteFile(filepath.Join(s.lead.Workspace, ".git"), []byte("gitdir: "+elsewhere+"/.git\n"), 0o600))
	}
	s.lead = must.Get(s.person.NewSession(s.ctx, api.NewSession{Title: "plain", Workspace: t.TempDir()}))(t)
	s.newRoom("second")
	lead := s.wake()
	s.refused(api.Invalid, "no Git repository")(lead.NewWorker(s.ctx, n))
	mislead()
	s.refused(api.Forbidden, "not its own")(lead.NewWorker(s.ctx, n))

	s.lead = must.Get(s.person.NewSession(s.ctx, api.NewSession{Title: "apart", Workspace: s.repo, Worktree: true}))(t)
	lead = s.wake()
	s.refused(api.Forbidden, "must join first")(lead.NewWorker(s.ctx, n))
	must.Get(s.person.Invite(s.ctx, "second", api.Invitation{Session: s.lead.ID}))(t)
	s.git(s.lead.Workspace, "commit", "--quiet", "--allow-empty", "-m", "the lead's")
	mislead()
	s.contains(s.git(s.start(lead, n).Workspace, "log", "--format=%s"), "the lead's\nfirst")
}

func TestNoWorkerStartsOnceTheTokensAreSpent(t *testing.T) {
	s := newStage(t, "")
	must.Get(s.person.ResumeWithLimit(s.ctx, s.lead.ID, 100))(t)
	lead, n := s.wake(), api.NewWorker{Title: "second", Room: "team"}
	s.start(lead, api.NewWorker{Title: "first", Room: "team"})
	lead.Spent(api.Tokens{Input: 100})
	lead.end()
	s.eventually("the pause", func() bool { return must.Get(s.person.Session(s.ctx, s.lead.ID))(t).Paused != nil })
	s.refused(api.Limit, "100 tokens")(lead.NewWorker(s.ctx, n))
	must.Get(s.person.ResumeWithLimit(s.ctx, s.lead.ID, 200))(t)
	must.Get(lead.NewWorker(s.ctx, n))(t)
}

func TestATerminalLeadsToo(t *testing.T) {
	s := newStage(t, "")
	attached := must.Get(s.person.Attach(s.ctx, api.AttachRequest{Program: api.AnyMCP, Conversation: "one", Workspace: s.repo}))(t)
	s.lead = attached.Session
	s.newRoom("second")
	w := s.start(turn{Client: s.person.As(attached.Token)}, api.NewWorker{Title: "w", Room: "second", Task: "work"})
	must.Get(s.turnOf(w.ID).Step(s.ctx, "second", api.TaskRequest{Action: api.Finish, Task: w.Task}))(t)
	s.contains(must.Get(s.person.Claim(s.ctx, s.lead.ID, api.Claim{}))(t).Letters[0].Prompt, w.Task, w.Branch)
}
