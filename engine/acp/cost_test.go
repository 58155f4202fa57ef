package acp_test

import (
	"fmt"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/must"
)

func TestATurnCostsWhatItAddsToTheRunningTotal(t *testing.T) {
	t.Parallel()
	s := newSession(t, nil)
	for _, c := range []struct {
		total string
		want  api.Tokens
	}{
		{`0.5,"currency":"EUR"`, api.Tokens{Cost: 0.5, Currency: "EUR"}},
		{`0.75,"currency":"EUR"`, api.Tokens{Cost: 0.25, Currency: "EUR"}},
		{`0.75,"currency":"EUR"`, api.Tokens{}},
		{`0.125,"currency":"EUR"`, api.Tokens{Cost: 0.125, Currency: "EUR"}},
		{`-1,"currency":"EUR"`, api.Tokens{}},
		{`9,"currency":"\u001b[2J"`, api.Tokens{}},
	} {
		usage := update(fmt.Sprintf(`"sessionUpdate":"usage_update","used":1,"size":2,"cost":{"amount":%s}`, c.total))
		a := open(t, puppet(t, s, script{"session/prompt": {say("done"), usage, endTurn}}, ""), s)
		if o := run(t.Context(), a, true); o.err != nil || o.spent != c.want {
			t.Errorf("at a total of %s it spent %+v (%v)", c.total, o.spent, o.err)
		}
		must.OK(t, a.Close())
	}
}
