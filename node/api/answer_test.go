package api

import "testing"

func TestWhoIsToldOfAStall(t *testing.T) {
	for _, c := range []struct {
		by      Stopper
		state   DeliveryState
		wakes   bool
		decider string
	}{
		{"", Failed, true, ""},
		{StoppedByPerson, Interrupted, true, "recipient"},
		{StoppedByBudget, Rejected, false, "owner"},
		{StoppedByBudget, Expired, false, ""},
		{StoppedByRestore, Interrupted, false, ""},
	} {
		s := Stall{To: Member{Node: NodeRef{ID: "recipient"}}, State: c.state, StoppedBy: c.by}
		if c.by.MayWake(false) != c.wakes || c.by.MayWake(true) || s.DecidedAt("owner") != c.decider {
			t.Errorf("%+v: it may wake: %v, and was decided at %q", c, c.by.MayWake(false), s.DecidedAt("owner"))
		}
	}
}
