package direct

import (
	"context"

	"dshnode/node/api"
	"dshnode/node/store"
)

const (
	MethodSend   = methodSend
	MethodStates = methodStates
)

type StatesRequest = statesRequest

func (ds *Sends) ServeSend(ctx context.Context, caller api.Peer, req Request) (api.Sent, error) {
	return ds.serveSend(ctx, caller, req)
}

func (ds *Sends) QuoteFor(tx *store.Tx, who api.Caller, node string, req Request) *api.Quote {
	ds.thread(tx, who.Session, node, &req)
	return req.ReplyTo
}
