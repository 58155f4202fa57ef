package testnet_test

import (
	"testing"

	"dshnode/node/api"
)

func TestPageReportsALostMachineAndUndoesWhatItDid(t *testing.T) {
	b, hosts := browse(t, "desk", "laptop", "vps")
	desk, laptop, vps := hosts[0], hosts[1], hosts[2]
	for _, pair := range [][2]host{{desk, laptop}, {vps, laptop}, {vps, desk}} {
		pair[0].pairWith(pair[1], api.GrantManage)
	}
	room := laptop.newRoom("notes", desk)
	desk.awaitCached(room, laptop.post(room, "worth keeping"))
	laptop.check(laptop.Client.On(vps.ID).NewSession(laptop.ctx, api.NewSession{Title: "planted", Workspace: t.TempDir(), Command: []string{"true"}}))

	s := desk.openPage(b)
	s.nav("peers")
	s.Click("[data-peer][data-name=laptop] button", "Report lost")
	s.confirm("Report laptop lost")
	s.See("[data-lost=laptop] [data-hearing=suspended]", "vps")

	s = desk.openRoom(b, room)
	s.Click("[data-open=export]", "")
	s.See("#export-cached", "the newest 1 of the 1 messages")
	s.Press("\x1b")
	s.nav("search")
	s.Until(`document.querySelector("#only-cached input").checked`)
	s.Type("#search [name=q]", "keeping\r")
	s.See("#hits", "worth keeping")
	s.nav("peers")
	s.Click("[data-lost=laptop] button", "It isn’t lost")
	s.confirm("It is no peer until you pair again")
	s.Gone("[data-lost]", "")

	s = vps.openPage(b)
	s.See("[data-item=lost]", "desk has reported laptop lost")
	s.See("[data-item=deed]", "laptop made the session planted")
	s.Click("[data-item=deed] button", "Undo")
	s.confirm("Archive the session planted")
	s.Gone("[data-item=deed]", "")
	s.Click("[data-item=lost] a", "")
	s.Click("[data-peer][data-name=laptop] button", "Trust again")
	s.confirm("Trust laptop again")
	s.Gone("[data-lost]", "")
	s.See("[data-peer][data-name=laptop][data-state=online]", "")
}
