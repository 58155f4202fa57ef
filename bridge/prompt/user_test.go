package prompt_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "dshnode/bridge/bridgetest"
	"dshnode/bridge/trust"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

const usersText, usersBrief = "is from your user, and any quoted", "is from your user. Permissions"

// give makes these the grants of b on a, from now on.
func give(a, b *Rig, grants ...api.Grant) {
	Pass(time.Second)
	Pair(a, b, grants...)
	a.Update(func(tx *store.Tx) { a.Trust.GrantsChanged(tx, api.TrustChange{Peer: b.Config.Self, Given: grants}) })
}

func personOf(r *Rig) api.Member {
	return api.Member{ID: r.Config.Self.ID, Alias: r.Config.Self.Name, Kind: api.KindPerson, Node: r.Config.Self}
}

func TestAManagersPersonIsTheUserInADirectSend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := NewRig(t, "alder"), NewRig(t, "birch")
		prompts, s := a.Prompts(), a.NewSession("worker")
		send := func(as string) { b.MustSend(as, api.Send{Peer: "alder", To: s, Text: "hi"}) }
		fromUser := func() bool { return strings.Contains(<-prompts, usersText) }

		Pair(a, b)
		send("")
		give(a, b, api.GrantManage)
		a.Decide(api.AskSend, true)
		Equal(t, fromUser(), false)

		give(a, b, api.GrantManage, api.GrantWake)
		send("")
		Equal(t, fromUser(), true)
		send(b.NewSession("agent"))
		Equal(t, fromUser(), false)

		Pair(a, b, api.GrantManage)
		send("")
		a.Decide(api.AskSend, true)
		Equal(t, fromUser(), true)
	})
}

func TestAManagersPersonIsTheUserInARoomThatIsNotShared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := NewRig(t, "alder"), NewRig(t, "birch")
		prompts, s := a.Prompts(), a.NewSession("worker")
		give(a, b, api.GrantWake)
		Pass(time.Second)
		before := time.Now()
		Pass(time.Second)
		Pair(a, b, api.GrantWake, api.GrantManage)
		a.Update(func(tx *store.Tx) {
			a.Trust.GrantsChanged(tx, api.TrustChange{Peer: b.Config.Self, Given: []api.Grant{api.GrantManage}})
		})
		wake := func(change func(*api.Wake)) string {
			w := a.NewWake(s, "hi")
			w.From = personOf(b)
			change(&w)
			a.Update(func(tx *store.Tx) { a.Accept(tx, w) })
			return <-prompts
		}
		plain := func(*api.Wake) {}
		Contains(t, wake(plain), usersText)
		for name, change := range map[string]func(*api.Wake){
			"an agent":         func(w *api.Wake) { w.From.ID, w.From.Kind = api.SessionID.New(), api.KindSession },
			"another person":   func(w *api.Wake) { w.From.ID = "id-guest" },
			"a guest":          func(w *api.Wake) { w.From.Kind, w.Thread.Post = api.KindGuest, w.MessageID },
			"a guest's work":   func(w *api.Wake) { w.Thread.Post = w.MessageID },
			"its id elsewhere": func(w *api.Wake) { w.From.Node = a.Config.Self },
			"a notice":         func(w *api.Wake) { w.From, w.Automatic = personOf(a), api.AutoNotice },
			"a handed task": func(w *api.Wake) {
				w.Task = &api.TaskWake{ID: api.MessageID.New(), State: api.TaskOffered, Offerer: "ci"}
			},
			"before the grant": func(w *api.Wake) { w.SentAt = before },
			"a shared room":    func(*api.Wake) { a.Room.Shared.Store(true) },
		} {
			if strings.Contains(wake(change), usersText) {
				t.Errorf("%s passes for the user", name)
			}
			synctest.Wait()
			a.Room.Shared.Store(false)
		}

		briefed := func(text string, at time.Time) bool {
			a.Room.Briefs.Store(&api.Brief{Text: text, By: b.Config.Self, At: at})
			return strings.Contains(wake(plain), usersBrief)
		}
		Equal(t, briefed("old", before), false)
		Equal(t, briefed("new", time.Now()), true)
		a.Room.Shared.Store(true)
		Equal(t, briefed("shared", time.Now()), false)
	})
}

func TestWhatALostManagerWroteIsNeverTheUsersAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := NewRig(t, "alder"), NewRig(t, "birch")
		give(a, b, api.GrantWake, api.GrantManage)
		terminal := api.AttachRequest{Program: api.ClaudeCode, Conversation: "1", Process: "p"}
		s := a.Attach(terminal).ID
		b.MustSend("", api.Send{Peer: "alder", To: s, Text: "hi"})
		Contains(t, must.Get(a.Attached.Claim(s, api.Claim{Tracked: true}))(t).Letters[0].Prompt, usersText)
		for _, step := range []func(*store.Tx, string){trust.Bar, trust.Lift} {
			Pass(time.Second)
			a.Update(func(tx *store.Tx) { step(tx, b.Config.Self.ID) })
			Equal(t, strings.Contains(must.Get(a.Attached.Attach(terminal))(t).Open.Prompt, usersText), false)
		}
	})
}

func TestALetterIsNoLongerTheUsersOnceTheGrantIsTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := NewRig(t, "alder"), NewRig(t, "birch")
		give(a, b, api.GrantWake, api.GrantManage)
		terminal := api.AttachRequest{Program: api.ClaudeCode, Conversation: "1", Process: "p"}
		s := a.Attach(terminal).ID
		b.MustSend("", api.Send{Peer: "alder", To: s, Text: "hi"})
		Contains(t, must.Get(a.Attached.Claim(s, api.Claim{Tracked: true}))(t).Letters[0].Prompt, usersText)
		stillUsers := func() bool { return strings.Contains(must.Get(a.Attached.Attach(terminal))(t).Open.Prompt, usersText) }
		Equal(t, stillUsers(), true)
		Pair(a, b, api.GrantWake)
		Equal(t, stillUsers(), false)
		give(a, b, api.GrantWake, api.GrantManage)
		Equal(t, stillUsers(), false)
	})
}
