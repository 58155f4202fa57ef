package workers_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/must"
)

// keeps reports whether any file of alder's home has the text.
func (s *stage) keeps(text string) (found bool) {
	_ = filepath.WalkDir(s.alder.Home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && entry.Name() != "reserve" {
			data, _ := os.ReadFile(path) // the node may be replacing it
			found = found || bytes.Contains(data, []byte(text))
		}
		return nil
	})
	return found
}

// wantErasedByDeleting deletes the lead, whose words these are.
func (s *stage) wantErasedByDeleting(text string) {
	s.Helper()
	if !s.keeps(text) {
		s.Fatal("the text was never stored")
	}
	must.Get(s.person.DeleteSession(s.ctx, s.lead.ID))(s)
	s.eventually("the text to be erased", func() bool { return !s.keeps(text) })
}

const private = "Zq7vK2mXw9RtL4pYb8Nc"

func TestADeletedLeadsTaskIsErasedAndItsWorkerStillJoins(t *testing.T) {
	s := newStage(t, "", api.GrantWake)
	must.Get(s.birch.Client.CreateRoom(s.ctx, "far"))(t)
	must.Get(s.birch.Client.Invite(s.ctx, "far", api.Invitation{Peer: "alder", Session: "lead"}))(t)
	lead := s.wake()
	s.start(lead, api.NewWorker{Title: "near", Room: "far"})
	must.OK(t, s.birch.Stop())
	s.eventually("birch to be away", func() bool { return must.Get(s.person.Peers(s.ctx))(t)[0].State != api.Online })
	w := must.Get(lead.NewWorker(s.ctx, api.NewWorker{Title: "w", Room: "far", Task: private}))(t)
	s.wantErasedByDeleting(private)
	if rules := must.Get(s.person.Rules(s.ctx))(t); len(rules) > 0 {
		t.Fatalf("the rules are %+v", rules)
	}

	must.OK(t, s.birch.Start(s.ctx))
	s.alder.Heal(s.birch)
	s.eventually("the worker to join", func() bool {
		_, err := s.birch.Client.Post(s.ctx, "far", api.Post{Text: "welcome", Mentions: []string{"w"}})
		return err == nil
	})
	s.contains(s.turnOf(w.ID).Prompt, "welcome")
}

func TestDeletingErasesHeldWritesAndRejectsHeldSends(t *testing.T) {
	s := newStage(t, "")
	must.Get(s.person.Invite(s.ctx, "team", api.Invitation{Peer: "birch"}))(t)
	must.Get(s.birch.Client.Post(s.ctx, "team", api.Post{Text: "go", Mentions: []string{"lead"}}))(t)
	s.refused(api.HeldBack, "start a worker")(s.turnOf(s.lead.ID).NewWorker(s.ctx, api.NewWorker{Title: "w", Room: "team", Task: private}))
	must.Get(s.birch.Client.Send(s.ctx, api.Send{Peer: "alder", To: s.lead.ID, Text: "psst"}))(t)
	s.approvals(2)
	s.wantErasedByDeleting(private)
	s.approvals(0)
	held := must.Get(s.person.Deliveries(s.ctx, 1))(t)[0]
	s.contains(fmt.Sprint(held.State, " ", held.Detail), "rejected the session was deleted")
}

func TestALeadHearsThatItsWorkerWasDeleted(t *testing.T) {
	s := newStage(t, "")
	lead := s.wake()
	w := s.start(lead, api.NewWorker{Title: "w", Room: "team"})
	must.Get(s.person.Send(s.ctx, api.Send{To: w.ID, Text: "be busy"}))(t)
	s.turnOf(w.ID)
	must.Get(lead.Step(s.ctx, "team", api.TaskRequest{To: w.Alias, Text: "work"}))(t)
	lead.end()
	must.Get(s.person.DeleteSession(s.ctx, w.ID))(t)
	s.contains(s.turnOf(s.lead.ID).Prompt, "the session was deleted")
}

func TestOneApprovalStartsNoDeletedWorkerAgain(t *testing.T) {
	s := newStage(t, "bridge: {maxTurns: 1}")
	other := must.Get(s.person.NewSession(s.ctx, api.NewSession{Title: "other", Workspace: t.TempDir()}))(t)
	result := ask(s.ctx, s.wake(), api.NewWorker{Title: "w", Room: "team"})
	q := s.approvals(1)[0]
	must.Get(s.person.Send(s.ctx, api.Send{To: other.ID, Text: "take the lead's place"}))(t)
	between := s.turnOf(other.ID)
	must.Get(s.person.Decide(s.ctx, q.ID, true))(t)
	must.Get(s.person.DeleteSession(s.ctx, s.workers(1)[0].ID))(t)
	between.end()
	s.refused(api.Conflict, "deleted")(result())
	s.wantWorktrees(0)
}

func TestAPersonRestartsTheBudgetsOfADeletedLeadsWorker(t *testing.T) {
	s := newStage(t, "room: {wakeBudget: 1}")
	must.Get(s.person.NewSession(s.ctx, api.NewSession{Title: "outsider", Workspace: t.TempDir()}))(t)
	w := s.start(s.wake(), api.NewWorker{Title: "w", Room: "team"})
	must.Get(s.person.DeleteSession(s.ctx, s.lead.ID))(t)
	for range 2 {
		must.Get(s.person.Send(s.ctx, api.Send{To: w.ID, Text: "go"}))(t)
		worker := s.turnOf(w.ID)
		if sent := must.Get(worker.Send(s.ctx, api.Send{To: "outsider", Text: "hi"}))(t); sent.State == api.Held {
			t.Fatalf("after the person's message it is %+v", sent)
		}
		worker.end()
	}
}
