package bridge

import (
	"testing"
	"testing/synctest"

	"dshnode/node/api"
)

func TestAWakeConfinesIfItsOriginWasOrIsUntrusted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := newRig(t, "alder"), newRig(t, "birch")
		s := a.session("worker")
		free, inRoom := api.Confinement{}, api.Confinement{Room: "room"}
		now := func() api.Confinement { return must(a.Confinement(s)) }
		equal(t, now(), free)
		equal(t, codeOf(a.Confinement("worker")), api.NotFound)

		a.mention(s, "hold")
		equal(t, now(), free)
		a.room.shared.Store(true)
		equal(t, now(), inRoom)
		a.mention(s, "hi")
		a.proceed()
		a.room.shared.Store(false)
		a.restart()
		equal(t, now(), inRoom)
		a.send("", api.Send{To: s, Text: "hi"})
		equal(t, now(), free)

		sender := b.session("sender")
		pair(a, b)
		b.send(sender, api.Send{Peer: "alder", To: s, Text: "hi"})
		equal(t, now(), free)
		a.decide(api.AskSend, true)
		pair(a, b, api.GrantWake)
		equal(t, now().Sender.ID, sender)
		b.send(sender, api.Send{Peer: "alder", To: s, Text: "hi"})
		equal(t, now(), free)
		pair(a, b)
		equal(t, now().Sender.Node, b.cfg.Self)
	})
}
