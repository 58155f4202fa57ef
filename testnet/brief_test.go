package testnet_test

import (
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

func TestABriefReachesARealAgentOnce(t *testing.T) {
	t.Parallel()
	const brief = "Run the tests before you report."
	s := newScene(t, rig.ClaudeCode, "")
	s.alder.check(s.alder.Client.SetBrief(s.alder.ctx, s.room, brief))
	for range 2 {
		m := s.mention(model.Say("Noted."))
		s.ends(m, api.Done)
		conversation := string(s.last(t, m.Text).Body)
		equal(t, "the briefs in the conversation", []int{strings.Count(conversation, brief)}, 1)
		must.OK(t, unless(strings.Contains(conversation, "It was written by the person on the node"), "the brief has no author"))
	}
}
