package testnet_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/testnet"
	"dshnode/testnet/browser"
	"dshnode/testnet/must"
)

// busyDesk returns a node that has something of every kind to show, and the addresses of its views.
// No text of a user's has three words in a row, so those that do are the page's own.
func busyDesk(t *testing.T) (desk host, views []string) {
	asking := []engine.Engine{commander{}}
	hosts := cluster(t, testnet.Spec{Name: "desk", Engines: asking}, testnet.Spec{Name: "build-server-frankfurt", Engines: asking},
		testnet.Spec{Name: "nas"}, testnet.Spec{Name: "laptop"}, testnet.Spec{Name: "old-tablet"})
	desk, vps, nas, laptop, tablet := hosts[0], hosts[1], hosts[2], hosts[3], hosts[4]
	for _, other := range []host{vps, nas, laptop} {
		desk.pairWith(other, api.GrantManage, api.GrantWake)
	}
	laptop.pairWith(tablet, api.GrantManage)
	laptop.pairWith(vps, api.GrantManage)
	laptop.check(laptop.Client.Introduce(laptop.ctx, api.Introduce{A: desk.ID, B: tablet.ID, Grants: []api.Grant{api.GrantManage}}))
	laptop.check(laptop.Client.On(desk.ID).NewSession(laptop.ctx, api.NewSession{Title: "nightly-dependency-upgrades", Workspace: t.TempDir(), Command: []string{"true"}}))
	notes := laptop.newRoom("notes", desk)
	desk.awaitCached(notes, laptop.post(notes, "hello again"))

	room := desk.newRoom("release", vps)
	reviewer := desk.newAgent("reviewer", "").joins(desk, room)
	desk.send(room, api.Post{Text: "```sh\nls\n```", ReplyTo: desk.post(room, "hello").ID})
	vps.check(vps.Client.Step(vps.ctx, room, api.TaskRequest{To: desk.ID, Text: "a job"}))
	desk.check(desk.newJob(room, reviewer.ID, desk.ID).Post(desk.ctx, room, api.Post{Text: "make all", Mentions: []string{reviewer.ID}}))
	desk.awaitApproval(api.AskPermission)
	desk.check(desk.Client.NewRoomTicket(desk.ctx, nil, 0, room))
	deploys := vps.newRoom("deploys")
	vps.post(deploys, "make deploy", vps.newAgent("deployer", "").joins(vps, deploys).ID)

	vps.lose(laptop)
	desk.lose(tablet)
	desk.awaitRoom(notes, func(r api.Room) bool { return r.State != api.Online })
	in := "?id=" + room
	return desk, []string{
		"", "rooms", "all-tasks", "all-search?q=hello", "approvals", "audit", "sessions", "sessions?on=" + vps.ID, "session?id=" + reviewer.ID, "peers",
		"tasks" + in, "search" + in + "&q=hello", "replay" + in, "audit" + in, "search?id=" + notes + "&q=hello&cached=on", "room?id=" + notes, "room" + in,
	}
}

// misfits lists what is wrong with the open dialog, or else with the view.
const misfits = `(top => {
	top.querySelectorAll("details").forEach(details => details.open = true);
	const shown = selector => [top, ...top.querySelectorAll("*")].filter(e => e.matches(selector) && e.checkVisibility());
	const each = (fault, elements) => elements.map(e => fault + ": " + e.outerHTML.slice(0, 200));
	return [
		each("too small", shown("a:not(.skip, .prose a), button, select, textarea, summary, .check, input:not([type=checkbox])")
			.filter(e => (r => r.width < 44 || r.height < 44)(e.getBoundingClientRect()))),
		each("too wide", shown("body, dialog, main, .sheet, .list, .panel, #log").filter(e => e.scrollWidth > e.clientWidth)),
		each("cut short", shown(":is([data-lost], #passes, #browsers, #tickets) .what > *").filter(e => e.scrollWidth > e.clientWidth)),
		each("id in use", shown("[id]").filter(e => document.getElementById(e.getAttribute("id")) !== e)),
		document.documentElement.lang === "en" ? [] : top.innerText.replace(/“.*?”/g, "").match(/(?<![\w-])[a-z]+ [a-z]+ [a-z]+.*/gi) ?? [],
	].flat();
})(document.querySelector("dialog[open]") ?? document.body)`

func TestPageFitsAPhone(t *testing.T) {
	t.Parallel()
	b := browser.Start(t)
	desk, views := busyDesk(t)
	s := desk.openPage(b)
	s.See("[data-item=deed]", "")
	s.See("[data-item=approval]", "")
	keep := flag.Lookup("test.artifacts").Value.String() == "true"
	for _, language := range []string{"en", "zh-CN"} {
		look := browser.Look{Touch: true, Width: 390, Height: 844, Language: language, Dark: language != "en"}
		s.SetLook(look)
		for i, view := range views {
			inspect := func(dialog string) {
				if faults := append(browser.Eval[[]string](s.Tab, misfits), s.Unnamed()...); len(faults) > 0 {
					t.Errorf("in %s, %q %s:\n%s", language, view, dialog, strings.Join(faults, "\n"))
				}
				if keep {
					whole := look
					whole.Height += browser.Eval[int64](s.Tab, `Math.max(0, ...[...document.querySelectorAll(".sheet, #log, dialog[open]")].map(e => e.scrollHeight - e.clientHeight))`)
					s.Screenshot(filepath.Join(t.ArtifactDir(), fmt.Sprintf("%s-%02d%s.png", language, i, dialog)), whole)
					s.SetLook(look)
				}
			}
			s.Go(s.home + view)
			s.See("body[data-ready]", "")
			inspect("")
			// Those outside main are in every view, and those that ask a question are empty until then.
			dialogs := `[...document.querySelectorAll((%s ? "" : "main ") + "dialog[id]:not([role])")].map(dialog => dialog.id)`
			for _, id := range browser.Eval[[]string](s.Tab, dialogs, view == "") {
				s.Until(`(document.querySelector("dialog[open]")?.close(), document.getElementById(%s).showModal(), true)`, id)
				inspect("-" + id)
			}
		}
	}
	must.OK(t, unless(browser.Eval[bool](s.Tab, `getComputedStyle(document.querySelector("#notify")).display === "none"`), "a phone is offered desktop notifications"))
	s.Reload()
	s.Type("#text", "one\rtwo")
	s.draftIs("one\ntwo")
	s.Click("#composer [type=submit]", "")
	s.See("[data-message]", "two")
}
