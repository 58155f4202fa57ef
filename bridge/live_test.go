package bridge_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"dshnode/bridge"
	. "dshnode/bridge/bridgetest"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func liveByTitle(r *Rig) map[string]api.LiveSession {
	all := map[string]api.LiveSession{}
	r.Update(func(tx *store.Tx) {
		for _, s := range r.Live(tx) {
			all[s.Title] = s
		}
	})
	return all
}

func TestALiveSessionSaysWhatItDoesOrWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder", func(c *bridge.Config) { c.MaxTurns = 1 })
		r.Engine.OnRun = func(ctx context.Context, turn engine.Turn) {
			turn.Record(api.EntryTool, "shell", `{"command":"make\n\u001b[2Jtest"}`)
			if turn.Wake.Text == "ask" {
				turn.Ask(ctx, engine.Permission{Action: "execute", Detail: "make"})
			}
		}
		r.Mention(r.NewSession("asks"), "ask")
		began := time.Now()
		r.Mention(r.NewSession("works"), "hold")
		r.Mention(r.NewSession("queues"), "later")
		must.Get(r.Pause(t.Context(), r.NewSession("rests")))(t)
		must.Get(r.SetArchived(r.NewSession("gone"), true))(t)
		Pass(time.Second)

		all := liveByTitle(r)
		Equal(t, len(all), 4)
		for title, want := range map[string]api.LiveSession{
			"asks":   {State: api.LiveWaiting, WaitingFor: "approval " + r.OpenApprovals()[0].ID + ": run a command"},
			"works":  {State: api.LiveRunning},
			"queues": {State: api.LiveWaiting, WaitingFor: "a place among the running turns"},
			"rests":  {State: api.LivePaused, WaitingFor: "a person to resume it"},
		} {
			Equal(t, all[title].State, want.State)
			Equal(t, all[title].WaitingFor, want.WaitingFor)
		}
		Equal(t, all["works"].LastDid, `shell: make \x1b[2Jtest`)
		Equal(t, all["works"].RoomID, "room")
		Equal(t, all["works"].Since.Equal(began), true)

		r.Decide(api.AskPermission, true)
		Equal(t, liveByTitle(r)["asks"].WaitingFor, "a place among the running turns")
	})
}

func TestALiveSessionSumsTheMoneyOfItsTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		r.Engine.OnRun = func(_ context.Context, turn engine.Turn) { turn.Spent(api.Tokens{Cost: 0.25, Currency: "EUR"}) }
		id := r.NewSession("spends")
		r.Mention(id, "one")
		r.Restart()
		r.Mention(id, "two")
		used := liveByTitle(r)["spends"].Usage
		Equal(t, api.Money(used.Cost, used.Currency), "0.50 EUR")
	})
}

func TestAWithdrawnReplyIsNotQuotedAndLeavesTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		r.Engine.OnRun = func(_ context.Context, turn engine.Turn) {
			for _, piece := range []string{"the word ", "is ", "hunter2"} {
				turn.Record(api.EntryOutput, "", piece)
				time.Sleep(time.Second)
			}
		}
		bot := r.NewSession("bot")
		r.Mention(bot, "tell")
		Pass(time.Minute)
		Contains(t, holding(r, "hunter2"), "transcript")
		r.Update(func(tx *store.Tx) {
			reply := api.Message{Author: api.Member{ID: bot}}
			reply.Text = "the word is hunter2"
			r.Erase(tx, api.Erasure{Room: api.RoomRef{ID: "room"}, Message: api.MessageID.New()}, reply)
			Equal(t, r.Live(tx)[0].LastDid, "said: …")
		})
		Pass(time.Second)
		Equal(t, liveByTitle(r)["bot"].LastDid, "said: …")
		Equal(t, holding(r, "hunter2"), "")
	})
}
