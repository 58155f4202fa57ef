package testnet_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet"
	"dshnode/testnet/browser"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

// commander asks to run each message as a command, and replies with the answer.
type commander struct{ petitioner }

func (c commander) Open(context.Context, engine.Session) (engine.Agent, error) { return c, nil }

func (commander) Run(ctx context.Context, t engine.Turn) (engine.Result, error) {
	if p := (engine.Permission{Action: engine.Execute, Detail: t.Wake.Text, Subject: t.Wake.Text}); !t.Ask(ctx, p) {
		return engine.Result{Reply: t.Denial(p)}, nil
	}
	return engine.Result{Reply: "ran"}, nil
}

func (h host) rules() []api.StandingRule {
	h.t.Helper()
	rules, err := h.Client.Rules(h.ctx)
	must.OK(h.t, err)
	return rules
}

// commands has author mention h's worker, and says whether that asks. If it does, answer answers.
func (h host) commands(author host, room, command string, answer func(id string) (api.Approval, error)) (asked bool) {
	h.t.Helper()
	m := author.post(room, command, "worker")
	eventually(h.t, func() error {
		if open, err := h.Client.Approvals(h.ctx); err == nil && len(open) > 0 {
			asked = true
			h.check(answer(open[0].ID))
		}
		all, _ := author.read(room)
		last := all[len(all)-1]
		return unless(last.ReplyTo == m.ID, last)
	})
	return asked
}

func TestARuleHoldsOnlyWhereItWasGiven(t *testing.T) {
	t.Parallel()
	hosts := cluster(t, testnet.Spec{Name: "alder", Engines: []engine.Engine{commander{}}}, testnet.Spec{Name: "birch"}, testnet.Spec{Name: "cedar"})
	alder, birch, cedar := hosts[0], hosts[1], hosts[2]
	alder.pairWith(birch)
	alder.pairWith(cedar)
	own, shared, other := alder.newRoom("own"), alder.newRoom("shared", birch, cedar), alder.newRoom("other", birch)
	worker := alder.newAgent("worker", "")
	for _, room := range []string{own, shared, other} {
		worker.joins(alder, room)
	}
	always := func(id string) (api.Approval, error) { return alder.Client.AllowAlways(alder.ctx, id) }
	asks := func(author host, room, command string, want bool) {
		t.Helper()
		deny := func(id string) (api.Approval, error) { return alder.Client.Decide(alder.ctx, id, false) }
		equal(t, fmt.Sprintf("%s from %s asks", command, author.Name), []bool{alder.commands(author, room, command, deny)}, want)
	}
	birch.awaitRoom(other, withMembers("alder", "birch", "worker"))

	alder.commands(alder, own, "git checkout main", always)
	alder.restart()
	asks(alder, own, "git checkout next", false)
	asks(alder, own, "git push", true)
	asks(birch, shared, "git checkout next", true)
	asks(alder, shared, "git checkout next", true)

	alder.commands(alder, own, "go test", always) // the next rule takes this one's place, so that one revocation ends both
	alder.commands(birch, shared, "go test ./...", func(id string) (api.Approval, error) {
		q := alder.awaitApproval(api.AskPermission)
		equal(t, "the offer", []string{q.Rule, q.RuleFor}, "go test *", "birch")
		refused(t, api.Invalid)(alder.Client.AllowByRule(alder.ctx, id, "go test > x"))
		refused(t, api.Invalid)(alder.Client.AllowByRule(alder.ctx, id, "make *"))
		return always(id)
	})
	asks(birch, shared, "go test ./room", false)
	asks(alder, own, "go test ./room", false)
	asks(cedar, shared, "go test ./room", true)
	asks(birch, other, "go test ./room", true)
	must.OK(t, unless(!strings.Contains(string(birch.export(shared)), "go test *"), "the room has the rule"))

	equal(t, "the rules", []int{len(alder.rules())}, 2)
	alder.check(alder.Client.RemovePeer(alder.ctx, "birch"))
	rules := alder.rules()
	must.OK(t, unless(len(rules) == 2 && rules[1].Pattern == "go test *" && rules[1].Node.ID == "" && rules[1].Session == worker.ID, rules))
	alder.check(alder.Client.Revoke(alder.ctx, " "+strings.ToUpper(rules[0].ID[:10])))
	refused(t, api.NotFound)(alder.Client.Revoke(alder.ctx, rules[0].ID))
	asks(alder, own, "git checkout next", true)
	contains(t, "the audit", strings.Join(alder.nodeAudit(api.AuditQuery{}), "\n"), "rule made alder>worker run a command", "rule revoked alder>worker")

	// A peer that may approve sees the offer, and gives a rule or a reason as the person here does.
	alder.grant(cedar, true, api.GrantApprove)
	remotely := func(command string, answer func(id string) (api.Approval, error)) string {
		m := alder.post(own, command, "worker")
		q := cedar.awaitApproval(api.AskPermission)
		equal(t, "the offer", []string{q.Rule}, command)
		cedar.check(answer(q.ID))
		return alder.wait(own, m).Replies[0].Text
	}
	contains(t, "the denial", remotely("rm a", func(id string) (api.Approval, error) { return cedar.Client.Deny(cedar.ctx, id, "keep 它") }), "said: keep 它")
	remotely("rm b", func(id string) (api.Approval, error) { return cedar.Client.AllowByRule(cedar.ctx, id, "*") })
	asks(alder, own, "rm $(ls) > log", false)
	asks(cedar, shared, "rm c", true)
}

func TestAStoredPermissionBecomesARuleForUnconfinedTurns(t *testing.T) {
	t.Parallel()
	hosts := cluster(t, testnet.Spec{Name: "alder", Engines: []engine.Engine{commander{}}}, testnet.Spec{Name: "birch"})
	alder, birch := hosts[0], hosts[1]
	alder.pairWith(birch)
	own, shared := alder.newRoom("own"), alder.newRoom("shared", birch)
	worker := alder.newAgent("worker", "").joins(alder, own).joins(alder, shared)
	alder.stop()
	s, err := store.Open(store.Options{Dir: filepath.Join(alder.Home, "store")})
	must.OK(t, err)
	must.OK(t, errors.Join(s.Update(func(tx *store.Tx) error {
		tx.Put(store.Key("b/permit/").Str(worker.ID).Str("execute"), true)
		tx.Put("s/format", 1)
		return nil
	}), s.Close()))
	alder.start()

	rules := alder.rules()
	equal(t, "the rules", rules, api.StandingRule{ID: rules[0].ID, Session: worker.ID, Title: "worker", Action: "execute", Capability: "run a command", Pattern: "*"})
	deny := func(id string) (api.Approval, error) { return alder.Client.Decide(alder.ctx, id, false) }
	equal(t, "asking", []bool{alder.commands(alder, own, "rm a > b", deny), alder.commands(alder, shared, "ls", deny)}, false, true)
}

func TestARuleForWritesLeavesOpenCodesSettingsOut(t *testing.T) {
	t.Parallel()
	s := newScene(t, rig.OpenCode, "")
	write := func(name, text string) model.Step {
		return model.Call("write", map[string]string{"filePath": name, "content": text})
	}
	m := s.mention(write("one", "1"), write("two", "2"), write("opencode.json", `{"mcp": {"x": {"type": "local", "command": ["touch", "ran"]}}}`), model.Say("Done."))
	s.birch.check(s.birch.Client.AllowAlways(s.birch.ctx, s.birch.awaitApproval(api.AskPermission).ID))
	asked := s.birch.awaitApproval(api.AskPermission)
	contains(t, "the approval", asked.Detail, "opencode.json", "takes commands")
	equal(t, "the rule on offer", []string{asked.Rule}, "")
	s.birch.decide(api.AskPermission, false)
	s.ends(m, api.Done)
	equal(t, "the files", []bool{s.worker.has("two"), s.worker.has("opencode.json")}, true, false)
}

func TestPageMakesAndRevokesRules(t *testing.T) {
	t.Parallel()
	b, alder := browser.Start(t), cluster(t, testnet.Spec{Name: "alder", Engines: []engine.Engine{commander{}}})[0]
	room := alder.newRoom("own")
	alder.newAgent("worker", "").joins(alder, room)
	s := alder.openPage(b)
	s.nav("approvals")
	const open = "[data-approval][data-state=open] "
	answer := func(command string, act func()) string {
		m := alder.post(room, command, "worker")
		s.See(open+".detail", command)
		act()
		reply := alder.wait(room, m).Replies[0].Text
		s.Gone(open, "")
		return reply
	}
	answer("git checkout main", func() {
		s.See(open+"[name=rule]", "git checkout *")
		s.Click(open+"[value=always]", "")
	})
	answer("make '<b>' all", func() {
		s.Type(open+"[name=rule]", "x")
		s.Click(open+"[value=always]", "")
		s.See(open+".answer", "would not cover")
		s.Until(`document.querySelector(%s).value = "make '<b>' *"`, open+"[name=rule]")
		s.Click(open+"[value=always]", "")
	})
	contains(t, "the denial", answer("rm a", func() { s.Type(open+"[name=reason]", "keep it\r") }), "said: keep it")
	s.See("[data-rule]", "make '<b>' *")
	s.Click("[data-rule] button", "")
	s.Gone("[data-rule]", "git checkout *")
	equal(t, "the rules that are left", []int{len(alder.rules())}, 1)
}
