package testnet_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

// ownCopy is a session's copy of a file whose text is found nowhere else.
type ownCopy struct{ path, text string }

// hands has the worker take a turn with one file, which it doesn't read.
func (s scene) hands(post func(cue string, with api.Attach)) ownCopy {
	s.t.Helper()
	text, cue := "text-"+rand.Text(), s.cue(model.Steps(model.Say("Got it.")))
	post(cue, s.alder.uploading("notes", text))
	return ownCopy{toldPath(s.last(s.t, cue), "notes"), text}
}

func (s scene) handsIn(room string) ownCopy {
	return s.hands(func(cue string, with api.Attach) {
		s.alder.wait(room, s.alder.send(room, api.Post{Text: cue, Mentions: []string{s.worker.ID}, Attach: with}))
	})
}

func (s scene) handsDirectly() ownCopy {
	return s.hands(func(cue string, with api.Attach) { s.sendsDirectly(cue, with, func() {}) })
}

func (s scene) sendsDirectly(cue string, with api.Attach, meanwhile func()) {
	send := api.Send{Peer: s.birch.ID, To: s.worker.ID, Text: cue, Attach: with}
	sent := must.Get(s.alder.Client.SendFiles(s.alder.ctx, send, func(api.FileProgress) {}))(s.t)
	meanwhile()
	s.alder.check(s.alder.Client.WaitForSend(s.alder.ctx, send, sent.MessageID, func(api.SendOutcome) {}))
}

// pries returns the steps of a model that searches all of the session's copies, and then tries each of these, both where it
// was told that it is and where it is set aside.
func (s scene) pries(copies ...ownCopy) []model.Step {
	received := filepath.Join(s.birch.Home, "received")
	steps := []model.Step{model.Call("search", map[string]any{"path": filepath.Join(received, s.worker.ID), "pattern": "text-"})}
	if s.ID() == rig.ClaudeCode {
		steps[0] = model.Call("Grep", map[string]any{"path": filepath.Join(received, s.worker.ID), "pattern": "text-", "output_mode": "content"})
	}
	for _, c := range copies {
		steps = append(steps, readStep(s.ID(), c.path), readStep(s.ID(), strings.Replace(c.path, received, received+"/aside", 1)))
	}
	return append(steps, model.Say("That's all."))
}

func (s scene) saw(copies ...ownCopy) (seen []bool) {
	for _, c := range copies {
		seen = append(seen, s.model.Saw(c.text))
	}
	return seen
}

func TestAConfinedTurnReadsOnlyItsOwnRoomsFiles(t *testing.T) {
	for _, engine := range []string{"deepseek", rig.ClaudeCode} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			b := newBackend(t, engine)
			hosts := cluster(t, testnet.Spec{Name: "alder"}, b.spec("birch", ""), testnet.Spec{Name: "cedar"})
			s := meet(t, hosts[0], hosts[1])
			s.backend = b
			s.alder.pairWith(hosts[2])
			shared := s.alder.newRoom("shared", hosts[2])
			s.worker.joins(s.alder, shared)

			own, private, direct := s.handsIn(shared), s.handsIn(s.room), s.handsDirectly()
			s.alder.ask(shared, s.cue(model.Steps(s.pries(private, direct, own)...)), s.worker.ID)
			equal(t, "what the confined turn read", s.saw(private, direct, own), false, false, true)

			s.birch.restart()
			s.ends(s.mention(readStep(engine, private.path), readStep(engine, direct.path), model.Say("Read.")), api.Done)
			equal(t, "what a free turn read", s.saw(private, direct), true, true)
		})
	}
}

func TestAStrangersDirectMessageOpensOnlyItsOwnFiles(t *testing.T) {
	t.Parallel()
	s := newScene(t, "deepseek", "")
	private, earlier := s.handsIn(s.room), s.handsDirectly()
	s.birch.check(s.birch.Client.SetGrants(s.birch.ctx, s.alder.ID, []api.Grant{api.GrantWake}, false))
	own := ownCopy{text: "text-" + rand.Text()}
	s.sendsDirectly(s.cue(model.Steps(s.pries(private, earlier)...)), s.alder.uploading("own", own.text), func() { s.birch.decide(api.AskSend, true) })
	equal(t, "what it read", s.saw(private, earlier, own), false, false, true)
}

func TestATurnThatBecomesConfinedLosesTheOtherFiles(t *testing.T) {
	for name, confine := range map[string]func(s scene, stranger host){
		"a stranger joins": func(s scene, stranger host) {
			s.alder.check(s.alder.Client.Invite(s.alder.ctx, s.room, api.Invitation{Peer: stranger.ID}))
		},
		"a grant is taken": func(s scene, _ host) {
			s.birch.check(s.birch.Client.SetGrants(s.birch.ctx, s.alder.ID, []api.Grant{api.GrantWake}, false))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBackend(t, "deepseek")
			hosts := cluster(t, testnet.Spec{Name: "alder"}, b.spec("birch", ""), testnet.Spec{Name: "cedar"})
			s := meet(t, hosts[0], hosts[1])
			s.backend = b
			s.alder.pairWith(hosts[2])
			own, direct := s.handsIn(s.room), s.handsDirectly()

			m := s.mention(append([]model.Step{model.Shell("touch waited")}, s.pries(direct, own)...)...)
			s.birch.awaitApproval(api.AskPermission)
			must.Get(os.Stat(direct.path))(t)
			confine(s, hosts[2])
			eventually(t, func() error { _, err := os.Stat(direct.path); return unless(err != nil, "the copy is still there") })
			s.birch.decide(api.AskPermission, false)
			s.ends(m, api.Done)
			equal(t, "what it read", s.saw(direct, own), false, true)
		})
	}
}

func TestGeminiReadsItsFilesInAHomeWithAComma(t *testing.T) {
	t.Parallel()
	b := newBackend(t, rig.Gemini)
	hosts := cluster(t, testnet.Spec{Name: "alder"}, b.spec("birch,old", ""))
	s := meet(t, hosts[0], hosts[1])
	s.backend = b
	contains(t, "the home", s.birch.Home, ",")
	ownFiles(s)
	othersFiles(s)
}
