package testnet_test

import (
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/browser"
	"dshnode/testnet/must"
)

func TestPageOpensAtTheInboxAndDealsWithEachItem(t *testing.T) {
	b, alder, birch := browseCommands(t, api.GrantManage, api.GrantWake)
	s := alder.openPage(b)
	s.See("body[data-view=inbox] .steps", "Start a session")
	room := alder.newRoom("release", birch)
	s.See("#clear", "Nothing waits for you")

	tests, broken, idle := birch.newAgent("tests", flaky).joins(alder, room), birch.newAgent("<b>lint", flaky).joins(alder, room), birch.newAgent("docs", flaky).joins(alder, room)
	sleeper := alder.newAgent("sleeper", "true")
	alder.asks(room, "make all")
	m := alder.post(room, "run them", tests.ID)
	alder.post(room, "lint it", broken.ID)
	idle.hold()
	task := must.Get(alder.Client.Step(alder.ctx, room, api.TaskRequest{To: idle.ID, Text: "write the notes"}))(t)
	idle.awaitTurns(task.ID)
	birch.check(birch.Client.CancelSession(birch.ctx, idle.ID))
	alder.check(alder.Client.PauseSession(alder.ctx, sleeper.ID))
	for _, text := range []string{"<i>look</i> at this", "and this", "and that"} {
		birch.post(room, text, alder.ID)
	}
	s.See(`[data-inbox="8"]`, "8")
	s.SetLook(browser.Look{Height: 1600})
	s.See("[data-item=mention] blockquote", "<i>look</i> at this")
	s.See("[data-item=delivery] h2", "alder got no answer from <b>lint")
	left := func(n string) { s.See(`[data-inbox="`+n+`"]`, n) }

	s.Click("[data-approval] [value=deny]", "")
	left("7")
	s.Click("[data-item=paused] button", "Resume")
	left("6")
	tests.mend()
	s.Click("[data-control=retry-item]:has([value="+m.ID+"]) button", "")
	alder.awaitDelivery(room, m, api.Done)
	left("5")
	s.Click("[data-control=cancel-item] button", "")
	s.confirm("Cancel this task")
	left("4")
	equal(t, "the task", []api.TaskState{must.Get(alder.Client.Task(alder.ctx, room, task.ID, api.Follow{}))(t).State}, api.TaskCancelled)
	s.Click("[data-item=mention] button", "Mark as read")
	left("3")
	s.Click("#dismiss-all button", "")
	s.confirm("Nothing is retried")
	s.See("#clear", "")

	birch.post(room, "one more", alder.ID)
	s.Click("[data-item=mention] [data-place]", "release")
	s.inSight(".calls-me", "one more")
	s.Gone("[data-inbox]", "")
}
