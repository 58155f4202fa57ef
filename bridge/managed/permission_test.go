package managed_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"dshnode/bridge"
	. "dshnode/bridge/bridgetest"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/testnet/must"
)

// asking makes each turn whose text is "ACTION DETAIL" ask for that, and returns the answers.
func asking(r *Rig) <-chan bool {
	answers := make(chan bool, 10)
	r.Engine.OnRun = func(ctx context.Context, t engine.Turn) {
		if action, detail, ok := strings.Cut(t.Wake.Text, " "); ok {
			answers <- t.Ask(ctx, engine.Permission{Action: engine.Action(action), Tool: "Tool", Detail: detail})
		}
	}
	return answers
}

func TestAPromptWaitsForAPersonWithoutAPlaceOrATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder", func(c *bridge.Config) { c.MaxTurns = 1 })
		answers, s, other := asking(r), r.NewSession("worker"), r.NewSession("other")
		command := "rm /secret/" + strings.Repeat("x", 100<<10)
		seq := r.Mention(s, "execute "+command)
		q := r.OpenApprovals()[0]
		Equal(t, q, api.Approval{
			ID: q.ID, Kind: api.AskPermission, Node: r.Config.Self, Requester: "worker", Capability: "run a command", Action: "execute",
			Detail: "Tool: " + command, State: api.ApprovalOpen, ExpiresAt: time.Now().UTC().Add(24 * time.Hour), Room: "room", Session: s, RuleFor: q.RuleFor,
			Asked: time.Now().UTC(), Workspace: must.Get(r.Find(s))(t).Workspace,
		})
		time.Sleep(2 * time.Hour)
		Equal(t, r.WantStates(seq, "delivered running running"),
			"waiting for the person at alder to allow it to run a command: `dshnode approval allow "+q.ID+"`")

		r.WantStates(r.Mention(other, "hold"), "delivered running")
		later := r.Mention(r.NewSession("later"), "hold")
		r.Decide(api.AskPermission, true)
		Equal(t, len(answers), 0)
		Contains(t, r.LastReceipt(seq).Detail, "another session's turn")
		r.Proceed()
		Equal(t, <-answers, true)
		Equal(t, r.LastReceipt(seq).State, api.Done)
		r.WantStates(later, "delivered running")
		r.WantStates(r.Mention(other, "hi"), "delivered")
	})
}

func TestAnythingButYesIsNo(t *testing.T) {
	for name, c := range map[string]struct {
		end      func(*Rig, string)
		approval api.ApprovalState
		delivery api.DeliveryState
	}{
		"denial":   {func(r *Rig, _ string) { r.Decide(api.AskPermission, false) }, api.ApprovalDenied, api.Done},
		"nobody":   {func(*Rig, string) { time.Sleep(time.Hour) }, api.ApprovalExpired, api.Done},
		"cancel":   {func(r *Rig, s string) { must.Get(r.CancelDelivery(context.Background(), s, ""))(t) }, api.ApprovalCancelled, api.Interrupted},
		"shutdown": {func(r *Rig, _ string) { r.Restart() }, api.ApprovalCancelled, api.Interrupted},
		"crash":    {func(r *Rig, _ string) { r.Crash(); r.Start() }, api.ApprovalCancelled, api.Interrupted},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := NewRig(t, "alder", func(c *bridge.Config) { c.ApprovalTTL = time.Hour })
				answers, s := asking(r), r.NewSession("worker")
				seq := r.Mention(s, "/odd/action file")
				q := r.OpenApprovals()[0]
				Equal(t, q.Action+": "+q.Capability, "other: use another tool")
				c.end(r, s)
				synctest.Wait()
				Equal(t, <-answers, false)
				Equal(t, must.Get(r.Config.Approvals.Wait(t.Context(), q.ID))(t).State, c.approval)
				Equal(t, r.LastReceipt(seq).State, c.delivery)
				Equal(t, r.Managed.PlacesTaken(), 0)
			})
		})
	}
}

func TestARuleLastsForOneActionOfOneSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		answers, s := asking(r), r.NewSession("worker")
		always := approval.Decision{Answer: approval.Answer{Allow: true, Always: true}, By: "alder"}
		r.Mention(s, "write once")
		r.Decide(api.AskPermission, true)
		r.Mention(s, "write again")
		Equal(t, CodeOf(r.Config.Approvals.Decide(r.OpenApprovals()[0].ID, approval.Decision{Answer: approval.Answer{Always: true}, By: "alder"})), api.Invalid)
		must.Get(r.Config.Approvals.Decide(r.OpenApprovals()[0].ID, always))(t)
		synctest.Wait()
		r.Restart()
		r.WantStates(r.Mention(s, "write unasked"), "delivered running done")
		r.Mention(s, "execute asked")
		r.Decide(api.AskPermission, false)
		r.Mention(r.NewSession("other"), "write asked")
		r.Decide(api.AskPermission, false)
		r.Mention(s, "execute "+strings.Repeat("x", api.MaxText+1))
		Equal(t, fmt.Sprint(<-answers, <-answers, <-answers, <-answers, <-answers, <-answers), "true true true false false false")

		b := NewRig(t, "birch")
		Pair(r, b)
		b.MustSend("", api.Send{Peer: "alder", To: s, Text: "hi"})
		Equal(t, CodeOf(r.Config.Approvals.Decide(r.OpenApprovals()[0].ID, always)), api.Invalid)
	})
}

func TestPromptsComeOneAtATimeAndEndWithTheirAsker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		answers := make(chan bool, 3)
		impatient, withdraw := context.WithCancel(t.Context())
		r.Engine.OnRun = func(_ context.Context, turn engine.Turn) {
			for i, ctx := range []context.Context{impatient, t.Context(), t.Context()} {
				go func() {
					time.Sleep(time.Duration(i) * time.Second)
					answers <- turn.Ask(ctx, engine.Permission{Action: engine.Write, Detail: fmt.Sprint(i)})
				}()
			}
		}
		seq := r.Mention(r.NewSession("worker"), "hold")
		time.Sleep(time.Minute)
		Equal(t, len(r.OpenApprovals()), 1)
		withdraw()
		synctest.Wait()
		Equal(t, len(r.OpenApprovals()), 1)
		Equal(t, r.OpenApprovals()[0].Detail, "1")
		r.Proceed()
		Equal(t, fmt.Sprint(<-answers, <-answers, <-answers), "false false false")
		synctest.Wait()
		Equal(t, len(r.OpenApprovals()), 0)
		Equal(t, r.LastReceipt(seq).State, api.Done)
	})
}

func TestSilenceCountsAgainAfterTheAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		r.Engine.OnRun = func(ctx context.Context, turn engine.Turn) { turn.Ask(ctx, engine.Permission{}) }
		seq := r.Mention(r.NewSession("worker"), "hold")
		time.Sleep(time.Hour)
		r.Decide(api.AskPermission, true)
		Equal(t, r.WantStates(seq, "delivered running running running"), "")
		time.Sleep(29 * time.Minute)
		Equal(t, r.LastReceipt(seq).State, api.Running)
		time.Sleep(2 * time.Minute)
		Equal(t, r.LastReceipt(seq).Detail, "stopped after 30m of silence")
	})
}

func TestAlwaysDoesNotAnswerWhatAsksEveryTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		r.Engine.OnRun = func(ctx context.Context, turn engine.Turn) {
			turn.Ask(ctx, engine.Permission{Action: engine.Write, Detail: "file", Caution: strings.TrimPrefix(turn.Wake.Text, "source")})
		}
		s := r.NewSession("worker")
		r.Mention(s, "source")
		must.Get(r.Config.Approvals.Decide(r.OpenApprovals()[0].ID, approval.Decision{Answer: approval.Answer{Allow: true, Always: true}, By: "alder"}))(t)
		r.Mention(s, "A hook.")
		Equal(t, r.OpenApprovals()[0].Detail, "A hook.\nfile")
	})
}
