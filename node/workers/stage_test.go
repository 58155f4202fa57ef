package workers_test

import (
	"context"
	"fmt"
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
