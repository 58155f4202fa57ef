package bridge_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	. "dshnode/bridge/bridgetest"
	"dshnode/bridge/inbox"
	"dshnode/bridge/prompt"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func TestAPausedTurnGoesOnWithOneLine(t *testing.T) {
	steering(t, func(t *testing.T, s *steered) {
		s.Room.Shared.Store(true)
		first, second := s.Mention(s.id, "hold"), s.Mention(s.id, "next")
		s.Update(func(tx *store.Tx) { inbox.Running(tx, s.id).MarkWithheld(tx) })
		if got := s.pause(); got.State != api.SessionPaused || got.Finishing || got.Inbox != 2 || got.Retryable != 0 {
			t.Fatalf("the session is %+v", got)
		}
		s.Restart()
		s.Room.Shared.Store(false)
		third := s.Mention(s.id, "last")
		for _, seq := range []uint64{first, second, third} {
			Contains(t, s.LastReceipt(seq).Detail, "session resume")
		}
		Equal(t, s.Engine.Ran(), "hold")

		s.resume()
		Equal(t, s.model.lastPrompt(), prompt.GoOn)
		Equal(t, must.Get(s.Confinement(s.id))(t).Room, "room")
		s.Update(func(tx *store.Tx) { Equal(t, inbox.Running(tx, s.id).Withheld, true) })
		Contains(t, s.LastReceipt(third).Detail, "queued behind")
		s.Proceed()
		s.WantStates(first, "delivered running delivered delivered running done")
		Equal(t, s.Engine.Ran(), "hold hold next last")
		Equal(t, s.session().Usage.Input, 4)
	})
}

func TestAPausedTurnGetsItsPromptAgainOnlyIfItWasNotHeard(t *testing.T) {
	for name, act := range map[string]func(engine.Turn){
		"nothing": func(engine.Turn) {}, "a tool": func(turn engine.Turn) { turn.Record(api.EntryTool, "write", "{}") },
	} {
		t.Run(name, func(t *testing.T) {
			steering(t, func(t *testing.T, s *steered) {
				s.model.deaf, s.Engine.OnRun = true, func(_ context.Context, turn engine.Turn) { act(turn) }
				s.Mention(s.id, "hold")
				s.pause()
				s.resume()
				Equal(t, strings.Contains(s.model.lastPrompt(), "\nhold\n"), name == "nothing")
			})
		})
	}
}

func TestAPausedTurnThatIsCalledOffIsInterrupted(t *testing.T) {
	for name, c := range map[string]struct {
		callOff   func(*steered, uint64)
		retryable int
	}{
		"withdrawal": {func(s *steered, seq uint64) { s.CallOff(seq, s.id) }, 0},
		"task": {func(s *steered, seq uint64) {
			s.Update(func(tx *store.Tx) { s.Interrupt(tx, "room", seq, s.id, "cancelled") })
		}, 0},
		"cancel":  {func(s *steered, _ uint64) { must.Get(s.CancelDelivery(s.T.Context(), s.id, ""))(s.T) }, 1},
		"archive": {func(s *steered, _ uint64) { must.Get(s.SetArchived(s.id, true))(s.T) }, 1},
		"restore": {func(s *steered, _ uint64) { must.OK(s.T, s.Restored()) }, 1},
		"reset":   {func(s *steered, _ uint64) { must.Get(s.Reset(s.T.Context(), s.id, api.Reset{}))(s.T) }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			steering(t, func(t *testing.T, s *steered) {
				seq := s.Mention(s.id, "hold")
				s.pause()
				c.callOff(s, seq)
				s.resume()
				s.WantStates(seq, "delivered running delivered interrupted")
				Equal(t, s.session().Retryable, c.retryable)
				Equal(t, s.Engine.Ran(), "hold")
			})
		})
	}
}

func TestPausingACommandAndAnAttachedSession(t *testing.T) {
	steering(t, func(t *testing.T, s *steered) {
		script, terminal := s.NewSession("script"), s.Attach(Waker("1")).ID
		seq := s.Mention(script, "hold")
		all := must.Get(s.PauseAll(t.Context()))(t)
		Equal(t, len(all), 3)
		Contains(t, must.Get(s.Find(terminal))(t).Paused.Reason, "only its program can stop")
		mail := s.Mention(terminal, "wait")
		s.WantStates(seq, "delivered running interrupted")
		Contains(t, s.LastReceipt(mail).Detail, "paused")
		Equal(t, len(must.Get(s.Attached.Claim(terminal, api.Claim{}))(t).Letters), 0)

		Equal(t, len(must.Get(s.ResumeAll())(t)), 3)
		Equal(t, len(must.Get(s.Attached.Claim(terminal, api.Claim{}))(t).Letters), 1)
		Equal(t, s.Engine.Ran(), "hold")
	})
}

func TestALimitPausesUntilItsTime(t *testing.T) {
	steering(t, func(t *testing.T, s *steered) {
		until := time.Now().Add(time.Hour)
		s.limit(until)
		first, second := s.Mention(s.id, "one"), s.Mention(s.id, "two")
		Contains(t, s.LastReceipt(second).Detail, "resumes at "+until.UTC().Format(time.DateTime))
		Equal(t, strings.Contains(s.LastReceipt(first).Detail, "secret"), false)
		if len(s.told) != 1 || !s.told[0].Paused.Limit || !s.told[0].Paused.Until.Equal(until) {
			t.Fatalf("the person was told %+v", s.told)
		}
		s.Restart()
		Pass(time.Hour - time.Second)
		Equal(t, s.StateOf(s.id), api.SessionPaused)
		Pass(time.Second)
		Equal(t, s.model.prompts[1], prompt.GoOn)
		Equal(t, s.Log(s.id), "one:done two:done")
	})
}

func TestALimitNeitherSpinsNorEndsAPersonsPause(t *testing.T) {
	steering(t, func(t *testing.T, s *steered) {
		s.limit(slices.Repeat([]time.Time{time.Now().Add(-time.Hour)}, 100)...)
		s.Mention(s.id, "one")
		Pass(time.Minute)
		Equal(t, len(s.model.prompts), 4)
		s.pause()
		Pass(24 * time.Hour)
		Equal(t, len(s.model.prompts), 4)
	})
}

func TestALimitOnOpeningStartsNoTurn(t *testing.T) {
	steering(t, func(t *testing.T, s *steered) {
		s.Engine.OnOpen = func(context.Context) error { return &engine.Limited{} }
		seq := s.Mention(s.id, "one")
		Pass(24 * time.Hour)
		Contains(t, s.WantStates(seq, "delivered delivered"), "session resume")
		s.Engine.With(func() { s.Engine.OnOpen = nil })
		s.resume()
		Contains(t, s.model.lastPrompt(), "\none\n")
	})
}
