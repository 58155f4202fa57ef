package acp

import (
	"path/filepath"

	sdk "github.com/coder/acp-go-sdk"

	"dshnode/engine/statefile"
	"dshnode/node/api"
)

// bill is the last cost that a program gave for a conversation. That is a running total, across turns and resumes.
type bill struct {
	Conversation sdk.SessionId `json:"conversation"`
	Amount       float64       `json:"amount"`
	Currency     string        `json:"currency"`
}

// costOf returns what a turn that has ended added to its conversation's bill. A total that has fallen was started
// afresh. If the bill can't be kept, the turn counts as free: the next one then has its cost, and none counts twice.
func (a *agent) costOf(t *turn) api.Tokens {
	if t.cost == nil {
		return api.Tokens{}
	}
	path, now := filepath.Join(a.session.StateDir, "acp-cost.json"), bill{t.conversation, t.cost.Amount, t.cost.Currency}
	var was bill
	if statefile.Load(path, &was) != nil || now == was || statefile.Save(path, now) != nil {
		return api.Tokens{}
	}
	if was.Conversation == now.Conversation && was.Currency == now.Currency && was.Amount < now.Amount {
		now.Amount -= was.Amount
	}
	return api.Tokens{Cost: now.Amount, Currency: now.Currency}.Plausible()
}
