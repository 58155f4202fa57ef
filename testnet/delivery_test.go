package testnet_test

import (
	"context"
	"flag"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"dshnode/node/api"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
	"dshnode/testnet/tracker"
)

func TestMain(m *testing.M) {
	tracker.Main()
	rig.Isolate()
	// Most of these tests wait for other programs, so one for each core would leave a small machine idle.
	if err := flag.Set("test.parallel", strconv.Itoa(max(4, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
	// The highlighter's clock is the process's, and stops by itself a second after its last use.
	goleak.VerifyTestMain(withEveryControlUsed{m}, goleak.IgnoreAnyFunction("github.com/dlclark/regexp2/v2.runClock"))
}

func TestAMentionWakesARemoteSessionOnceItsPersonAllows(t *testing.T) {
	alder, birch := pair(t, "")
	shout, room := birch.newAgent("shout", "tr a-z A-Z"), alder.newRoom("release")
	member := alder.invite(room, shout)
	must.OK(t, unless(member.State == api.MemberHeld, member))
	refused(t, api.NotFound, api.Forbidden)(alder.Client.Decide(alder.ctx, birch.awaitApproval(api.AskInvite).ID, true))
	birch.decide(api.AskInvite, true)

	o := alder.wait(room, alder.post("RELEASE", "ship it", "@Shout"))
	equal(t, "replies", texts(o.Replies), "SHIP IT")
	reply := o.Replies[0]
	must.OK(t, unless(o.OK && reply.Author.ID == shout.ID && reply.ReplyTo == o.Message.ID && len(reply.Mentions) == 0, o))
	shout.awaitTurns(o.Message.ID)
	equal(t, "the link's messages", birch.texts(room), "ship it", "SHIP IT")
}

func TestAMessageForAnInvitedSessionIsHeldAndNeverASuccess(t *testing.T) {
	alder, birch := pair(t, "")
	room := alder.newRoom("release")
	for allow, want := range map[bool]api.DeliveryState{true: api.Done, false: api.Rejected} {
		a := birch.newAgent(string(want), "cat")
		alder.invite(room, a)
		m := alder.post(room, "may I?", a.ID)
		must.OK(t, unless(m.Deliveries[0].State == api.Held && m.Deliveries[0].Detail != "", m))
		birch.restart()
		equal(t, "turns before the answer", a.turns())

		birch.decide(api.AskInvite, allow)
		o := alder.wait(room, m)
		must.OK(t, unless(o.OK == allow && o.Message.Deliveries[0].State == want && (len(a.turns()) == 1) == allow, o))
	}
}

func TestTheSameKeyIsOneMessageAndOneTurn(t *testing.T) {
	alder, birch, room := linked(t, "bridge: {dedupeCapacity: 1}")
	a := birch.newAgent("worker", "true").joins(alder, room)
	var ids []string
	for _, sender := range []host{alder, birch} {
		p := api.Post{Text: "from " + sender.Name, Mentions: []string{"worker"}, Key: "k"}
		var impatient sync.WaitGroup
		for i := range 8 {
			impatient.Go(func() {
				ctx, cancel := context.WithTimeout(sender.ctx, 100*time.Microsecond<<i)
				defer cancel()
				_, _ = sender.Client.Post(ctx, room, p) // whether it arrived is what the client can't know
			})
		}
		impatient.Wait()
		first := sender.wait(room, sender.send(room, p)).Message
		ids = append(ids, first.ID, alder.ask(room, "another", "worker").ID)
		alder.restart()
		birch.restart()
		birch.awaitRoom(room, inState(api.Online))

		again := sender.send(room, p)
		must.OK(t, unless(again.ID == first.ID && again.Seq == first.Seq && again.Deliveries[0].State == api.Done, again))
		p.Text = "something else"
		refused(t, api.Conflict)(sender.Client.Post(sender.ctx, room, p))
	}
	a.awaitTurns(append(ids, alder.ask(room, "last", "worker").ID)...)
	equal(t, "messages", alder.texts(room), "from alder", "another", "from birch", "another", "last")
}

func TestAMentionIsPendingUntilItsHostReturns(t *testing.T) {
	alder, birch, room := linked(t, "")
	a := birch.newAgent("worker", "cat").joins(alder, room)
	birch.stop()
	m := alder.post(room, "when you are back", "worker")
	alder.restart()
	d := alder.awaitDelivery(room, m, api.Pending)
	must.OK(t, unless(d.Detail != "", d))

	birch.start()
	equal(t, "replies", texts(alder.wait(room, m).Replies), "when you are back")
	a.awaitTurns(m.ID)
}

func TestAMentionThatNobodyTakesExpiresAndNeverRuns(t *testing.T) {
	alder, birch, room := linked(t, "room: {deliveryTTL: 2s}")
	a := birch.newAgent("worker", "cat").joins(alder, room)
	birch.stop()
	alder.restart() // so that no poll is parked, which could be thought to have carried it
	o := alder.wait(room, alder.post(room, "too late", "worker"))
	must.OK(t, unless(!o.OK && o.Message.Deliveries[0].State == api.Expired, o))

	birch.start()
	birch.awaitRoom(room, func(r api.Room) bool { return r.State == api.Online && r.Cached == 1 })
	sent := birch.direct(api.Send{To: "worker", Text: "behind it in the inbox"})
	a.awaitTurns(sent.MessageID)
}

func TestBadPostsAreRefusedAndPostNothing(t *testing.T) {
	alder, birch, room := linked(t, "")
	a := birch.newAgent("worker", "true").joins(alder, room)
	birch.newAgent("outsider", "true")
	for _, sender := range []host{alder, birch} {
		for _, c := range []struct {
			post api.Post
			want api.Code
		}{
			{api.Post{Text: "hi", Mentions: []string{"worker", "nobody"}}, api.NotFound},
			{api.Post{Text: "hi", Mentions: []string{"outsider"}}, api.NotFound},
			{api.Post{Text: "hi", ReplyTo: api.MessageID.New()}, api.NotFound},
			{api.Post{Text: ""}, api.Invalid},
			{api.Post{Text: "caf\xe9"}, api.Invalid},
			{api.Post{Text: strings.Repeat("x", api.MaxText+1)}, api.Limit},
		} {
			refused(t, c.want)(sender.Client.Post(sender.ctx, room, c.post))
		}
		refused(t, api.NotFound)(sender.Client.Post(sender.ctx, "no such room", api.Post{Text: "hi"}))
	}
	refused(t, api.Forbidden, api.NotFound)(birch.Client.Post(birch.ctx, room, api.Post{Text: "hi", As: "outsider"}))
	a.awaitTurns(birch.ask(room, "good", "worker").ID)
	equal(t, "messages", alder.texts(room), "good")
}

func TestTheLongestMessageArrivesWhole(t *testing.T) {
	alder, birch, room := linked(t, "")
	birch.newAgent("echo", "cat").joins(alder, room)
	// Characters that JSON writes as six bytes, among others that are easily damaged.
	text := "\uFEFF世\r\n\x00 "
	text += strings.Repeat("\x1b", api.MaxText-len(text))
	for _, sender := range []host{alder, birch} {
		o := sender.wait(room, sender.post(room, text, "echo"))
		if got := texts(o.Replies); o.Message.Text != text || len(got) != 1 || got[0] != text {
			t.Errorf("from %s: the text came back changed, with %d replies", sender.Name, len(got))
		}
	}
}

func TestAStoppedNodeInterruptsItsTurnAndKeepsItsInbox(t *testing.T) {
	alder, birch, room := linked(t, "")
	a := birch.newAgent("worker", "cat").joins(alder, room)
	a.hold()
	first, second := alder.post(room, "first", "worker"), alder.post(room, "second", "worker")
	a.awaitTurns(first.ID)
	alder.awaitDelivery(room, first, api.Running)
	alder.awaitDelivery(room, second, api.Delivered)

	birch.stop()
	a.release()
	birch.start()
	alder.awaitDelivery(room, second, api.Done)
	alder.awaitDelivery(room, first, api.Interrupted)
	a.awaitTurns(first.ID, second.ID)

	birch.check(birch.Client.RetrySession(birch.ctx, "worker"))
	alder.awaitDelivery(room, first, api.Done)
	a.awaitTurns(first.ID, second.ID, first.ID)
	equal(t, "messages", alder.texts(room), "first", "second", "second", "first")
}

func TestAHungTurnCanBeCancelled(t *testing.T) {
	alder, birch, room := linked(t, "")
	a := birch.newAgent("worker", "cat").joins(alder, room)
	a.hold()
	m := alder.post(room, "hang", "worker")
	a.awaitTurns(m.ID)
	birch.check(birch.Client.CancelSession(birch.ctx, "worker"))
	o := alder.wait(room, m)
	must.OK(t, unless(!o.OK && o.Message.Deliveries[0].State == api.Interrupted && len(o.Replies) == 0, o))
	a.release()
	a.awaitTurns(m.ID, alder.ask(room, "next", "worker").ID)
}

func TestASilentTurnTimesOut(t *testing.T) {
	alder, birch, room := linked(t, "bridge: {silenceTimeout: 200ms}")
	birch.newAgent("worker", "sleep 1000").joins(alder, room)
	o := alder.wait(room, alder.post(room, "hang", "worker"))
	d := o.Message.Deliveries[0]
	must.OK(t, unless(!o.OK && (d.State == api.Failed || d.State == api.Interrupted) && d.Detail != "", o))
}

func TestTheRoomLearnsHowATurnEndedAndNothingPrivate(t *testing.T) {
	alder, birch, room := linked(t, "")
	bystander := alder.newAgent("bystander", "cat").joins(alder, room)
	birch.newAgent("quiet", "echo private-words >&2").joins(alder, room)
	birch.newAgent("broken", "echo private-words; pwd >&2; exit 3").joins(alder, room)
	birch.newAgent("shelved", "cat").joins(alder, room)
	birch.check(birch.Client.ArchiveSession(birch.ctx, "shelved", true))

	for alias, want := range map[string]api.Delivery{
		"quiet":   {State: api.Done, Detail: "no reply"},
		"broken":  {State: api.Failed, Detail: "exit status 3"},
		"shelved": {State: api.Rejected, Detail: "archived"},
	} {
		o := alder.wait(room, alder.post(room, "go", alias))
		d := o.Message.Deliveries[0]
		must.OK(t, unless(d.State == want.State && strings.Contains(d.Detail, want.Detail) && o.OK == (d.State == api.Done), o))
		must.OK(t, unless(len(o.Replies) == 0 && !strings.Contains(d.Detail, "private-words") && !strings.Contains(d.Detail, birch.Home), o))
	}
	log, err := birch.Client.Transcript(birch.ctx, "quiet", 0, 0)
	must.OK(t, err)
	must.OK(t, unless(len(log.Entries) > 1 && log.Entries[1].Text == "private-words\n", log))

	// Neither the failure, nor the joins, nor its name in a text has woken the bystander.
	m := alder.post(room, "@bystander and @all, wake up")
	must.OK(t, unless(len(m.Deliveries) == 0 && len(m.Warnings) > 0, m))
	bystander.awaitTurns(alder.ask(room, "now", "bystander").ID)
}
