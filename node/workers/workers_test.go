package workers_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/testnet"
	"dshnode/testnet/must"
)

// puppet is an engine whose turns the test plays.
type puppet struct {
	id      string
	stage   *stage
	session engine.Session
}

// turn lasts until end is called, or the node stops it.
type turn struct {
	engine.Turn
	*client.Client
	end func()
}

func (p puppet) ID() string   { return p.id }
func (p puppet) Close() error { return nil }

func (p puppet) Open(_ context.Context, s engine.Session) (engine.Agent, error) {
	p.session = s
	return p, nil
}

func (p puppet) Run(ctx context.Context, t engine.Turn) (engine.Result, error) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	p.stage.turns(p.session.ID) <- turn{t, client.New(p.session.Home, p.session.Getenv("DSHNODE_TOKEN")), end}
	<-ctx.Done()
	return engine.Result{}, nil
}

// stage is a lead on alder, in a repository and in the room "team". birch is paired with alder.
type stage struct {
	*testing.T
	ctx          context.Context
	alder, birch *testnet.Node
	person       *client.Client
	repo         string
	lead         api.Session
	room         api.Room
	queues       sync.Map
}

func newStage(t *testing.T, config string, grants ...api.Grant) *stage {
	t.Parallel()
	s := &stage{T: t, ctx: t.Context(), repo: filepath.Join(must.Get(filepath.EvalSymlinks(t.TempDir()))(t), "app")}
	s.git("", "init", "--quiet", s.repo)
	s.git(s.repo, "commit", "--quiet", "--allow-empty", "-m", "first")
	engines := []engine.Engine{puppet{id: engine.DeepSeek, stage: s}, puppet{id: "other", stage: s}}
	net := must.Get(testnet.Start(s.ctx, testnet.Options{Dir: t.TempDir()},
		testnet.Spec{Name: "alder", Config: config, Engines: engines}, testnet.Spec{Name: "birch"}))(t)
	t.Cleanup(func() { must.OK(t, net.Close()) })
	s.alder, s.birch, s.person = net.Nodes[0], net.Nodes[1], net.Nodes[0].Client
	must.OK(t, s.alder.Pair(s.ctx, s.birch, grants...))
	s.lead = must.Get(s.person.NewSession(s.ctx, api.NewSession{Title: "lead", Workspace: s.repo}))(t)
	s.room = s.newRoom("team")
	return s
}

func (s *stage) git(dir string, args ...string) string {
	s.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...)
	cmd.Dir = dir
	return strings.TrimSpace(string(must.Get(cmd.Output())(s)))
}

func (s *stage) newRoom(name string) api.Room {
	room := must.Get(s.person.CreateRoom(s.ctx, name))(s)
	must.Get(s.person.Invite(s.ctx, name, api.Invitation{Session: s.lead.ID}))(s)
	return room
}

func (s *stage) turns(session string) chan turn {
	queue, _ := s.queues.LoadOrStore(session, make(chan turn, 100))
	return queue.(chan turn)
}

func (s *stage) turnOf(session string) turn {
	s.Helper()
	select {
	case t := <-s.turns(session):
		s.Cleanup(t.Close)
		return t
	case <-time.After(time.Minute):
		s.Fatalf("%s has had no turn", session)
		return turn{}
	}
}

// wake has the person write to the lead directly, so that its turn is not confined.
func (s *stage) wake() turn {
	must.Get(s.person.Send(s.ctx, api.Send{To: s.lead.ID, Text: "go"}))(s)
	return s.turnOf(s.lead.ID)
}

func (s *stage) eventually(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}

// approvals waits until exactly n are open.
func (s *stage) approvals(n int) (open []api.Approval) {
	s.Helper()
	s.eventually(fmt.Sprint(n, " approvals"), func() bool { open = must.Get(s.person.Approvals(s.ctx))(s); return len(open) == n })
	return open
}

// workers waits until exactly n are not archived.
func (s *stage) workers(n int) (all []api.Session) {
	s.Helper()
	s.eventually(fmt.Sprint(n, " workers"), func() bool {
		all = slices.DeleteFunc(must.Get(s.person.Sessions(s.ctx, "", false))(s), func(w api.Session) bool { return w.StartedBy == "" })
		return len(all) == n
	})
	return all
}

func (s *stage) wantWorktrees(n int) {
	s.Helper()
	if list := s.git(s.repo, "worktree", "list"); strings.Count(list, "\n") != n {
		s.Fatalf("want %d worktrees besides the checkout:\n%s", n, list)
	}
}

// ask makes a call that may wait, and returns what waits for its end.
func ask(ctx context.Context, lead turn, n api.NewWorker) func() (api.Worker, error) {
	result := sync.OnceValues(func() (api.Worker, error) { return lead.NewWorker(ctx, n) })
	go func() { _, _ = result() }()
	return result
}

// start has the person allow a worker always.
func (s *stage) start(lead turn, n api.NewWorker) api.Worker {
	s.Helper()
	result := ask(s.ctx, lead, n)
	must.Get(s.person.AllowAlways(s.ctx, s.approvals(1)[0].ID))(s)
	return must.Get(result())(s)
}

// denied has the person deny a worker, and returns the approval.
func (s *stage) denied(lead turn, n api.NewWorker) api.Approval {
	s.Helper()
	result := ask(s.ctx, lead, n)
	q := s.approvals(1)[0]
	must.Get(s.person.Deny(s.ctx, q.ID, "not now"))(s)
	s.refused(api.Forbidden, "not now")(result())
	return q
}

func (s *stage) refused(code api.Code, words string) func(any, error) {
	return func(v any, err error) {
		s.Helper()
		if api.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
			s.Fatalf("got %v and the error %q (%v); want %q with %q", v, api.CodeOf(err), err, code, words)
		}
	}
}

func (s *stage) contains(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Fatalf("%q is not in: %s", part, text)
		}
	}
}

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
	if again := must.Get(lead.NewWorker(s.ctx, n))(t); again.ID != w.ID || again.Task != w.Task {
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

	// The room becomes shared, first while the person is being asked.
	result := ask(s.ctx, lead, api.NewWorker{Title: "x", Room: "team", Preset: "other"})
	q = s.approvals(1)[0]
	must.Get(s.person.Invite(s.ctx, "team", api.Invitation{Peer: "birch"}))(t)
	s.refused(api.Conflict, "has become shared")(s.person.Decide(s.ctx, q.ID, true))
	must.Get(s.person.Decide(s.ctx, q.ID, false))(t)
	s.refused(api.Forbidden, "denied")(result())
	if q = s.denied(lead, api.NewWorker{Title: "x", Room: "team"}); q.Rule != "" || !strings.Contains(q.Detail, "is shared") {
		t.Fatalf("for a shared room it asks %+v", q)
	}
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
