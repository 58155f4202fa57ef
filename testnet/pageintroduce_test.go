package testnet_test

import (
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/browser"
	"dshnode/testnet/must"
)

func TestPageIntroducesMachinesAndSetsTheirRelay(t *testing.T) {
	b, hosts := browse(t, "laptop", "desk", "vps")
	laptop, desk, vps := hosts[0], hosts[1], hosts[2]
	laptop.pairWith(desk, api.GrantManage, api.GrantWake)
	laptop.pairWith(vps, api.GrantManage, api.GrantWake)
	s := laptop.openPage(b)
	s.nav("peers")
	s.Click("#introduce [value=wake]", "")
	s.Click("#introduce [type=submit]", "")
	s.See("#introduce [data-answer]", "Paired desk with vps")

	pick := func(name, id string) { s.Until(`document.querySelector(%s).value = %s`, "#relay [name="+name+"]", id) }
	press := func(on host, button, answer string) {
		pick("on", on.ID)
		pick("relay", vps.ID)
		s.Click("#relay [value="+button+"]", "")
		s.See("#relay [data-answer]", answer)
	}
	press(vps, "serve", "relays for its peers")
	press(desk, "use", "uses the relay vps")
	s.Click("#relay [value=stop]", "") // on the node that is still chosen
	s.See("#relay [data-answer]", "is no relay")
	must.OK(t, unless(must.Get(desk.Client.Relay(desk.ctx))(t).Uses == nil, "the desk still uses a relay"))
	press(vps, "show", "relays for its peers")

	there := desk.openPage(b)
	there.nav("peers")
	there.See("[data-name=vps] [data-introducer]", "laptop")
	there.See("[data-name=vps] [data-granted]", "Wake")
}

func TestPageMakesATicketForARoom(t *testing.T) {
	b, hosts := browse(t, "alder", "birch")
	hosts[0].newRoom("release")
	maker, taker := hosts[0].openPage(b), hosts[1].openPage(b)
	maker.nav("peers")
	maker.choose("room", "release")
	maker.Click("#ticket [type=submit]", "")
	maker.See("[data-ticket]:has(output:not(:empty))", "makes the room shared")
	ticket := browser.Eval[string](maker.Tab, `document.querySelector("[data-ticket] output").textContent`)
	taker.nav("peers")
	taker.Type("#redeem textarea", "")
	taker.Paste(ticket)
	taker.Click("#redeem [type=submit]", "")
	taker.See("#redeem [data-answer]", "You have joined release. That room is shared")
}
