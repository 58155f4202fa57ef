package bridge_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	. "dshnode/bridge/bridgetest"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/testnet/must"
)

func (s *steered) setBrief(text string) {
	s.Room.Briefs.Store(&api.Brief{Text: text, By: s.Config.Self})
}

// toldOf returns the brief that a prompt tells of: its text, "cleared" or "".
func toldOf(prompt string) string {
	if strings.Contains(prompt, "no longer has a brief") {
		return "cleared"
	}
	_, rest, _ := strings.Cut(prompt, "has a brief")
	_, rest, _ = strings.Cut(rest, "<<<BEGIN")
	return append(strings.Split(rest, "\n"), "")[1]
}

func TestAManagedSessionIsToldOfEachBriefUntilItHasIt(t *testing.T) {
	steering(t, func(t *testing.T, s *steered) {
		wake := func(text string) string { s.Mention(s.id, text); return toldOf(s.model.lastPrompt()) }
		Equal(t, wake("go"), "")
		s.setBrief("one")
		Equal(t, wake("fail"), "one")
		Equal(t, wake("go"), "one")
		Contains(t, s.model.lastPrompt(), "is from your user")
		s.Restart()
		Equal(t, wake("go"), "")

		s.setBrief("two")
		s.Room.Shared.Store(true)
		Equal(t, wake("hold"), "two")
		Equal(t, strings.Contains(s.model.lastPrompt(), "from your user"), false)
		s.pause()
		s.setBrief("three") // which the turn that goes on is not given
		s.resume()
		s.Proceed()
		Equal(t, wake("go"), "three")

		must.Get(s.Reset(t.Context(), s.id, api.Reset{}))(t)
		synctest.Wait()
		Equal(t, wake("go"), "three")
		s.setBrief("")
		Equal(t, wake("go"), "cleared")
		Equal(t, wake("go"), "")
	})
}

func TestAConversationThatIsLostGetsTheBriefAgain(t *testing.T) {
	steering(t, func(t *testing.T, s *steered) {
		wake := func(during func(engine.Turn)) string {
			s.Engine.With(func() { s.Engine.OnRun = func(_ context.Context, turn engine.Turn) { during(turn) } })
			s.Mention(s.id, "go")
			return toldOf(s.model.lastPrompt())
		}
		nothing := func(engine.Turn) {}
		s.setBrief("one")
		Equal(t, wake(nothing), "one")
		var afresh string
		Equal(t, wake(func(turn engine.Turn) { afresh = toldOf(turn.Afresh().Prompt) }), "")
		Equal(t, afresh, "one")
		Equal(t, wake(engine.Turn.NoteForgetting), "")
		Equal(t, wake(nothing), "one")
	})
}

func TestAnAttachedSessionIsToldOfTheBriefInEachConversation(t *testing.T) {
	steering(t, func(t *testing.T, s *steered) {
		first := api.AttachRequest{Program: api.ClaudeCode, Conversation: "1", Process: "p"}
		id := s.Attach(first).ID
		claim := func(c api.Claim) api.Letter { return must.Get(s.Attached.Claim(id, c))(t).Letters[0] }
		wake := func() string { s.Mention(id, "go"); return toldOf(claim(api.Claim{}).Prompt) }
		s.setBrief("one")
		s.Mention(id, "go")
		refused := claim(api.Claim{Tracked: true})
		Equal(t, toldOf(must.Get(s.Attached.Attach(first))(t).Open.Prompt), "one")
		must.OK(t, s.Attached.Progress(id, api.Progress{Claim: refused.Claim, State: api.Delivered}))
		Equal(t, toldOf(claim(api.Claim{}).Prompt), "one")
		s.Attach(first)
		Equal(t, wake(), "")
		s.Attach(api.AttachRequest{Program: api.ClaudeCode, Conversation: "2", Process: "p", Continues: true})
		Equal(t, wake(), "one")
		Equal(t, wake(), "")
	})
}
