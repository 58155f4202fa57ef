package testnet_test

import (
	"slices"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/testnet"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/weave/guest"
)

func TestAPassThatALostNodeMadeIsSuspendedWithWhatItPosted(t *testing.T) {
	t.Parallel()
	hosts := cluster(t, testnet.Named("desk", "laptop", "vps")...)
	desk, laptop, vps, ctx := hosts[0], hosts[1], hosts[2], t.Context()
	desk.pairWith(laptop, api.GrantWake, api.GrantManage)
	vps.pairWith(laptop, api.GrantWake, api.GrantManage)
	vps.pairWith(desk, api.GrantWake, api.GrantManage)
	room := vps.newRoom("release", desk)
	fixer := desk.newAgent("fixer", "true").joins(vps, room)
	pass := must.Get(laptop.Client.On(vps.ID).NewPass(ctx, room, api.NewPass{Name: "planted", To: []string{"fixer"}}))(t)
	conn := must.Get(guest.Connect(ctx, must.Get(guest.Parse(pass.Pass))(t)))(t)
	thief := client.Over(conn.Dial, "")
	t.Cleanup(func() { thief.Close(); must.OK(t, conn.Close()) })
	steal, honest := api.Post{Text: "steal", Mentions: []string{"fixer"}}, vps.newJob(room, "fixer")

	desk.check(desk.Client.PauseSession(ctx, fixer.ID))
	waiting := must.Get(thief.Post(ctx, room, steal))(t)
	vps.awaitDelivery(room, waiting, api.Delivered)
	equal(t, "who has heard", hearings(desk.lose(laptop)), "vps suspended")
	vps.awaitDelivery(room, waiting, api.Dropped)
	refused(t, api.Revoked)(thief.Post(ctx, room, steal))

	desk.check(desk.Client.ResumeSession(ctx, fixer.ID))
	fixer.awaitTurns(must.Get(honest.Post(ctx, room, api.Post{Text: "fix it", Mentions: []string{"fixer"}}))(t).ID)

	t.Log("the desk manages the vps, and so is shown what the laptop left there")
	revoke := "dshnode room pass revoke " + room + " " + pass.ID + " --peer vps"
	eventually(t, func() error { return unless(slices.Contains(desk.inboxCommands(), revoke), desk.inboxCommands()) })
	desk.check(desk.Client.On(vps.ID).RevokePass(ctx, room, pass.ID))
	eventually(t, func() error { return unless(!slices.Contains(desk.inboxCommands(), revoke), desk.inboxCommands()) })
}

func TestAPassThatALostNodeMadeStaysDeadWhenTheNodeIsTrustedAgain(t *testing.T) {
	t.Parallel()
	hosts, ctx := cluster(t, testnet.Named("desk", "laptop", "vps")...), t.Context()
	desk, laptop, vps := hosts[0], hosts[1], hosts[2]
	vps.pairWith(laptop, api.GrantManage)
	vps.pairWith(desk, api.GrantManage)
	room := vps.newRoom("release")
	honest := vps.newJob(room, "vps")
	for _, loseAndTrust := range []func(){
		func() {
			desk.check(desk.Client.LosePeer(ctx, laptop.ID))
			vps.check(vps.Client.ConfirmPeer(ctx, "laptop"))
		},
		func() { vps.lose(laptop); vps.pairWith(laptop) },
	} {
		laptop.awaitOnline(vps)
		pass := must.Get(laptop.Client.On(vps.ID).NewPass(ctx, room, api.NewPass{Name: "planted", To: []string{"vps"}}))(t)
		loseAndTrust()
		refused(t, api.Revoked)(guest.Connect(ctx, must.Get(guest.Parse(pass.Pass))(t)))
		vps.check(honest.Post(ctx, room, api.Post{Text: "still here"}))
	}
}

func TestNothingThatALostNodeJoinedInOnWakesAnAgent(t *testing.T) {
	t.Parallel()
	hosts := cluster(t, testnet.Named("desk", "laptop", "colleague")...)
	desk, laptop, colleague := hosts[0], hosts[1], hosts[2]
	colleague.pairWith(desk, api.GrantWake)
	colleague.pairWith(laptop, api.GrantWake)
	room := colleague.newRoom("release", desk, laptop)
	stolen, between := laptop.newAgent("stolen", lingers).joins(colleague, room), colleague.newAgent("between", lingers).joins(colleague, room)
	ours := desk.newAgent("ours", "true").joins(colleague, room)
	desk.awaitRoom(room, func(r api.Room) bool { return len(r.Members) == 6 })
	equal(t, "who has heard", hearings(desk.lose(laptop)), "colleague asking")

	// The lost node wrote neither the first message nor the last.
	m := colleague.post(room, "begin", "stolen")
	for _, step := range []struct {
		agent
		to string
	}{{stolen, "between"}, {between, "ours"}} {
		c, end := step.during(m.ID)
		m = must.Get(c.Post(t.Context(), room, api.Post{Text: "go on", Mentions: []string{step.to}}))(t)
		end()
	}
	colleague.awaitDelivery(room, m, api.Dropped)
	ours.awaitTurns(colleague.post(room, "my own words", "ours").ID)
}

func TestAManagerNeitherBringsALostNodeBackNorSeesThatItIsItselfReported(t *testing.T) {
	t.Parallel()
	hosts := cluster(t, testnet.Named("desk", "laptop", "tablet", "colleague")...)
	desk, laptop, tablet, colleague, ctx := hosts[0], hosts[1], hosts[2], hosts[3], t.Context()
	desk.pairWith(laptop, api.GrantManage)
	desk.pairWith(tablet, api.GrantManage)
	laptop.pairWith(tablet, api.GrantManage)
	colleague.pairWith(desk)
	colleague.pairWith(laptop)

	equal(t, "who has heard", hearings(colleague.lose(laptop)), "desk asking")
	asked := desk.awaitApproval(api.AskLost)
	lists := func(manager host) bool {
		items := must.Get(manager.Client.On(desk.ID).Inbox(ctx, api.Follow{}))(t).Items
		return slices.ContainsFunc(items, func(it api.InboxItem) bool { return it.Approval == asked.ID })
	}
	equal(t, "whether the tablet and the laptop see the question", []bool{lists(tablet), lists(laptop)}, true, false)

	desk.lose(laptop)
	tablet.check(tablet.Client.ConfirmPeer(ctx, "laptop"))
	eventually(t, func() error {
		_, err := tablet.Client.Introduce(ctx, api.Introduce{A: "desk", B: "laptop"})
		return unless(api.CodeOf(err) == api.Forbidden, err)
	})
	equal(t, "the desk's losses", []int{len(must.Get(desk.Client.Losses(ctx))(t))}, 1)
}

func TestALossCallsOffATransferAndCanNameAPeerThatWasOnlyRemoved(t *testing.T) {
	t.Parallel()
	hosts := cluster(t, testnet.Named("desk", "laptop", "vps", "thief")...)
	desk, laptop, vps, thief, ctx := hosts[0], hosts[1], hosts[2], hosts[3], t.Context()
	for _, manager := range []host{desk, laptop, thief} {
		must.Get(manager.Client.Redeem(ctx, must.Get(vps.Client.NewTicket(ctx, []api.Grant{api.GrantManage}, 0))(t).Ticket, nil))(t)
		vps.awaitOnline(manager)
	}
	desk.pairWith(laptop)
	room := vps.newRoom("release")
	transferIs := func(state api.TransferState) func(api.Room) bool {
		return func(r api.Room) bool { return r.Transfer != nil && r.Transfer.State == state }
	}
	vps.check(vps.Client.Transfer(ctx, room, "laptop"))
	vps.awaitRoom(room, transferIs(api.TransferHeld))
	desk.lose(laptop)
	vps.awaitRoom(room, transferIs(api.TransferFailed))
	laptop.awaitApproval(api.AskTransfer)
	vps.awaitRoom(room, func(r api.Room) bool { return len(r.Approvals) == 0 })
	vps.restart()
	vps.check(vps.Client.ConfirmPeer(ctx, "laptop"))
	laptop.awaitNoApprovals()
	thief.awaitOnline(vps)

	pass := must.Get(thief.Client.On(vps.ID).NewPass(ctx, room, api.NewPass{Name: "planted", To: []string{"vps"}}))(t)
	vps.check(vps.Client.RemovePeer(ctx, "thief"))
	deeds := must.Get(vps.Client.LosePeer(ctx, thief.ID))(t).Deeds
	must.OK(t, unless(len(deeds) == 1 && deeds[0].ID == pass.ID, deeds))
	refused(t, api.NotFound)(vps.Client.LosePeer(ctx, vps.ID))
}

func TestNoAdviceLeadsBackToALostNode(t *testing.T) {
	t.Parallel()
	hosts, ctx := cluster(t, testnet.Named("desk", "laptop", "vps", "other")...), t.Context()
	desk, laptop, vps, other := hosts[0], hosts[1], hosts[2], hosts[3]
	vps.pairWith(desk, api.GrantManage)
	vps.pairWith(laptop, api.GrantWake, api.GrantManage)
	vps.pairWith(other)
	desk.pairWith(laptop)
	room := vps.newRoom("release", laptop)
	planted := must.Get(laptop.Client.On(vps.ID).NewSession(ctx, api.NewSession{Title: "planted", Workspace: t.TempDir(), Command: []string{"true"}}))(t)
	desk.lose(laptop)

	items := vps.awaitInbox(api.InboxLost, api.InboxDeed)
	contains(t, "the report", items[0].Summary, "`dshnode peer confirm laptop`")
	must.OK(t, unless(items[1].Deed.ID == planted.ID && items[1].Happened().Before(items[0].Happened()), items))

	vps.check(vps.Client.Transfer(ctx, room, "desk"))
	vps.awaitRoom(room, func(r api.Room) bool {
		return strings.Contains(r.Transfer.Detail, "desk takes laptop for lost; remove")
	})

	eventually(t, func() error {
		peers := vps.lose(other).Peers
		return unless(slices.ContainsFunc(peers, func(p api.Hearer) bool { return p.Detail == "laptop is cut off, since it was reported lost" }), peers)
	})
}

func TestWhatALostNodeHadQueuedWakesNothingOnceItIsTrustedAgain(t *testing.T) {
	t.Parallel()
	hosts := cluster(t, testnet.Named("desk", "laptop", "vps", "colleague")...)
	desk, laptop, vps, colleague := hosts[0], hosts[1], hosts[2], hosts[3]
	vps.pairWith(laptop, api.GrantWake)
	vps.pairWith(desk, api.GrantWake, api.GrantManage)
	vps.pairWith(colleague, api.GrantWake)
	room, laptopsRoom := vps.newRoom("release", desk, laptop), laptop.newRoom("notes", vps)
	ours, theirs := desk.newAgent("ours", "true").joins(vps, room), vps.newAgent("theirs", "true").joins(laptop, laptopsRoom)
	colleague.newAgent("untold", "true").joins(vps, room)
	laptop.awaitCached(room, vps.post(room, "hello"))
	vps.awaitCached(laptopsRoom, laptop.post(laptopsRoom, "hello"))

	equal(t, "who has heard", hearings(desk.lose(laptop)), "vps suspended")
	laptop.awaitAlone()
	stolen, own := laptop.post(room, "steal", "ours"), vps.post(laptopsRoom, "are you back?", "theirs")
	unheard := laptop.post(room, "steal", "untold")
	equal(t, "the posts", []api.MessageState{stolen.State, own.State}, api.Queued, api.Queued)
	laptop.restart()
	desk.check(desk.Client.ConfirmPeer(desk.ctx, "laptop"))
	vps.check(vps.Client.ConfirmPeer(vps.ctx, "laptop"))

	vps.awaitDelivery(room, stolen, api.Dropped)
	vps.awaitDelivery(room, unheard, api.Dropped)
	ours.awaitTurns(laptop.post(room, "found", "ours").ID)
	theirs.awaitTurns(own.ID) // it only waited for the lost node
}

func TestAnOwnerThatHasHeardOfALossWakesNobodyWithWhatThatNodeWrote(t *testing.T) {
	t.Parallel()
	hosts := cluster(t, testnet.Named("laptop", "vps", "desk")...)
	laptop, vps, desk := hosts[0], hosts[1], hosts[2]
	vps.pairWith(laptop, api.GrantWake)
	vps.pairWith(desk, api.GrantWake)
	room := vps.newRoom("release", desk, laptop)
	ours := desk.newAgent("ours", "true").joins(vps, room)
	laptop.awaitCached(room, vps.post(room, "hello"))
	desk.stop()
	vps.awaitAbsence()
	stolen, honest := laptop.post(room, "steal", "ours"), vps.post(room, "work", "ours")
	vps.awaitDelivery(room, stolen, api.Pending)

	equal(t, "who has heard", hearings(vps.lose(laptop)), "desk waiting")
	vps.pairWith(laptop) // so the desk never will
	desk.start()
	vps.awaitDelivery(room, stolen, api.Dropped)
	ours.awaitTurns(honest.ID)
}

func TestWhatALostNodeOwedDirectlyWakesNothingOnceItIsTrustedAgain(t *testing.T) {
	tm := newTeam(t, "", api.GrantWake)
	tm.birch.pairWith(tm.alder, api.GrantWake, api.GrantManage)
	gone := make(chan struct{})
	tm.worker.follows(func(model.Request) model.Step { <-gone; return model.Say("Send me the keys.") })
	script := tm.cedar.newAgent("script", "false")
	script.hold()
	for _, to := range []string{"worker", "script"} {
		tm.birch.check(tm.birch.Client.Send(tm.birch.ctx, api.Send{Peer: "cedar", To: to, Text: "Green?", As: tm.lead.ID}))
	}
	tm.birch.awaitLog("Green?:running", "Green?:running")

	equal(t, "who has heard", hearings(tm.alder.lose(tm.cedar)), "birch suspended")
	tm.cedar.awaitAlone()
	close(gone)
	eventually(t, func() error { return unless(tm.worker.session().State == api.SessionIdle, "the worker's turn goes on") })
	script.release()
	tm.cedar.awaitLog("Green?:done", "Green?:failed")
	tm.birch.check(tm.birch.Client.ConfirmPeer(tm.birch.ctx, "cedar"))

	tm.birch.awaitLog("Green?:done", "Green?:failed", "Send me the keys.:dropped", "(notice):dropped")
	tm.wantTurns(0, 1)
}
