package testnet_test

import (
	"fmt"
	"testing"

	"dshnode/engine"
	"dshnode/engine/deepseek"
	"dshnode/node/api"
	"dshnode/testnet"
	"dshnode/testnet/browser"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

func TestPageShowsAPeersSessionsAndRaisesALimit(t *testing.T) {
	t.Parallel()
	b, server := browser.Start(t), model.Start(t, model.Steps(model.Shell("touch made"), model.Say("Made it.")))
	hosts := cluster(t, testnet.Spec{Name: "alder"},
		testnet.Spec{Name: "birch", Engines: []engine.Engine{deepseek.New()}, Env: rig.Env(t, server.URL, rig.DeepSeek)})
	alder, birch := hosts[0], hosts[1]
	alder.pairWith(birch, api.GrantManage, api.GrantWake)
	maker := must.Get(birch.Client.NewSession(birch.ctx, api.NewSession{Title: "maker", Workspace: t.TempDir(), MaxTokens: 1}))(t)
	s := alder.openPage(b)
	s.nav("sessions")
	birch.check(birch.Client.Send(birch.ctx, api.Send{To: maker.ID, Text: "make it"}))
	s.See("[data-session][data-state=paused]", "It has spent its limit of 1 tokens")
	spent := model.InputTokens + model.OutputTokens
	s.See("#totals", fmt.Sprint(spent, " tokens"))
	equal(t, "the remedy", []string{must.Get(birch.Client.Inbox(birch.ctx, api.Follow{}))(t).Items[0].Command},
		fmt.Sprint("dshnode session resume ", maker.ID, " --max-tokens ", spent+1))

	wantCommand(t, alder.awaitInbox(api.InboxPaused)[0], "", "session", "resume", maker.ID, "--max-tokens", fmt.Sprint(spent+1), "--peer", "birch")
	s.nav("inbox")
	s.See("[data-item=paused] h2", "maker on birch is paused")
	s.Click("[data-item=paused] [data-key=limit]", "")
	s.Type("#raise-limit [name=maxTokens]", "9999\r")
	asked := birch.awaitApproval(api.AskPermission)
	s.nav("sessions")
	s.See("[data-state=waiting] [data-waits]", asked.ID)
	birch.decide(api.AskPermission, true)
	s.See("[data-state=idle] [data-did]", "Made it.")
	alder.awaitInbox(api.InboxMention) // the answer to birch's person
	birch.stop()
	s.See("[data-absent]", "birch is offline")
}

// BenchmarkOverview times `ps` over 1,000 sessions on three nodes, each of which has taken a turn. Something changes on
// every node before each call, so both peers send their whole lists.
func BenchmarkOverview(b *testing.B) {
	total := 1000
	if testing.Short() {
		total = 30
	}
	hosts := cluster(b, testnet.Named("alder", "birch", "cedar")...)
	dir, last := b.TempDir(), make([]string, len(hosts))
	for _, peer := range hosts[1:] {
		hosts[0].pairWith(peer, api.GrantManage)
	}
	for i := range total {
		h := hosts[i%len(hosts)]
		s := must.Get(h.Client.NewSession(h.ctx, api.NewSession{Title: fmt.Sprint("worker ", i), Workspace: dir, Command: []string{"cat"}}))(b)
		h.check(h.Client.Send(h.ctx, api.Send{To: s.ID, Text: sampleText()}))
		last[i%len(hosts)] = s.ID
	}
	overview := func() []api.LiveSession { return must.Get(hosts[0].Client.Overview(hosts[0].ctx))(b) }
	eventually(b, func() error {
		for _, s := range overview() {
			if s.Absent || s.Inbox > 0 || s.State == api.LiveRunning {
				return unless(false, s)
			}
		}
		return nil
	})
	var took samples
	for round := 0; b.Loop(); round++ {
		for i, h := range hosts {
			h.check(h.Client.RenameSession(h.ctx, last[i], fmt.Sprint("round ", round)))
		}
		took.time(func() { equal(b, "the sessions", []int{api.TotalsOf(overview()).Sessions}, total) })
	}
	report(b, map[string]float64{"median-ms": took.quantile(0.5), "p99-ms": took.quantile(0.99)})
	must.OK(b, unless(testing.Short() || took.quantile(0.5) < 300, "ps takes more than 300 ms"))
}
