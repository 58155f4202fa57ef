package bridge_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "dshnode/bridge/bridgetest"
	"dshnode/bridge/catalog"
	"dshnode/bridge/prompt"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func (s *steered) setLimit(id string, n int64) {
	must.Get(s.ResumeWithLimit(id, n))(s.T)
	synctest.Wait()
}

func (s *steered) newWorker(title string) string {
	id := must.Get(s.Create(s.T.Context(), api.NewSession{Title: title, Workspace: s.Config.Home}))(s.T).ID
	s.Update(func(tx *store.Tx) {
		record, _ := catalog.Load(tx, id)
		record.Lead = s.id
		catalog.Save(tx, record)
	})
	return id
}

func TestATurnStopsAtItsNextToolOnceTheTokensAreSpent(t *testing.T) {
	steering(t, func(t *testing.T, s *steered) {
		s.setLimit(s.id, 250)
		s.Engine.OnRun = func(ctx context.Context, turn engine.Turn) {
			for step := 0; step < 10 && ctx.Err() == nil && turn.Prompt != prompt.GoOn; step++ {
				turn.Spent(api.Tokens{Input: 90, Output: 10})
				turn.Record(api.EntryTool, "shell", "{}")
			}
		}
		seq := s.Mention(s.id, "work")
		Equal(t, s.session().Spent, 301)
		Contains(t, s.LastReceipt(seq).Detail, "--max-tokens")
		if len(s.told) != 1 || !s.told[0].Paused.Tokens {
			t.Fatalf("the person was told %+v", s.told)
		}
		s.setLimit(s.id, 1000)
		Equal(t, s.model.lastPrompt(), prompt.GoOn)
		s.WantStates(seq, "delivered running delivered delivered running done")
	})
}

func TestOnlyAHigherLimitEndsThePause(t *testing.T) {
	steering(t, func(t *testing.T, s *steered) {
		s.setLimit(s.id, 1)
		first, second := s.Mention(s.id, "one"), s.Mention(s.id, "two")
		s.WantStates(first, "delivered running done") // an answer that is paid for is not thrown away

		_, err := s.Resume(s.id)
		Equal(t, api.CodeOf(err), api.Conflict)
		Equal(t, must.Get(s.ResumeAll())(t)[0].State, api.SessionPaused)
		must.Get(s.Reset(t.Context(), s.id, api.Reset{Model: "another"}))(t)
		for _, tooLow := range []int64{1, -1} {
			_, err = s.ResumeWithLimit(s.id, tooLow)
			Equal(t, api.CodeOf(err), api.Invalid)
		}
		s.Restart()
		Pass(24 * time.Hour)
		Equal(t, s.Engine.Ran(), "one")

		s.setLimit(s.id, 0)
		Equal(t, s.LastReceipt(second).State, api.Done)
		_, err = s.Create(t.Context(), api.NewSession{Title: "bad", Workspace: s.Config.Home, MaxTokens: -1})
		Equal(t, api.CodeOf(err), api.Invalid)
	})
}

func TestALeadAndItsWorkersShareOneLimit(t *testing.T) {
	steering(t, func(t *testing.T, s *steered) {
		s.setLimit(s.id, 3)
		gone, busy, last := s.newWorker("gone"), s.newWorker("busy"), s.newWorker("last")
		s.Mention(gone, "one")
		must.Get(s.SetArchived(gone, true))(t)
		held := s.Mention(busy, "hold")
		Pass(time.Second)
		s.Mention(last, "two")
		late := s.newWorker("late")
		for _, id := range []string{s.id, busy, last, late} {
			if got := must.Get(s.Find(id))(t); got.State != api.SessionPaused || got.Finishing || got.Spent != 3 || got.MaxTokens != 3 {
				t.Errorf("one of the team is %+v", got)
			}
		}
		Equal(t, len(s.told), 1)

		must.Get(s.Pause(t.Context(), late))(t)
		s.setLimit(last, 100)
		Equal(t, s.session().MaxTokens, 100)
		Equal(t, s.LastReceipt(held).State, api.Running)
		Equal(t, s.StateOf(late), api.SessionPaused)

		script := s.NewSession("script")
		Equal(t, must.Get(s.ResumeWithLimit(script, 5))(t).Uncounted, true)
		Equal(t, s.session().Uncounted, false)
	})
}

func TestDeletingASessionFreesNoTokens(t *testing.T) {
	steering(t, func(t *testing.T, s *steered) {
		s.setLimit(s.id, 2)
		gone, worker := s.newWorker("gone"), s.newWorker("stays")
		s.Mention(gone, "one")
		must.Get(s.Deleter.Delete(t.Context(), gone))(t)
		s.Mention(worker, "two")
		waiting := s.Mention(worker, "three")
		must.Get(s.Deleter.Delete(t.Context(), s.id))(t)
		synctest.Wait()
		Equal(t, s.StateOf(worker), api.SessionPaused)
		s.setLimit(worker, 10)
		Equal(t, s.LastReceipt(waiting).State, api.Done)
	})
}
