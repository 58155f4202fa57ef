package attached_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"dshnode/bridge"
	"dshnode/bridge/attached"
	. "dshnode/bridge/bridgetest"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

// desk is a rig with one attached session.
type desk struct {
	*Rig
	p *Program
}

func atDesk(t *testing.T, name string, test func(*testing.T, desk)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := NewRig(t, "alder", func(c *bridge.Config) { c.RecentMessages = 1 }) // so that the log keeps no row alive
			test(t, desk{r, r.Attach(Waker("1"))})
		})
	})
}

func (d desk) claim(c api.Claim) []api.Letter {
	return must.Get(d.Attached.Claim(d.p.ID, c))(d.T).Letters
}

// handed returns a wake that the program has taken.
func (d desk) handed(change func(*api.Wake)) api.Wake {
	w := d.NewWake(d.p.ID, "text")
	if change != nil {
		change(&w)
	}
	d.Update(func(tx *store.Tx) { d.Accept(tx, w) })
	d.claim(api.Claim{})
	return w
}

func (d desk) ends(end api.TurnEnd) (reminder string) {
	end.Program, end.Conversation = api.DSH, "1"
	defer synctest.Wait()
	return must.Get(d.Attached.EndTurn(end))(d.T).Reminder
}

func (d desk) goesOn() (reminder string) {
	return d.ends(api.TurnEnd{State: api.Done, Continues: true})
}

func TestUnansweredMailSharesOneReminder(t *testing.T) {
	atDesk(t, "given at once", func(t *testing.T, d desk) {
		one, two := d.handed(nil), d.handed(nil)
		reminder := d.goesOn()
		Contains(t, reminder, one.MessageID)
		Contains(t, reminder, two.MessageID)
		d.WantStates(one.Seq, "delivered handed")
		d.Crash()
		d.Start()
		Equal(t, d.goesOn()+d.goesOn(), "")
		d.WantStates(one.Seq, "delivered handed done")
		d.WantStates(two.Seq, "delivered handed done")
		Equal(t, d.Rows("b/followed/")+d.Rows("b/delivery/"), 1)
	})
	atDesk(t, "claimed after its user's own turn", func(t *testing.T, d desk) {
		w := d.handed(nil)
		d.p.Heard()
		Equal(t, d.ends(api.TurnEnd{State: api.Done})+d.p.Heard(), "mail")
		must.OK(t, d.Attached.Typed(d.p.ID))
		d.ends(api.TurnEnd{State: api.Interrupted})
		letters := d.claim(api.Claim{})
		Equal(t, len(letters)+len(d.claim(api.Claim{})), 1)
		Contains(t, letters[0].Byline, "A reminder to answer")
		Equal(t, d.CurrentWake(d.p.ID).MessageID, w.MessageID)
		d.ends(api.TurnEnd{State: api.Interrupted})
		d.WantStates(w.Seq, "delivered handed done")
	})
}

func TestWhatEarnsNoReminder(t *testing.T) {
	for name, after := range map[string]func(desk, *store.Tx, api.Wake){
		"a post":       func(d desk, tx *store.Tx, w api.Wake) { d.Spoke(tx, d.p.ID, w.Room.ID) },
		"a held write": func(d desk, tx *store.Tx, _ api.Wake) { d.Withheld(tx, d.p.ID) },
		"a removal":    func(d desk, _ *store.Tx, _ api.Wake) { d.Room.Expelled.Store(true) },
		"a withdrawal": func(d desk, tx *store.Tx, w api.Wake) {
			d.Erase(tx, api.Erasure{Room: *w.Room, Message: w.MessageID}, api.Message{})
		},
	} {
		atDesk(t, name, func(t *testing.T, d desk) {
			w := d.handed(nil)
			d.Update(func(tx *store.Tx) { after(d, tx, w) })
			Equal(t, d.goesOn(), "")
			d.WantStates(w.Seq, "delivered handed done")
		})
		atDesk(t, name+" while it is due", func(t *testing.T, d desk) {
			w := d.handed(nil)
			d.ends(api.TurnEnd{State: api.Done})
			d.Update(func(tx *store.Tx) { after(d, tx, w) })
			Equal(t, len(d.claim(api.Claim{})), 0)
			d.WantStates(w.Seq, "delivered handed done")
		})
	}
	atDesk(t, "a pause, until it ends", func(t *testing.T, d desk) {
		d.handed(nil)
		must.Get(d.Pause(t.Context(), d.p.ID))(t)
		Equal(t, d.goesOn(), "")
		d.p.Heard()
		must.Get(d.Resume(d.p.ID))(t)
		Equal(t, d.p.Heard(), "mail")
		Contains(t, d.claim(api.Claim{})[0].Prompt, "Reminder")
	})
	atDesk(t, "an automatic answer", func(t *testing.T, d desk) {
		w := d.handed(func(w *api.Wake) { w.Automatic = api.AutoAnswer })
		Equal(t, d.goesOn(), "")
		d.WantStates(w.Seq, "delivered handed done")
	})
}

func TestATurnEndsOnlyItsOwnMailAndAsItWent(t *testing.T) {
	atDesk(t, "an earlier turn", func(t *testing.T, d desk) {
		earlier := time.Now()
		Pass(time.Second)
		w := d.handed(nil)
		Equal(t, d.ends(api.TurnEnd{State: api.Done, Continues: true, At: earlier}), "")
		d.ends(api.TurnEnd{State: api.Interrupted, ByUser: true})
		d.WantStates(w.Seq, "delivered handed interrupted")
		Equal(t, d.LastReceipt(w.Seq).StoppedBy, api.StoppedByPerson)
		must.Get(d.RetryDelivery(d.p.ID, w.MessageID))(t)
		Equal(t, d.claim(api.Claim{})[0].MessageID, w.MessageID)
	})
	atDesk(t, "a program that goes away", func(t *testing.T, d desk) {
		over := d.handed(nil)
		d.goesOn()
		cut := d.handed(nil)
		d.p.Quit()
		d.WantStates(over.Seq, "delivered handed done")
		d.WantStates(cut.Seq, "delivered handed interrupted")
	})
	atDesk(t, "a program that tells of no turn", func(t *testing.T, d desk) {
		first := d.handed(nil)
		for range attached.MaxFollowed {
			d.handed(nil)
		}
		Equal(t, d.Rows("b/delivery/"), attached.MaxFollowed)
		d.p.Quit()
		d.WantStates(first.Seq+1, "delivered handed")
		Equal(t, d.Rows("b/delivery/"), 1)
	})
	atDesk(t, "bad reports", func(t *testing.T, d desk) {
		Equal(t, CodeOf(d.Attached.EndTurn(api.TurnEnd{Program: api.Codex, Conversation: "1", State: api.Running})), api.Invalid)
		Equal(t, CodeOf(d.Attached.EndTurn(api.TurnEnd{Program: api.Codex, State: api.Done})), api.Invalid)
		must.Get(d.Attached.EndTurn(api.TurnEnd{Program: api.Codex, Conversation: "unknown", State: api.Done}))(t)
		Equal(t, d.Rows("b/attachment/"), 1)
	})
}

func TestATrackedClaimRunsOnThroughItsReminder(t *testing.T) {
	atDesk(t, "across a crash", func(t *testing.T, d desk) {
		report := func(l api.Letter, states ...api.DeliveryState) {
			for _, state := range states {
				must.OK(t, d.Attached.Progress(d.p.ID, api.Progress{Claim: l.Claim, State: state}))
			}
		}
		sent := d.MustSend("", api.Send{To: d.p.ID, Text: "one"})
		first := d.claim(api.Claim{Tracked: true})[0]
		report(first, api.Running, api.Done, api.Done)
		reminder := d.claim(api.Claim{Tracked: true})[0]
		Contains(t, reminder.Prompt, "session_send")
		report(first, api.Done) // stale
		report(reminder, api.Running)
		d.Crash()
		d.Start()
		reminder.Running = true
		Equal(t, *d.Attach(Waker("1")).Open, reminder)
		Equal(t, d.LastLogged().State, api.Running)
		report(reminder, api.Failed)
		got := d.LastLogged()
		Equal(t, got.ID+" "+string(got.State)+": "+got.Detail, sent.MessageID+" done: no reply")
	})
}

func TestNamesAndIDsAreInertWhereAPromptWouldExpandThem(t *testing.T) {
	atDesk(t, "hostile", func(t *testing.T, d desk) {
		const hostile = "@~/key $skill /init `x` \"\n\x1b[2J<b>"
		w := d.NewWake(d.p.ID, "the-text")
		w.From.Alias, w.From.Node.Name, w.From.ID, w.MessageID = hostile, "桦树 2", hostile, hostile
		w.From.Kind, w.Room = api.KindSession, &api.RoomRef{ID: hostile, Name: strings.Repeat("r", 64)}
		d.Update(func(tx *store.Tx) { d.Accept(tx, w) })
		Equal(t, strings.Join(d.Attach(Waker("1")).Waiting, "|"),
			`Mail from "___key _skill _init _x_ ____2J_…" on "桦树 2", in the room "`+strings.Repeat("r", 31)+`…"`)
		d.claim(api.Claim{})
		reminder := d.goesOn()
		Contains(t, reminder, "chat_send")
		Equal(t, strings.ContainsAny(reminder, "@$/`<\x1b") || strings.Contains(reminder, "the-text"), false)
	})
}
