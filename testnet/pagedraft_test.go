package testnet_test

import (
	"testing"

	"dshnode/node/api"
	"dshnode/testnet"
	"dshnode/testnet/browser"
)

func TestPageResendsARefusedPostWhole(t *testing.T) {
	b, hosts := browser.Start(t), cluster(t, testnet.Named("alder", "birch")...)
	alder, birch := hosts[0], hosts[1]
	alder.pairWith(birch)
	room := alder.newRoom("release", birch)
	short, long := alder.newAgent("sh", "true").joins(alder, room), alder.newAgent("shout", "true").joins(alder, room)
	unnamed, leaver := alder.newAgent("unnamed", "true").joins(alder, room), alder.newAgent("leaver", "true").joins(alder, room)
	question := alder.post(room, "ready?")
	s := birch.openRoom(b, room)
	s.See("[data-message]", "ready?")

	birch.Partition(alder.Node)
	s.See("[data-banner=stale]", "")
	birch.send(room, api.Post{
		Text: "好\r\n@shout @shy @sh @leaver", Mentions: []string{short.ID, long.ID, unnamed.ID, leaver.ID}, ReplyTo: question.ID,
	})
	alder.check(alder.Client.RemoveMember(alder.ctx, room, leaver.ID))
	birch.Heal(alder.Node)
	s.See("[data-happening=removed]", "leaver")
	for range 2 { // a double click must not double the text
		s.Click("[data-state=refused] [data-redraft]", "")
	}
	s.draftIs("@unnamed 好\n@shout @shy @sh @leaver")
	s.Until(`[...document.querySelectorAll("#mirror mark")].map(m => m.textContent).join() === "@unnamed,@shout,@sh,@leaver"`)
	s.See("#wakes .gone", "leaver")
	s.See("#replying", "ready?")
	s.Press("\b\b\b\b\b\b\b\b\r")
	s.See("[data-message][data-state=committed]", "@shy")
	s.Gone("[data-message][data-state=refused]", "")
	all, _ := alder.read(room)
	sent := all[len(all)-1]
	equal(t, "the mentions", sent.Mentions, unnamed.ID, long.ID, short.ID)
	equal(t, "what it answers", []string{sent.ReplyTo}, question.ID)
}

func TestPageKeepsWhatAnotherTabWroteDuringAPost(t *testing.T) {
	b, alder := browser.Start(t), cluster(t, testnet.Named("alder")...)[0]
	room := alder.newRoom("release")
	s := alder.openRoom(b, room)
	s.Until(`(real => window.fetch = async (url, options) => {
		if (String(url).endsWith("do/post")) await new Promise(resume => window.resume = resume);
		return real(url, options);
	})(window.fetch.bind(window))`)
	s.Type("#text", "first\r")
	// This is all that a tab sees of another's typing.
	s.Until(`(key => window.resume && (localStorage.setItem(key, JSON.stringify({text: "second", mentions: [], key: "k"})),
		dispatchEvent(new StorageEvent("storage", {key})), resume(), true))(%s)`, "draft "+room)
	s.Gone("#composer[aria-busy]", "")
	equal(t, "the draft", []string{browser.Eval[string](s.Tab, `document.querySelector("#text").value`)}, "second")
}

func TestPageDoesNotPromiseThatAllWakesAClosedSession(t *testing.T) {
	b, alder := browser.Start(t), cluster(t, testnet.Named("alder")...)[0]
	room := alder.newRoom("release")
	alder.newAgent("shout", "true").joins(alder, room)
	seat, err := alder.Client.Attach(alder.ctx, api.Attachment{Program: api.AnyMCP, Conversation: "c", Title: "away"})
	must(t, err)
	alder.check(alder.Client.Invite(alder.ctx, room, api.Invitation{Session: seat.Session.ID}))
	s := alder.openRoom(b, room)
	s.Type("#text", "@all\r")
	s.See("#wakes", "shout")
	promised := browser.Eval[string](s.Tab, `document.querySelector("#wakes .wakes").textContent`)
	var woken []string
	for _, d := range alder.post(room, "go", "all").Deliveries {
		woken = append(woken, d.Alias)
	}
	equal(t, "who is woken", woken, "shout")
	equal(t, "who was said to be", []string{promised}, "shout")
}
