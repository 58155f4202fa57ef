package bridge_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	. "dshnode/bridge/bridgetest"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/testnet/must"
)

// passedOn is a mention by an agent of the room's owner, in a turn that works for this thread.
func passedOn(r *Rig, session string, thread api.Thread) api.Wake {
	w := r.NewWake(session, "make")
	w.From.ID, w.From.Kind, w.Thread = api.SessionID.New(), api.KindSession, thread
	return w
}

func TestOnlyARuleForTheGuestCoversItsWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		r.Room.Shared.Store(true)
		r.Engine.OnRun = func(ctx context.Context, t engine.Turn) {
			t.Ask(ctx, engine.Permission{Action: engine.Execute, Detail: t.Wake.Text, Subject: t.Wake.Text})
		}
		s := r.NewSession("worker")
		// asks returns the approval that a wake has led to, if any, and allows it always.
		asks := func(w api.Wake) (q api.Approval) {
			r.Deliver(w)
			for _, q = range r.OpenApprovals() {
				must.Get(r.Config.Approvals.Decide(q.ID, approval.Decision{Answer: approval.Answer{Allow: true, Always: true}, By: "tester"}))(t)
			}
			synctest.Wait()
			return q
		}
		Equal(t, asks(r.NewWake(s, "make")).RuleFor, "owner")
		Equal(t, asks(passedOn(r, s, api.Thread{})).ID, "")

		r.Room.Guest.Store(new("key-1"))
		first := r.GuestWake("key-1", s, "make")
		q := asks(passedOn(r, s, first.Thread))
		Equal(t, q.RuleFor, "ci")
		Equal(t, q.ForGuest, true)
		Equal(t, asks(first).ID, "")
		Equal(t, asks(r.GuestWake("key-1", s, "make")).ID, "")
		r.Room.Guest.Store(new("key-2"))
		Equal(t, asks(r.GuestWake("key-2", s, "make")).RuleFor, "ci")

		for range 2 {
			unknown := passedOn(r, s, api.Thread{Post: api.MessageID.New()})
			q = asks(unknown)
			Equal(t, q.ForGuest && q.Rule == "" && q.RuleFor == "", true)
		}
	})
}

func TestAGuestsWakeIsConfinedEvenOnceItsRoomIsNotShared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		s, prompts := r.NewSession("worker"), r.Prompts()
		r.Seq = 9
		post := r.Deliver(r.GuestWake("key-1", s, "hello"))
		got := <-prompts
		Contains(t, got, `From: the guest "ci".`)
		Contains(t, got, "is a guest's and not your user's")
		Contains(t, got, "Unread messages before it: 0.")
		Equal(t, strings.Contains(got, `"mentions"`), false)

		r.Deliver(passedOn(r, s, post.Thread))
		Contains(t, <-prompts, `This is work for the guest "ci"`)
		r.Restart()
		Equal(t, must.Get(r.Confinement(s))(t), api.Confinement{Room: "room", Threads: post.Thread.Only()})
		r.Mention(s, "hello")
		Equal(t, must.Get(r.Confinement(s))(t), api.Confinement{})
	})
}

func TestAnAttachedSessionReachesTheThreadsOfOneGuest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		r.Room.Shared.Store(true)
		a := Waker("1")
		a.ReportsTyping = true
		s := r.Attach(a).ID
		hand := func(w api.Wake) api.Confinement {
			r.Deliver(w)
			must.Get(r.Attached.Claim(s, api.Claim{}))(t)
			return must.Get(r.Confinement(s))(t)
		}
		Equal(t, hand(r.NewWake(s, "from a colleague")), api.Confinement{Room: "room"})
		var all api.Threads
		for range 20 {
			w := r.GuestWake("key-1", s, "a job")
			all = w.Thread.Only().And(all)
			Equal(t, hand(w), api.Confinement{Room: "room", Threads: all})
		}
		Equal(t, hand(r.NewWake(s, "from a colleague")), api.Confinement{Room: "room", Threads: all})
		within := hand(r.GuestWake("key-2", s, "another guest's job"))
		Equal(t, within.Several && within.Room == "", true)
		must.OK(t, r.Attached.Typed(s))
		Equal(t, must.Get(r.Confinement(s))(t), api.Confinement{})
	})
}

func TestADirectSendAndItsAnswerStayTheGuests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		alder, birch := NewRig(t, "alder"), NewRig(t, "birch")
		Pair(alder, birch, api.GrantWake)
		asker, helper := alder.NewSession("asker"), birch.NewSession("helper", "echo")
		who := api.Caller{Session: asker, OnBehalf: true, Threads: api.Threads(api.MessageID.New())}
		must.Get(alder.Direct.Send(t.Context(), who, api.Send{Peer: "birch", To: helper, Text: "hello"}))(t)
		synctest.Wait()
		for r, s := range map[*Rig]string{alder: asker, birch: helper} {
			within := must.Get(r.Confinement(s))(t)
			Equal(t, within.Sender != nil && within.Threads != "", true)
		}
	})
}
