package claudecode_test

import (
	"math"
	"slices"
	"testing"

	"dshnode/engine"
	"dshnode/engine/claudecode"
	"dshnode/node/api"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

func TestEachTurnHasItsOwnCostAndAGuessedPriceHasNone(t *testing.T) {
	t.Parallel()
	env := rig.Env(t, model.Start(t, model.Steps(model.Say("hello"))).URL, rig.ClaudeCode)
	take := func(a engine.Agent) (used api.Tokens) {
		turn := new(witness).turn("hello")
		turn.Spent = func(more api.Tokens) { used = used.Plus(more) }
		must.Get(a.Run(t.Context(), turn))(t)
		return used
	}
	e, s := claudecode.New(), newSession(t, env)
	a := open(t, e, s)
	first, second := take(a), take(a)
	must.OK(t, a.Close())
	for _, later := range []api.Tokens{second, take(open(t, e, s))} {
		if first.Cost <= 0 || later.Currency != "USD" || math.Abs(later.Cost-first.Cost) > 1e-9 {
			t.Errorf("the first turn used %+v, and a later one %+v", first, later)
		}
	}
	if used := take(open(t, e, newSession(t, append(slices.Clone(env), "ANTHROPIC_MODEL=unheard-of")))); used.Cost != 0 || used.Input == 0 {
		t.Errorf("a model with no known price used %+v", used)
	}
}
