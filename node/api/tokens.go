package api

import (
	"fmt"
	"math"
)

// MaxCount bounds what an engine or a peer may claim to have spent, so that no sum overflows.
const MaxCount = 1 << 45

// Tokens counts a model's tokens, and what they cost.
type Tokens struct {
	Input  int64 `json:"input"` // cached ones too
	Output int64 `json:"output"`
	// Cost is the engine's own figure. The node knows no prices, so it is left out where the engine gives none.
	Cost     float64 `json:"cost,omitzero"`
	Currency string  `json:"currency,omitempty"` // of the cost, such as USD
}

// Total counts the tokens in and out.
func (t Tokens) Total() int64 { return t.Input + t.Output }

// Plus returns the sum of two counts. A cost in another currency can't be added, and starts the sum of money afresh.
func (t Tokens) Plus(more Tokens) Tokens {
	const billionths = 1e9 // rounding to them hides the dust of binary fractions
	t.Input, t.Output = t.Input+more.Input, t.Output+more.Output
	switch {
	case more.Cost == 0:
	case more.Currency == t.Currency:
		t.Cost = math.Round((t.Cost+more.Cost)*billionths) / billionths
	default:
		t.Cost, t.Currency = more.Cost, more.Currency
	}
	return t
}

// Plausible returns t without what no honest count has: a negative or endless figure, or money in no proper unit.
func (t Tokens) Plausible() Tokens {
	t.Input, t.Output = min(max(0, t.Input), MaxCount), min(max(0, t.Output), MaxCount)
	if believable := t.Cost > 0 && t.Cost <= MaxCount; !believable || !isUnit(t.Currency) {
		t.Cost, t.Currency = 0, ""
	}
	return t
}

func isUnit(s string) bool {
	const longest = 16
	for _, c := range []byte(s) {
		if lower := c | 0x20; lower < 'a' || lower > 'z' {
			return false
		}
	}
	return s != "" && len(s) <= longest
}

// Money writes an amount for people, with enough digits that a small one is not zero.
func Money(amount float64, currency string) string {
	if amount < 0.01 {
		return fmt.Sprintf("%.4f %s", amount, currency)
	}
	return fmt.Sprintf("%.2f %s", amount, currency)
}
