package testnet_test

import (
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/must"
)

func TestPageBriefsRenamesAndCoversAllRooms(t *testing.T) {
	b, alder, birch, room := browseRoom(t)
	birch.openRoom(b, room).Gone("#set-brief", "")
	s := alder.openRoom(b, room)
	s.Click(".bar [data-open=drawer]", "")
	s.Type("#set-brief textarea", "<b>test first</b>")
	s.Click("#set-brief button", "")
	s.Click("#brief summary", "")
	s.See("#brief pre", "<b>test first</b>")
	s.Click(".bar [data-open=drawer]", "")
	s.Until(`document.querySelector("#rename-room [name=name]").value = "launch"`)
	s.Click("#rename-room button", "")
	s.See("h1", "launch")
	s.See("[data-happening=renamed]", "alder renamed the room to launch")

	must.Get(alder.Client.Step(alder.ctx, room, api.TaskRequest{To: birch.ID, Text: "fix the docs"}))(t)
	alder.post(alder.newRoom("notes"), "fix the notes")
	s.nav("search")
	s.Until(`document.querySelector("#since [name=since]").value = "2000-01-01T00:00"`)
	s.Click("#since button", "")
	s.See("#log", "fix the docs")
	s.nav("rooms")
	s.Click("[data-across=tasks]", "")
	s.See("[data-task]", "fix the docs")
	s.Click("[data-across=search]", "")
	s.Type("#search-all [name=q]", "fix\r")
	s.See(".found-in", "launch")
	s.See(".found-in", "fix the notes")
}
