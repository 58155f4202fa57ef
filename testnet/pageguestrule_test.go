package testnet_test

import (
	"testing"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/testnet"
	"dshnode/testnet/browser"
	"dshnode/testnet/must"
)

func TestPageGivesARuleForAGuestOfAnotherNodesRoom(t *testing.T) {
	t.Parallel()
	b, hosts := browser.Start(t), cluster(t, testnet.Spec{Name: "alder"}, testnet.Spec{Name: "birch", Engines: []engine.Engine{commander{}}})
	alder, birch, ctx := hosts[0], hosts[1], t.Context()
	alder.pairWith(birch, api.GrantWake)
	room := alder.newRoom("builds", birch)
	birch.newAgent("worker", "").joins(alder, room)
	job := alder.newJob(room, "worker")
	ask := func(command string) api.Message {
		return must.Get(job.Post(ctx, room, api.Post{Text: command, Mentions: []string{"worker"}}))(t)
	}
	s := birch.openPage(b)
	s.nav("approvals")
	const open = "[data-approval][data-state=open] "
	ask("go test ./...")
	s.See(open+"[data-key=guest]", "works for a guest")
	s.See(open+"[data-control=rule]", "works for the guest ci")
	s.Click(open+"[value=always]", "")
	s.See("[data-rule]", "for the guest ci in builds")
	equal(t, "the reply", texts(alder.wait(room, ask("go test ./room")).Replies), "ran")

	// The pass ends while a turn waits. Its rule then covers no other, and none can be given.
	ask("make")
	s.See(open+".detail", "make")
	ask("go test ./node")
	alder.check(alder.Client.RevokePass(ctx, room, "ci"))
	birch.awaitRoom(room, withMembers("alder", "birch", "worker"))
	s.Click(open+"[value=always]", "")
	s.See(open+".answer", "its pass has ended")
	birch.decide(api.AskPermission, false)
	s.See(open+".detail", "go test ./node")
	s.Gone(open+"[data-control=rule]", "")
	s.Gone("[data-rule]", "for the guest")
}
