package bridge_test

import (
	"strings"
	"testing"

	. "dshnode/bridge/bridgetest"
	"dshnode/node/api"
	"dshnode/testnet/must"
)

func TestADrainHoldsMailUntilTheNextStart(t *testing.T) {
	steering(t, func(t *testing.T, s *steered) {
		terminal := s.Attach(Waker("1")).ID
		running, waiting, mail := s.Mention(s.id, "hold"), s.Mention(s.id, "next"), s.Mention(terminal, "mail")
		must.OK(t, s.Drain())
		Equal(t, strings.Join(must.Get(s.Draining())(t).Running, " "), "worker")
		Contains(t, s.LastReceipt(waiting).Detail, "stopping")
		Equal(t, len(must.Get(s.Attached.Claim(terminal, api.Claim{}))(t).Letters), 0)
		s.Proceed()
		must.OK(t, s.AwaitTurns(t.Context()))
		s.WantStates(running, "delivered running done")
		Equal(t, s.Engine.Ran(), "hold")
		s.Restart()
		Equal(t, s.Engine.Ran(), "hold next")
		Equal(t, strings.Contains(s.LastReceipt(mail).Detail, "stopping"), false)
	})
}
