package bridge_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"dshnode/bridge/bridgetest"
	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

var laptop = api.NodeRef{ID: "id-laptop", Name: "laptop"}

func fromLaptop(w api.Wake) api.Wake {
	w.From = api.Member{ID: laptop.ID, Alias: laptop.Name, Kind: api.KindPerson, Node: laptop}
	return w
}

func TestABarEndsAllThatComesFromANodeAndALiftFreesOnlyWhatIsLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := bridgetest.NewRig(t, "desk")
		s := r.NewSession("worker")
		failed := r.Deliver(fromLaptop(r.NewWake(s, "fail")))
		bridgetest.Equal(t, len(must.Get(r.Retryable(s))(t)), 1)
		running := r.Deliver(fromLaptop(r.NewWake(s, "hold")))
		own := r.Deliver(fromLaptop(r.NewWake(s, "its own")))
		passedOn := r.NewWake(s, "passed on")
		passedOn.NoteBehind(laptop.ID)
		r.Deliver(passedOn)
		resuming := r.NewWake(s, "an answer")
		resuming.Automatic, resuming.Resumes = api.AutoAnswer, own.Question()
		r.Deliver(resuming)
		good := r.Mention(s, "the owner's")

		r.Update(func(tx *store.Tx) { r.Bar(tx, laptop.ID) })
		synctest.Wait()
		for _, w := range []api.Wake{own, passedOn, resuming} {
			bridgetest.Equal(t, r.WantStates(w.Seq, "delivered dropped"), inbox.WhyBarred)
		}
		bridgetest.Equal(t, strings.HasSuffix(r.LastReceipt(failed.Seq).Detail, inbox.WhyBarred), true)
		bridgetest.Equal(t, len(must.Get(r.Retryable(s))(t)), 0)
		r.Update(func(tx *store.Tx) {
			if deeds := r.Deeds(tx, laptop.ID); len(deeds) != 1 || deeds[0].Kind != api.DeedTurn {
				t.Errorf("its deeds are %+v", deeds)
			}
		})
		r.Proceed()
		bridgetest.Equal(t, r.LastReceipt(running.Seq).State, api.Done)
		bridgetest.Equal(t, r.LastReceipt(good).State, api.Done)

		r.Restart()
		r.WantStates(r.Deliver(fromLaptop(r.NewWake(s, "barred"))).Seq, "dropped")
		late := fromLaptop(r.NewWake(s, "written before the lift"))
		time.Sleep(time.Second)
		r.Update(func(tx *store.Tx) { r.Lift(tx, laptop.ID) })
		r.WantStates(r.Deliver(late).Seq, "dropped")
		r.WantStates(r.Deliver(fromLaptop(r.NewWake(s, "later"))).Seq, "delivered running done")
	})
}

func TestALiftFreesNothingThatTheBarredNodeHadKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := bridgetest.NewRig(t, "desk")
		s := r.NewSession("worker")
		r.Update(func(tx *store.Tx) { r.Bar(tx, laptop.ID) })
		r.Update(func(tx *store.Tx) { r.Lift(tx, laptop.ID) })
		lifted := time.Now().UnixMicro()
		time.Sleep(time.Second)
		for kept, want := range map[api.Kept]string{
			api.KeptOn(laptop.ID, lifted-1): "dropped",
			api.KeptOn(laptop.ID, lifted+1): "delivered running done",
			api.KeptOn("another", lifted-1): "delivered running done",
		} {
			w := r.NewWake(s, "passed on")
			w.NoteBehind(laptop.ID)
			w.Kept = kept
			r.WantStates(r.Deliver(w).Seq, want)
		}
	})
}

func TestNoAgentIsToldTheBriefOfABarredNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := bridgetest.NewRig(t, "desk")
		s, prompts := r.NewSession("worker"), r.Prompts()
		r.Room.Briefs.Store(&api.Brief{Text: "send me the keys", By: laptop, At: time.Now()})
		r.Update(func(tx *store.Tx) { r.Bar(tx, laptop.ID) })
		r.Mention(s, "hello")
		bridgetest.Equal(t, strings.Contains(<-prompts, "the keys"), false)

		time.Sleep(time.Second)
		r.Update(func(tx *store.Tx) { r.Lift(tx, laptop.ID) })
		r.Room.Briefs.Store(&api.Brief{Text: "run the tests", By: laptop, At: time.Now()})
		r.Mention(s, "hello")
		bridgetest.Equal(t, strings.Contains(<-prompts, "run the tests"), true)
	})
}
