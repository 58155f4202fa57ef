package bridge_test

import (
	"context"
	"testing"
	"testing/synctest"

	. "dshnode/bridge/bridgetest"
	"dshnode/bridge/prompt"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/store"
)

func member(id, node string, kind api.MemberKind) api.Member {
	return api.Member{ID: id, Alias: id, Kind: kind, Node: api.NodeRef{ID: node}}
}

func TestWhoMayInterrupt(t *testing.T) {
	var (
		me       = member("id-alder", "id-alder", api.KindPerson)
		manager  = member("id-boss", "id-boss", api.KindPerson)
		itsAgent = member("s_boss", "id-boss", api.KindSession)
		friend   = member("id-owner", "id-owner", api.KindPerson)
		stranger = member("id-stranger", "id-stranger", api.KindPerson)
	)
	for name, c := range map[string]struct {
		running, sender api.Member
		unproven        bool
		stoppedBy       api.Stopper
		ran, detail     string
	}{
		"the person":             {friend, me, false, api.StoppedByPerson, "hold stop other", ""},
		"a manager":              {friend, manager, false, api.StoppedByPerson, "hold stop other", ""},
		"the asker":              {friend, friend, false, api.StoppedByAsker, "hold stop other", ""},
		"an asker with no wake":  {stranger, stranger, true, api.StoppedByAsker, "hold other stop", "waits behind others' mail"},
		"a manager's agent":      {friend, itsAgent, false, "", "hold other stop", "waits its turn"},
		"another member":         {me, friend, false, "", "hold other stop", "waits its turn"},
		"the person, by hearsay": {me, me, true, "", "hold other stop", "only the room's owner says"},
	} {
		t.Run(name, func(t *testing.T) {
			steering(t, func(t *testing.T, s *steered) {
				Pair(s.Rig, NewRig(t, "boss"), api.GrantManage)
				s.Room.Shared.Store(c.unproven)
				post := func(from api.Member, text string) uint64 {
					w := s.NewWake(s.id, text)
					w.From, w.Now = from, text == "stop"
					return s.Deliver(w).Seq
				}
				running, _ := post(c.running, "hold"), post(itsAgent, "other")
				stop := post(c.sender, "stop")
				Contains(t, s.Room.Of(stop)[0].Detail, c.detail)
				Equal(t, s.LastReceipt(running).StoppedBy, c.stoppedBy)
				if c.stoppedBy == "" {
					s.Proceed()
				} else {
					s.WantStates(running, "delivered running interrupted")
				}
				Equal(t, s.Engine.Ran(), c.ran)
			})
		})
	}
}

func TestAnInterruptedTurnGetsNoPermission(t *testing.T) {
	steering(t, func(t *testing.T, s *steered) {
		allowed := make(chan bool, 2)
		s.Engine.OnRun = func(ctx context.Context, turn engine.Turn) {
			for turn.Wake.Text == "write" && len(allowed) < 2 {
				allowed <- turn.Ask(context.WithoutCancel(ctx), engine.Permission{Action: engine.Execute, Subject: "make"})
			}
		}
		s.Mention(s.id, "write")
		Equal(t, len(s.OpenApprovals()), 1)
		s.Update(func(tx *store.Tx) {
			for _, text := range []string{"stop", "then"} {
				w := s.NewWake(s.id, text)
				w.Now = true
				s.Accept(tx, w)
			}
			Equal(t, len(s.Config.Approvals.Open(tx)), 0)
		})
		synctest.Wait()
		Equal(t, [2]bool{<-allowed, <-allowed}, [2]bool{})
		Equal(t, s.Engine.Ran(), "write stop then")
		Contains(t, s.model.prompts[1], prompt.Interrupting)
	})
}

func TestNowWaitsForAHoldAPauseAndATerminal(t *testing.T) {
	steering(t, func(t *testing.T, s *steered) {
		birch := NewRig(t, "birch")
		Pair(s.Rig, birch, api.GrantManage)
		seq := s.Mention(s.id, "hold")
		Equal(t, birch.MustSend("", api.Send{Peer: "alder", To: s.id, Text: "stop", Now: true}).State, api.Held)
		s.WantStates(seq, "delivered running")
		s.Decide(api.AskSend, true)
		s.WantStates(seq, "delivered running interrupted")

		s.pause()
		Contains(t, s.MustSend("", api.Send{To: s.id, Text: "stop", Now: true}).Detail, "is paused")
		terminal := s.Attach(Waker("1")).ID
		s.Mention(terminal, "work")
		Contains(t, s.MustSend("", api.Send{To: terminal, Text: "stop", Now: true}).Detail, "can't be interrupted")
	})
}
