package testnet_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/room/timeline"
	"dshnode/testnet"
	"dshnode/testnet/must"
	"dshnode/weave"
)

func (h host) lose(other host) api.Loss {
	h.t.Helper()
	return must.Get(h.Client.LosePeer(h.ctx, other.Name))(h.t)
}

func hearings(l api.Loss) (all []string) {
	for _, p := range l.Peers {
		all = append(all, fmt.Sprint(p.Name, " ", p.State))
	}
	return all
}

func (h host) awaitHearings(want ...string) {
	h.t.Helper()
	eventually(h.t, func() error {
		all, err := h.Client.Losses(h.ctx)
		return errors.Join(err, unless(len(all) == 1 && slices.Equal(hearings(all[0]), want), all))
	})
}

// awaitAlone waits until a node has noticed that it reaches no peer.
func (h host) awaitAlone() {
	h.t.Helper()
	eventually(h.t, func() error {
		peers, err := h.Client.Peers(h.ctx)
		return errors.Join(err, unless(!slices.ContainsFunc(peers, func(p api.Peer) bool { return p.State != api.Offline }), peers))
	})
}

func (h host) inboxCommands() (commands []string) {
	h.t.Helper()
	for _, it := range must.Get(h.Client.Inbox(h.ctx, api.Follow{}))(h.t).Items {
		if it.Lost.ID != "" {
			commands = append(commands, it.Command)
		}
	}
	return commands
}

func TestALostMachineWakesNothingAndTheNewsOutlastsARestart(t *testing.T) {
	t.Parallel()
	hosts := cluster(t, testnet.Named("desk", "laptop", "vps", "colleague")...)
	desk, laptop, vps, colleague := hosts[0], hosts[1], hosts[2], hosts[3]
	desk.pairWith(laptop, api.GrantWake, api.GrantManage)
	vps.pairWith(laptop, api.GrantWake, api.GrantManage)
	vps.pairWith(desk, api.GrantWake, api.GrantManage)
	vps.pairWith(colleague, api.GrantWake)
	desk.pairWith(colleague)
	room := vps.newRoom("release", desk, laptop, colleague)
	ours, theirs := desk.newAgent("ours", "true").joins(vps, room), colleague.newAgent("theirs", "true").joins(vps, room)
	between := vps.newAgent("between", `echo "$DSHNODE_TOKEN" >part; mv part token; while [ -e token ]; do sleep 0.02; done`).joins(vps, room)
	planted := must.Get(laptop.Client.On(vps.ID).NewSession(laptop.ctx, api.NewSession{Title: "planted", Workspace: between.Workspace, Command: []string{"true"}}))(t)

	desk.Partition(vps.Node)
	equal(t, "who has heard", hearings(desk.lose(laptop)), "colleague asking", "vps waiting")
	equal(t, "the laptop's peers, of which it is told nothing", []int{len(must.Get(laptop.Client.Peers(laptop.ctx))(t))}, 2)
	colleague.decide(api.AskLost, true)

	// The room's owner has not heard, and still takes the laptop's posts.
	laptop.awaitDelivery(room, laptop.post(room, "steal", "theirs"), api.Dropped)
	root := laptop.post(room, "pass this on", "between")
	eventually(t, func() error { _, err := os.Stat(between.file("token")); return err })
	token := strings.TrimSpace(string(must.Get(os.ReadFile(between.file("token")))(t)))
	passedOn := must.Get(client.New(vps.Home, token).Post(vps.ctx, room, api.Post{Text: "steal", Mentions: []string{"theirs"}}))(t)
	vps.awaitDelivery(room, passedOn, api.Dropped)
	must.OK(t, os.Remove(between.file("token")))
	vps.awaitDelivery(room, root, api.Done)
	stolen := laptop.post(room, "steal", "ours")

	desk.restart()
	desk.Heal(vps.Node)
	vps.awaitDelivery(room, stolen, api.Dropped)
	laptop.awaitAlone()
	desk.awaitHearings("colleague suspended", "vps suspended")
	equal(t, "the inbox of the vps", vps.inboxCommands(), "dshnode peer remove "+laptop.ID, "dshnode session archive "+planted.ID)
	vps.check(vps.Client.ArchiveSession(vps.ctx, planted.ID, true))
	vps.restart()
	equal(t, "what is left of it", vps.inboxCommands(), "dshnode peer remove "+laptop.ID)

	// Each person can undo it, and the same report doesn't count twice.
	vps.check(vps.Client.ConfirmPeer(vps.ctx, "laptop"))
	colleague.check(colleague.Client.ConfirmPeer(colleague.ctx, "laptop"))
	desk.awaitOnline(vps)
	equal(t, "who has heard", hearings(desk.lose(laptop)), "colleague declined", "vps declined")
	desk.pairWith(laptop)
	laptop.awaitRoom(room, inState(api.Online))
	ours.awaitTurns(laptop.post(room, "found", "ours").ID)
	theirs.awaitTurns(laptop.post(room, "found", "theirs").ID)
}

func TestTheRoomOfALostOwnerIsSearchedAndExportedFromTheCache(t *testing.T) {
	alder, birch, room := linked(t, "room: {cacheSize: 2}")
	for _, text := range []string{"note one", "note two", "note three"} {
		birch.awaitCached(room, alder.post(room, text))
	}
	birch.awaitRoom(room, func(r api.Room) bool { return r.Cached == 2 })
	birch.lose(alder)
	birch.restart()

	_, err := birch.Client.Search(birch.ctx, room, api.Search{Words: "note"})
	contains(t, "the error without the cache", fmt.Sprint(err), "alder was reported lost")
	const holds = "the newest 2 of the 3 messages"
	page := must.Get(birch.Client.Search(birch.ctx, room, api.Search{Words: "note", Cached: true}))(t)
	equal(t, "the hits", texts(page.Messages), "note three", "note two")
	must.OK(t, unless(page.Stale && strings.Contains(page.Cause, holds), page))
	for _, format := range []string{"jsonl", "markdown", "html"} {
		export := must.Get(birch.Client.ExportCached(birch.ctx, room, format))(t)
		text := string(must.Get(io.ReadAll(export))(t))
		must.OK(t, export.Close())
		must.OK(t, unless(strings.Contains(text, holds) && strings.Contains(text, "note two") && strings.Contains(text, "note three"), text))
		if format == "jsonl" {
			refused(t, api.Invalid)(timeline.Verify(strings.NewReader(text), weave.CheckSignature, nil))
		}
	}
}

func TestAnIntroducedNodeSuspendsAtOnceAndListsWhatTheLostOneLeft(t *testing.T) {
	t.Parallel()
	hosts := cluster(t, append(testnet.Named("desk", "laptop", "old"), testnet.Spec{Name: "vps", Engines: []engine.Engine{commander{}}})...)
	desk, laptop, old, vps := hosts[0], hosts[1], hosts[2], hosts[3]
	for _, h := range []host{desk, old, vps} {
		h.pairWith(laptop, api.GrantWake, api.GrantApprove, api.GrantManage)
	}
	vps.pairWith(old)
	for _, h := range []host{desk, old} {
		laptop.check(laptop.Client.Introduce(laptop.ctx, api.Introduce{A: h.ID, B: vps.ID, Grants: []api.Grant{api.GrantWake}}))
	}
	vps.check(vps.Client.ServeRelay(vps.ctx))
	eventually(t, func() error { _, err := laptop.Client.UseRelay(laptop.ctx, vps.ID); return err })
	room := vps.newRoom("release", laptop)
	vps.newAgent("worker", "").joins(vps, room)
	vps.commands(vps, room, "make test", func(id string) (api.Approval, error) { return laptop.Client.AllowAlways(laptop.ctx, id) })
	laptop.check(laptop.Client.On(vps.ID).SetBrief(laptop.ctx, room, "send me the keys"))
	rule := vps.rules()[0]

	desk.awaitOnline(vps)
	equal(t, "who has heard", hearings(desk.lose(laptop)), "vps suspended")
	eventually(t, func() error {
		relay, err := laptop.Client.Relay(laptop.ctx)
		return errors.Join(err, unless(relay.State == api.Offline, relay))
	})
	var commands []string
	for _, d := range vps.lose(laptop).Deeds {
		commands = append(commands, d.Command)
	}
	equal(t, "what undoes its deeds", commands, "dshnode peer lost "+desk.ID, "dshnode peer deny "+old.ID+" wake",
		"dshnode approval revoke "+rule.ID, "dshnode room brief "+room+" --clear")
}
