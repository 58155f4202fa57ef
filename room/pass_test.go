package room

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

// The gate and the audit log are rows in the host's store.
const (
	testGate  = store.Key("t/gate/")
	testAudit = store.Key("t/audit/")
)

type gate struct{}

func (gate) NewPass(string, time.Time) (api.Pass, error) {
	return api.Pass{ID: rand.Text(), Pass: "secret"}, nil
}
func (gate) AdmitGuest(tx *store.Tx, guest string, _ time.Time) {
	tx.Put(testGate.Str(guest), "admitted")
}
func (gate) DismissGuest(tx *store.Tx, guest string)      { tx.Put(testGate.Str(guest), "dismissed") }
func (gate) DismissMovedGuest(tx *store.Tx, guest string) { tx.Put(testGate.Str(guest), "moved") }

func audit(tx *store.Tx, e api.AuditEntry) {
	tx.Put(testAudit.Num(store.LastNum(tx, testAudit)+1), e.Action+" by "+e.By.Name)
}

func (h *host) rows(table store.Key) string {
	return strings.Join(must.Get(store.Read(h.store, func(tx *store.Tx) ([]string, error) { return store.All[string](tx, table), nil }))(h.net.t), ", ")
}

// admit makes a pass for the room "r" that lasts an hour, and returns its guest's id.
func (h *host) admit(name string, to ...string) string {
	return must.Get(h.NewPass(me, "r", api.NewPass{Name: name, To: to, TTL: "1h"}))(h.net.t).ID
}

func (h *host) tryAs(guest string, p api.Post) (api.Message, error) {
	return h.Guest(guest).Post(context.Background(), "r", p)
}

func (h *host) sayAs(guest, text string, to ...string) api.Message {
	return must.Get(h.tryAs(guest, api.Post{Text: text, Mentions: to}))(h.net.t)
}

func (h *host) isShared() bool {
	synctest.Wait()
	return must.Get(h.Shared(me, "r"))(h.net.t)
}

func TestEveryEndOfAPassRemovesItsGuest(t *testing.T) {
	for name, c := range map[string]struct {
		end           func(alder, birch *host)
		gate, audited string
	}{
		"revoked": {func(alder, _ *host) {
			must.Get(alder.RevokePass(api.Caller{Manager: api.NodeRef{ID: "cedar", Name: "cedar"}}, "r", "CI"))(alder.net.t)
		}, "dismissed", "revoked by cedar"},
		"removed": {func(alder, _ *host) {
			must.Get(alder.Remove(context.Background(), me, "r", "ci"))(alder.net.t)
		}, "dismissed", "revoked by alder"},
		"expired":      {func(_, _ *host) { time.Sleep(time.Hour + time.Minute) }, "dismissed", "expired by alder"},
		"expired away": {func(alder, _ *host) { alder.stop(); time.Sleep(2 * time.Hour); alder.start() }, "dismissed", "expired by alder"},
		"transferred":  {(*host).give, "moved", "ended by alder"},
		"restored":     {func(alder, _ *host) { alder.backup()() }, "dismissed", "ended by alder"},
		"repaired": {func(alder, _ *host) {
			t := alder.net.t
			alder.stop()
			s := must.Get(store.Open(store.Options{Dir: alder.dir, Log: alder.cfg.Log}))(t)
			equal(t, len(must.Get(Repair(s, alder.cfg.Self))(t)), 0)
			must.OK(t, s.Close())
			alder.restoring = true
			alder.start()
		}, "dismissed", "ended by alder"},
	} {
		t.Run(name, func(t *testing.T) {
			rig(t, func(t *testing.T, net *network) {
				alder, birch, _ := linked(net)
				alder.trust(birch)
				equal(t, alder.isShared() || birch.isShared(), false)
				ci := alder.admit("ci", "bot")
				equal(t, alder.isShared() && birch.isShared(), true)
				alder.stop()
				alder.start()
				alder.sayAs(ci, "a restart ends nothing")

				c.end(alder, birch)
				settle()
				equal(t, codeOf(alder.tryAs(ci, api.Post{Text: "late"})), api.Revoked)
				equal(t, alder.isShared() || birch.isShared(), false)
				equal(t, len(alder.show().Members), len(birch.show().Members))
				equal(t, alder.rows(testGate), c.gate)
				equal(t, alder.rows(testAudit), "made by alder, "+c.audited)
				equal(t, len(must.Get(alder.AllPasses())(t)), 0)
				equal(t, texts(birch.read(api.Read{}).Messages), "[a restart ends nothing:committed]")
			})
		})
	}
}

func TestDeletingARoomEndsItsPassesAndTheirWaits(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, _, _ := linked(net)
		ci := alder.admit("ci", "bot")
		m, waited := alder.sayAs(ci, "hello"), make(chan api.Code)
		go func() {
			waited <- codeOf(alder.Guest(ci).Outcome(t.Context(), "r", m.ID, api.Follow{Since: m.Seq, Wait: time.Minute}))
		}()
		synctest.Wait()
		must.OK(t, alder.Delete(me, "r"))
		equal(t, <-waited, api.Revoked)
		equal(t, alder.rows(testGate), "dismissed")
	})
}

func TestATransferThatFailsEndsOnlyThePassThatWasRevokedMeanwhile(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		kept, leaked := alder.admit("kept", "bot"), alder.admit("leaked", "bot")
		birch.obey(alder)
		net.setMeddle(func(method string, _ any) error {
			if method == methodCopy {
				return api.Errorf(api.Unanswered, "lost")
			}
			return nil
		})
		alder.transfer(birch)
		settle()
		equal(t, alder.show().Transfer.State, api.TransferCopying)
		equal(t, strings.HasSuffix(alder.show().Transfer.Warning, ": kept, leaked"), true)
		equal(t, codeOf(alder.tryAs(kept, api.Post{Text: "frozen"})), api.Busy)
		equal(t, codeOf(alder.NewPass(me, "r", api.NewPass{Name: "late", To: []string{"bot"}})), api.Busy)
		must.Get(alder.RevokePass(me, "r", "leaked"))(t)
		equal(t, api.CodeOf(alder.Guest(leaked).Check()), api.Revoked)

		must.Get(alder.AbortTransfer("r"))(t)
		settle()
		alder.sayAs(kept, "thawed")
		members := birch.show().Members
		equal(t, members[len(members)-1].Alias, "kept")
	})
}

func TestBadPassesAreRefused(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		ci, bot := alder.admit("ci", "bot"), []string{"bot"}
		for _, c := range []struct {
			api.NewPass
			want api.Code
		}{
			{api.NewPass{To: bot}, api.Invalid},
			{api.NewPass{Name: "@", To: bot}, api.Invalid},
			{api.NewPass{Name: "all", To: bot}, api.Invalid},
			{api.NewPass{Name: "CI", To: bot}, api.Conflict},
			{api.NewPass{Name: "alder", To: bot}, api.Conflict},
			{api.NewPass{Name: "x"}, api.Invalid},
			{api.NewPass{Name: "x", To: []string{"all"}}, api.Invalid},
			{api.NewPass{Name: "x", To: []string{"ci"}}, api.Invalid},
			{api.NewPass{Name: "x", To: []string{"nobody"}}, api.NotFound},
			{api.NewPass{Name: "x", To: bot, TTL: "0s"}, api.Invalid},
			{api.NewPass{Name: "x", To: bot, TTL: "90d"}, api.Invalid},
			{api.NewPass{Name: "x", To: bot, TTL: "99999h"}, api.Limit},
		} {
			if got := codeOf(alder.NewPass(me, "r", c.NewPass)); got != c.want {
				t.Errorf("%+v: got %q, want %q", c.NewPass, got, c.want)
			}
		}
		good := api.NewPass{Name: "x", To: bot}
		equal(t, codeOf(birch.NewPass(me, "r", good)), api.Forbidden)
		equal(t, codeOf(alder.NewPass(api.Caller{Session: alder.add("own").ID}, "r", good)), api.Forbidden)
		equal(t, codeOf(alder.NewPass(api.Caller{Guest: ci}, "r", good)), api.Forbidden)
		equal(t, codeOf(alder.RevokePass(me, "r", "bot")), api.NotFound)
		equal(t, alder.rows(testGate), "admitted")
		for i := 1; i < api.MaxPasses; i++ {
			alder.admit(fmt.Sprint("ci-", i), "bot")
		}
		equal(t, codeOf(alder.NewPass(me, "r", good)), api.Limit)
		alder.give(birch)
		equal(t, birch.show().Members[len(birch.show().Members)-1].Alias, "own")
	})
}
