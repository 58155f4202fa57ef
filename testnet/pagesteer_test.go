package testnet_test

import (
	"os"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/browser"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
)

func TestPageSendsNow(t *testing.T) {
	b, hosts := browse(t, "alder")
	alder := hosts[0]
	room := alder.newRoom("release")
	shout := alder.newAgent("shout", "tr a-z A-Z").joins(alder, room)
	shout.hold()
	s := alder.openRoom(b, room)
	s.Type("#text", "@sh\rslow\r")
	s.See(delivery(api.Running), "shout")
	s.Click("#now", "")
	s.Type("#text", "@sh\rstop\r")
	s.See(delivery(api.Interrupted), "shout")
	s.See(delivery(api.Running), "shout")
	s.See("#now[aria-pressed=false]", "")

	s = alder.openSession(b, shout)
	s.Type("#text", "later\r")
	s.See("[data-sent][data-state=delivered]", "later")
	s.Click("#now", "")
	s.Type("#text", "first\r")
	s.See("[data-entry=message]", "first")
	shout.release()
	s.See("[data-entry=output]", "LATER")
	equal(t, "the answers", s.texts("[data-entry=output] .prose"), "FIRST", "LATER")
}

func TestPagePausesAndRetriesHereAndOnAManagedPeer(t *testing.T) {
	for i, where := range []string{"here", "on a peer"} {
		t.Run(where, func(t *testing.T) {
			b, hosts := browse(t, "alder", "birch")
			hosts[0].pairWith(hosts[1], api.GrantManage, api.GrantWake)
			shout := hosts[i].newAgent("shout", "[ -e mended ] && tr a-z A-Z")
			s := hosts[0].openSession(b, shout)
			s.Click("#pause-session button", "")
			s.See("[data-banner=paused]", "A person paused it")
			s.Type("#text", "one\rtwo\rthree\r")
			s.See("#inbox", "3")
			equal(t, "the turns", shout.turns())
			s.Click("#resume-session button", "")

			s.Click("#failed summary", "3")
			must.OK(t, os.WriteFile(shout.file("mended"), nil, 0o600))
			s.Click("[data-failed]:nth-child(2) button", "")
			s.See("[data-entry=output]", "TWO")
			s.See("#failed summary", "2")
			s.Click("#retry-all button", "")
			s.See("[data-entry=output]", "THREE")
			equal(t, "the answers", s.texts("[data-entry=output] .prose"), "TWO", "ONE", "THREE")
			s.Gone("#failed", "")

			s.Go(s.home + "sessions" + []string{"", "?on=" + hosts[1].ID}[i])
			s.Click("#pause-all button", "")
			s.See("[data-session][data-state=paused]", "Paused until it is resumed")
			s.Click("#resume-all button", "")
			s.Gone("[data-session][data-state=paused]", "")
		})
	}
}

func TestPagePausesARoomAndSaysWhomItCouldNot(t *testing.T) {
	b, alder, birch, room := browseRoom(t, api.GrantWake)
	ours, theirs := alder.newAgent("ours", "true").joins(alder, room), birch.newAgent("theirs", "true").joins(alder, room)
	s := alder.openRoom(b, room)
	s.Click("[data-open=drawer]", "")
	s.Click("#steer-room button", "Pause")
	s.See("#steer-room .answer", "ours: paused. theirs: birch has not given this node the grant manage")
	must.OK(t, unless(ours.session().Paused != nil && theirs.session().Paused == nil, ours.session()))
	s.Click("#steer-room button", "Resume")
	s.See("#steer-room .answer", "ours: resumed")
	must.OK(t, unless(ours.session().Paused == nil, ours.session()))
}

func TestPageRetriesAnEarlierDeliveryInARoom(t *testing.T) {
	b, hosts := browse(t, "alder")
	alder := hosts[0]
	room := alder.newRoom("release")
	shout := alder.newAgent("shout", "[ -e mended ] && tr a-z A-Z").joins(alder, room)
	first := alder.post(room, "first", "shout")
	alder.awaitDelivery(room, alder.post(room, "second", "shout"), api.Failed)
	must.OK(t, os.WriteFile(shout.file("mended"), nil, 0o600))
	s := alder.openRoom(b, room)
	s.Click("#message-"+first.ID+" [data-control=retry-delivery] button", "")
	s.See("[data-message] .prose", "FIRST")
}

func TestPageShowsASessionsRepliesAndResetsIt(t *testing.T) {
	t.Parallel()
	b, engine := browser.Start(t), newBackend(t, "deepseek")
	alder := cluster(t, engine.spec("alder", ""))[0]
	writer := alder.newModelAgent("writer")
	s := alder.openSession(b, writer)
	s.Type("#text", engine.cue(model.Steps(
		model.Call("session_send", map[string]any{"to": alder.ID, "text": "Half way there."}), model.Say("All done."),
	))+"\r")
	s.See("[data-entry=reply]", "Half way there.")
	s.See("[data-entry=output]", "All done.")
	s.See("[data-entry=end][data-state=done]", "")

	s.Click("[data-open=reset]", "")
	s.Type("#reset [name=model]", "another\r")
	s.See(".bar", "another")
	s.See("[data-entry=output]", "All done.")
}

func TestPageDrainsItsNode(t *testing.T) {
	b, hosts := browse(t, "alder")
	alder := hosts[0]
	shout := alder.newAgent("shout", "true")
	shout.hold()
	s := alder.openSession(b, shout)
	s.Type("#text", "work\r")
	s.See("[data-entry=message]", "work")
	s.Click("[data-open=settings]", "")
	s.Click("#drain button", "")
	s.confirm("once its running turns have ended")
	s.See("[data-banner=draining]", "shout")
	s.Gone("[data-warning]", "")
	s.Expect("net::ERR_")
	s.Expect("status of 503")
	shout.release()
	s.See("#lost", "")
}
