package room

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/go-json-experiment/json"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func lacks(t *testing.T, answer any, secrets ...string) {
	t.Helper()
	shown := string(must.Get(json.Marshal(answer))(t))
	for _, secret := range secrets {
		if strings.Contains(shown, secret) {
			t.Errorf("the guest is told %q in %s", secret, shown)
		}
	}
}

func TestAGuestMentionsOnlyItsMembersByTheirIDs(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		fixer, other := alder.add("fixer"), alder.add("other")
		ci := alder.admit("ci", "bot", "fixer")
		alder.sayAs(ci, "go", "@BOT")
		equal(t, birch.inbox(bot)[0].Wake.From.Kind, api.KindGuest)
		for _, ref := range []string{"other", other.ID, other.ID[:8], "all", "alder", "ci", "nobody"} {
			equal(t, codeOf(alder.tryAs(ci, api.Post{Text: "go", Mentions: []string{ref}})), api.Forbidden)
			equal(t, codeOf(alder.Guest(ci).Offer(t.Context(), "r", api.TaskRequest{Text: "go", To: ref})), api.Forbidden)
		}
		equal(t, len(alder.sayAs(ci, "@other and @fixer").Warnings), 1)

		keyed := api.Post{Text: "once", Mentions: []string{"fixer"}, Key: "k"}
		first := must.Get(alder.tryAs(ci, keyed))(t)
		must.Get(alder.Remove(t.Context(), me, "r", fixer.ID))(t)
		heir := alder.add("fixer")
		equal(t, codeOf(alder.tryAs(ci, api.Post{Text: "go", Mentions: []string{"fixer"}})), api.Forbidden)
		equal(t, must.Get(alder.tryAs(ci, keyed))(t).Seq, first.Seq)
		equal(t, len(alder.inbox(heir))+len(alder.inbox(other)), 0)

		for _, h := range []*host{alder, birch} {
			equal(t, codeOf(h.try(me, api.Post{Text: "hi", Mentions: []string{"ci"}})), api.Invalid)
			equal(t, codeOf(h.Step(t.Context(), me, "r", api.TaskRequest{Text: "hi", To: "ci"})), api.Invalid)
		}
		must.Get(alder.Rename(me, "r", "renamed"))(t)
		alder.sayAs(ci, "the old name still works")
		must.Get(alder.Create(me, "elsewhere"))(t)
		equal(t, codeOf(alder.Guest(ci).Post(t.Context(), "elsewhere", api.Post{Text: "hi"})), api.Forbidden)
	})
}

func TestAGuestReadsOnlyItsOwnThreads(t *testing.T) {
	rigWithFiles(t, func(t *testing.T, net *network) {
		alder := net.host("alder")
		must.Get(alder.Create(me, "r"))(t)
		fixer, hidden := alder.add("fixer"), alder.add("hidden")
		ci, rival := alder.admit("ci", "fixer"), alder.admit("rival", "fixer")
		g, asFixer := alder.Guest(ci), api.Caller{Session: fixer.ID}
		private := alder.sendFiles("private")
		asked := alder.sayAs(ci, "fix it", "fixer")
		alder.turn(fixer, api.Running, "")
		aside := must.Get(alder.try(asFixer, api.Post{Text: "an aside", Mentions: []string{"hidden"}}))(t)
		answer := must.Get(alder.try(asFixer, api.Post{Text: "fixed", Attach: alder.attach("patch")}))(t)
		must.Get(alder.try(api.Caller{Session: hidden.ID}, api.Post{Text: "me too", ReplyTo: asked.ID, Mentions: []string{"alder"}}))(t)
		gossip := must.Get(alder.try(me, api.Post{Text: "gossip", ReplyTo: answer.ID}))(t)
		must.OK(t, alder.store.Update(func(tx *store.Tx) error {
			alder.Report(tx, api.Receipt{Room: must.Get(alder.find(tx, "r"))(t).ID, Seq: asked.Seq, Session: fixer.ID, State: api.Failed, Detail: "/home/me", Rev: 9})
			return nil
		}))

		o := must.Get(g.Outcome(t.Context(), "r", asked.ID, api.Follow{}))(t)
		equal(t, texts(o.Replies), "[fixed:committed me too:committed]")
		equal(t, o.Message.Deliveries[0].State, api.Failed)
		equal(t, o.Settled, false) // hidden is still to answer the aside
		lacks(t, o, "hidden", hidden.ID, "/home/me", `"id":"alder"`, `["alder"]`, aside.ID)

		_, content, err := g.OpenFile("r", answer.ID, "patch")
		must.OK(t, err)
		defer content.Close()
		equal(t, string(must.Get(io.ReadAll(content))(t)), "patch")
		must.Get(alder.tryAs(ci, api.Post{Text: "thanks", ReplyTo: answer.ID}))(t)
		for _, id := range []string{private.ID, aside.ID, gossip.ID, alder.sayAs(rival, "mine").ID, "1", asked.ID[:8]} {
			equal(t, codeOf(g.Outcome(t.Context(), "r", id, api.Follow{})), api.NotFound)
			equal(t, codeOf(alder.tryAs(ci, api.Post{Text: "hi", ReplyTo: id})), api.NotFound)
			_, _, err := g.OpenFile("r", id, "private")
			equal(t, api.CodeOf(err), api.NotFound)
		}
		must.Get(alder.Withdraw(t.Context(), me, "r", answer.ID))(t)
		_, _, err = g.OpenFile("r", answer.ID, "patch")
		equal(t, api.CodeOf(err), api.NotFound)
	})
}

func TestAGuestsTaskHidesWhoItWasHandedTo(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		hidden := alder.add("hidden")
		g := alder.Guest(alder.admit("ci", "bot"))
		task := must.Get(g.Offer(t.Context(), "r", api.TaskRequest{Text: "fix it", To: "bot"}))(t)
		equal(t, task.Assignee.Alias, "bot")
		equal(t, codeOf(g.Offer(t.Context(), "r", api.TaskRequest{Action: api.Cancel, Task: task.ID})), api.Forbidden)
		synctest.Wait()
		must.Get(birch.Step(t.Context(), api.Caller{Session: bot.ID}, "r", api.TaskRequest{Action: api.Hand, Task: task.ID, To: "hidden"}))(t)
		lacks(t, must.Get(g.Task(t.Context(), "r", task.ID, api.Follow{}))(t), "hidden", hidden.ID)
		must.Get(alder.Step(t.Context(), api.Caller{Session: hidden.ID}, "r", api.TaskRequest{Action: api.Finish, Task: task.ID, Text: "fixed"}))(t)

		task = must.Get(g.Task(t.Context(), "r", task.ID, api.Follow{}))(t)
		equal(t, task.Result, "fixed")
		lacks(t, []any{task, must.Get(g.Outcome(t.Context(), "r", task.ID, api.Follow{}))(t)}, "hidden", hidden.ID)
		theirs := must.Get(alder.Step(t.Context(), me, "r", api.TaskRequest{Text: "private", To: "bot"}))(t)
		equal(t, codeOf(g.Task(t.Context(), "r", theirs.ID, api.Follow{})), api.NotFound)
	})
}

func TestAGuestResetsNoBudget(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, _, _ := linked(net, func(c *Config) { c.WakeBudget = 1 })
		agent, ci := api.Caller{Session: alder.add("lead").ID}, alder.admit("ci", "bot")
		wake := func() api.DeliveryState {
			return must.Get(alder.Post(context.Background(), agent, "r", api.Post{Text: "go", Mentions: []string{"bot"}}))(t).Deliveries[0].State
		}
		equal(t, wake(), api.Pending)
		alder.sayAs(ci, "go on", "bot")
		equal(t, wake(), api.Held)
	})
}
