package testnet_test

import "testing"

func TestPageMakesAndRevokesAPass(t *testing.T) {
	b, alder, birch, room := browseRoom(t)
	birch.openRoom(b, room).Gone("#passes", "")
	s := alder.openRoom(b, room)
	s.Click(".bar [data-open=drawer]", "")
	s.Click("#make-pass summary", "")
	s.Type("#new-pass [name=name]", "<b>ci")
	s.Click("#new-pass button", "")
	s.See("#new-pass .answer", "names no member")
	s.Click("#new-pass .check", "birch")
	s.Click("#new-pass button", "")
	s.See("[data-pass]", "@birch")
	s.See("#new-pass .answer", "The room is now shared. It works only on the owner’s own network.")
	s.Until(`document.querySelector("[data-pass] output").textContent.length > 100`)
	s.Click("[data-control=copy-pass]", "")
	s.See("#toast", "Copied")
	s.See(".members [data-alias='<b>ci']", "Guest")
	s.See("#transfer", "Its passes end")
	s.Gone("#picker [data-kind=guest]", "")

	s.Click("[data-control=revoke-pass] button", "")
	s.Click("#confirm [value=yes]", "")
	s.Gone("[data-pass]", "")
	s.See("[data-happening=removed]", "its pass was revoked by alder")
}
