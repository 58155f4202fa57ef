package testnet_test

import (
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
)

func TestAWaitingSenderGetsAnAnswerThatWasQueued(t *testing.T) {
	t.Parallel()
	engine := newBackend(t, "deepseek")
	hosts := cluster(t, engine.spec("alder", ""), engine.spec("birch", ""))
	alder, birch := hosts[0], hosts[1]
	alder.pairWith(birch, api.GrantWake)
	writer := birch.newModelAgent("writer")
	birch.check(birch.Client.PauseSession(birch.ctx, writer.ID))
	send := api.Send{Peer: birch.ID, To: writer.ID, Text: engine.cue(model.Steps(model.Say("All done.")))}
	sent := must.Get(alder.Client.Send(alder.ctx, send))(t)

	birch.Partition(alder.Node)
	birch.check(birch.Client.ResumeSession(birch.ctx, writer.ID))
	eventually(t, func() error {
		log := must.Get(birch.Client.Deliveries(birch.ctx, 0))(t)
		return unless(strings.HasPrefix(log[0].Detail, "the answer is on its way"), log)
	})
	away := must.Get(alder.Client.SendOutcome(alder.ctx, api.FollowSend{Message: sent.MessageID, Peer: birch.ID}))(t)
	must.OK(t, unless(away.State == api.Pending && !away.Settled, away))

	birch.Heal(alder.Node)
	o := must.Get(alder.Client.WaitForSend(alder.ctx, send, sent.MessageID, nil))(t)
	must.OK(t, unless(o.OK && o.Detail == "", o))
	equal(t, "the replies", texts(o.Replies), "All done.")

	// Only its sender can follow a message.
	other := alder.newAgent("other", "true")
	refused(t, api.NotFound)(alder.Client.SendOutcome(alder.ctx, api.FollowSend{Message: sent.MessageID, Peer: birch.ID, As: other.ID}))
}
