package testnet_test

import (
	"html"
	"strings"
	"testing"
	"time"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/testnet"
	"dshnode/testnet/browser"
)

func TestPageShowsAndCopiesATextAsItWasTyped(t *testing.T) {
	b, hosts := browse(t, "alder")
	alder := hosts[0]
	room, typed := alder.newRoom("release"), "\nC:\\*.go and 2*3*4 <b>\r\n```sh\nls\n```"
	alder.post(room, "404. Not found\n123456789. Far")
	m := "#message-" + alder.post(room, typed).ID
	s := alder.openRoom(b, room)
	s.Permit("clipboard-read", "clipboard-write")
	equal(t, "the numbers", browser.Eval[[]int](s.Tab, `[...document.querySelectorAll(".prose li")].map(li => li.value)`), 404, 123456789)
	s.Until(`(list => parseFloat(getComputedStyle(list).paddingLeft) >= Object.assign(document.createElement("canvas").getContext("2d"),
		{font: getComputedStyle(list).font}).measureText("123456789. ").width)(document.querySelector(".prose ol"))`)
	copied := func(button, want string) {
		s.Click(m+button, "")
		s.Until(`navigator.clipboard.readText().then(text => text === %s)`, want)
	}
	copied(" .prose [data-copy]", "ls\n")
	s.Click(m+" [data-show-typed]", "")
	s.caughtUp(alder)
	s.See(m+" .typed", typed)
	s.Gone(m+" .prose", "")
	copied(" .typed [data-copy]", typed)
}

func TestPageShowsThePartOfAHitThatHasItsWords(t *testing.T) {
	b, hosts := browse(t, "alder")
	alder := hosts[0]
	room, filler := alder.newRoom("release"), strings.Repeat("filler\n\n", 500)
	alder.post(room, filler+"the ＳＴＲＡẞＥ is long\n\n"+filler+"and a Cafe\u0301 too")
	for range 60 {
		alder.post(room, "later")
	}
	s := alder.openRoom(b, room)
	s.nav("search")
	s.Type("#search [name=q]", "")
	s.Paste("café strasse")
	s.Press("\r")
	s.inSight("#hits mark", "Cafe")
	equal(t, "the marks", s.texts("#hits mark"), "ＳＴＲＡẞＥ", "Cafe\u0301")
	s.Click("#hits header a", "")
	s.inSight("[data-message]", "is long")
}

func TestPageIsFirstPaintedInTheBrowsersZone(t *testing.T) {
	b, hosts := browse(t, "alder")
	alder := hosts[0]
	room := alder.newRoom("release")
	m := alder.post(room, "hello")
	s := alder.openPage(b)
	s.SetLook(browser.Look{Zone: "Asia/Kathmandu"})
	s.Reload()
	served := browser.Eval[string](s.Tab, `fetch(%s).then(r => r.text())`, "room?id="+room)
	contains(t, "the view as it is served", html.UnescapeString(served), m.SentAt.In(time.FixedZone("", (5*60+45)*60)).Format(time.RFC3339))
}

func TestPageTranslatesWhatTheNodeSays(t *testing.T) {
	t.Parallel()
	b := browser.Start(t)
	hosts := cluster(t, testnet.Spec{Name: "甲", Engines: []engine.Engine{commander{}}}, testnet.Spec{Name: "乙"}, testnet.Spec{Name: "丙"})
	here, away, guest := hosts[0], hosts[1], hosts[2]
	here.pairWith(away, api.GrantWake)
	here.pairWith(guest)
	room := here.newRoom("发布")
	asker, sleeper := here.newAgent("提问", "").joins(here, room), away.newAgent("沉睡", "true").joins(here, room)
	held := guest.newAgent("待批", "true")
	here.invite(room, held)
	guest.check(guest.Client.Send(guest.ctx, api.Send{Peer: here.ID, To: asker.ID, Text: "你好"}))
	away.stop()
	here.post(room, "一", asker.ID, sleeper.ID, held.ID)
	here.check(here.Client.Step(here.ctx, room, api.TaskRequest{To: asker.ID, Text: "二"}))

	s := here.openPage(b)
	s.SetLook(browser.Look{Language: "zh-CN"})
	english := func(view, awaited string) {
		t.Helper()
		s.Go(s.home + view)
		s.See("main", awaited)
		equal(t, "the English in "+view, browser.Eval[[]string](s.Tab, `document.querySelector("main").innerText.match(/[a-z]+ [a-z]+ [a-z]+.*/gi) ?? []`))
	}
	english("room?id="+room, "正在等待 甲 上的用户允许它运行命令")
	english("room?id="+room, "乙 自 ")
	english("session?id="+asker.ID, "正在等待运行命令的权限")
	english("approvals", "用一条私信唤醒")
	here.check(here.Client.CancelSession(here.ctx, asker.ID))
	english("room?id="+room, "用户取消了这个回合")
	english("audit?id="+room, "")
	english("peers", "离线")
	english("room?id=无", "没有房间")
	s.Expect("status of 404")
}
