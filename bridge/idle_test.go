package bridge

import (
	"testing"
	"testing/synctest"
	"time"

	"dshnode/node/api"
)

func TestATerminalThatIsIdleForHoursStillWakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "alder")
		p := r.attach(waker("1"))
		for range 2 {
			pass(12 * time.Hour)
			p.heard()
			seq := r.mention(p.id, "still there?")
			equal(t, p.heard(), "mail")
			equal(t, len(must(r.Claim(p.id, api.Claim{})).Letters), 1)
			r.wantStates(seq, "delivered handed")
		}
	})
}
