package attached_test

import (
	"fmt"
	"testing"
	"testing/synctest"

	"dshnode/bridge/attached"
	. "dshnode/bridge/bridgetest"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func TestWaitingMailSaysWhatItWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		a := Thread("1")
		a.WhyNoWake = "no hook"
		server := r.Attach(a)
		first := r.Mention(server.ID, "one")
		Equal(t, r.WantStates(first, "delivered"), attached.WhyUnwakeable+" (no hook)")
		a.Wakes = true
		hook := r.Attach(a)
		Equal(t, hook.Heard()+server.Heard(), "mail")
		Contains(t, r.WantStates(first, "delivered delivered"), "to take it")
		must.Get(r.Attached.Claim(hook.ID, api.Claim{}))(t)
		must.Get(r.Attached.Attach(api.AttachRequest{Program: api.Codex, Conversation: "1", State: api.SessionRunning}))(t)
		hook.Quit()
		second := r.Mention(server.ID, "two")
		Equal(t, r.WantStates(second, "delivered"), attached.WhyBusy)
		server.Quit()
		Equal(t, r.WantStates(second, "delivered delivered"), attached.WhyClosed)
		r.WantStates(first, "delivered delivered handed")
	})
}

func TestMailIsHandedOnceInOrderAndWithinItsBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		p := r.Attach(Waker("1"))
		for i := range 30 {
			r.Mention(p.ID, fmt.Sprintf("text %d.", i))
		}
		must.Get(r.CancelDelivery(t.Context(), p.ID, ""))(t)
		p.Heard()
		one := must.Get(r.Attached.Claim(p.ID, api.Claim{MaxBytes: 1}))(t)
		Equal(t, fmt.Sprint(len(one.Letters), one.Left, p.Heard()), "1 28mail")
		Contains(t, one.Letters[0].Prompt, "Unread messages before it: 1.")
		r.Crash()
		r.Start()
		rest := must.Get(r.Attached.Claim(p.ID, api.Claim{}))(t)
		Equal(t, len(rest.Letters), 28)
		for i, letter := range append(one.Letters, rest.Letters...) {
			Contains(t, letter.Prompt, fmt.Sprintf("text %d.", i+1))
			r.WantStates(uint64(i+2), "delivered handed")
		}
		r.WantStates(1, "delivered dropped")
		Equal(t, len(must.Get(r.Attached.Claim(p.ID, api.Claim{}))(t).Letters), 0)
		Equal(t, CodeOf(r.RetryDelivery(p.ID, "")), api.Conflict)
		Equal(t, r.CurrentWake(p.ID).MessageID, rest.Letters[27].MessageID)
		must.OK(t, r.Attached.Typed(p.ID))
		Equal(t, r.CurrentWake(p.ID).MessageID, "")
	})
}

func TestATrackedClaimStaysOpenUntilItIsSettled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		p := r.Attach(Waker("1"))
		claim := func() []api.Letter { return must.Get(r.Attached.Claim(p.ID, api.Claim{Tracked: true}))(t).Letters }
		report := func(l api.Letter, state api.DeliveryState) error {
			return r.Attached.Progress(p.ID, api.Progress{Claim: l.Claim, State: state})
		}
		one, two, three := r.Mention(p.ID, "one"), r.Mention(p.ID, "two"), r.Mention(p.ID, "three")
		first := claim()[0]
		r.Crash()
		r.Start()
		p = r.Attach(Waker("1"))
		Equal(t, p.Open.Claim+p.Heard(), first.Claim)
		Contains(t, p.Open.Prompt, "\none\n")
		Equal(t, len(claim()), 0)

		must.OK(t, report(first, api.Delivered))
		again := claim()[0]
		Equal(t, again.MessageID, first.MessageID)
		must.OK(t, report(first, api.Failed)) // stale
		must.OK(t, report(again, api.Running))
		Equal(t, r.StateOf(p.ID), api.SessionRunning)
		Equal(t, api.CodeOf(report(again, api.Delivered)), api.Conflict)
		r.Update(func(tx *store.Tx) { r.Spoke(tx, p.ID, r.NewWake(p.ID, "").Room.ID) })
		must.OK(t, report(again, api.Done))
		r.WantStates(one, "delivered delivered delivered delivered running done")

		called := claim()[0]
		Equal(t, r.CallOff(two, p.ID), true)
		must.OK(t, report(called, api.Delivered))
		r.WantStates(two, "delivered delivered dropped")

		claim()
		must.Get(r.CancelDelivery(t.Context(), p.ID, ""))(t)
		must.Get(r.RetryDelivery(p.ID, ""))(t)
		must.OK(t, report(claim()[0], api.Running))
		p.Quit()
		r.WantStates(three, "delivered delivered interrupted delivered delivered running interrupted")
	})
}
