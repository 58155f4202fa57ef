package introduce

import (
	"context"

	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/usertext"
)

const (
	methodOffer  = "peer.offer"
	methodRedeem = "peer.redeem"
)

// request is a manager's, to one of the two nodes.
type request struct {
	Other  api.NodeRef `json:"other"`
	Grants []api.Grant `json:"grants,omitempty"` // for the other node
	Ticket string      `json:"ticket,omitempty"` // the other node's, to redeem
}

type offer struct {
	Ticket string `json:"ticket"`
	Paired bool   `json:"paired,omitempty"` // the other node is a peer already
}

type redemption struct {
	// Unreached says why the other node could not be dialled. As an error it would look like a failure to reach this one.
	Unreached string `json:"unreached,omitempty"`
}

func (in *Introducer) serveOffer(_ context.Context, from api.Peer, req request) (o offer, err error) {
	if err := in.admit(from, req, "make a ticket for a node"); err != nil {
		return o, err
	}
	_, o.Paired = in.cfg.Weave.Peer(req.Other.ID)
	o.Ticket, err = in.cfg.Weave.TicketFor(from.Ref(), req.Other.ID, req.Grants)
	return o, err
}

func (in *Introducer) serveRedeem(ctx context.Context, from api.Peer, req request) (redemption, error) {
	if err := in.admit(from, req, "redeem a node's ticket"); err != nil {
		return redemption{}, err
	}
	_, err := in.cfg.Weave.RedeemFor(ctx, from.Ref(), req.Other.ID, req.Ticket, req.Grants)
	if api.CodeOf(err) == api.Unreachable {
		return redemption{Unreached: err.Error()}, nil
	}
	return redemption{}, err
}

// admit checks the grant, and records its use before anything is done.
func (in *Introducer) admit(from api.Peer, req request, does string) (err error) {
	if err := in.cfg.MayManage(from); err != nil {
		return err
	}
	other := api.NodeRef{ID: usertext.InertExcerpt(req.Other.ID, api.MaxName)}
	if other.Name, err = naming.Clean("node name", req.Other.Name); err != nil {
		return err
	}
	// The name is only the manager's word, so the id is shown too.
	return in.log(api.AuditEntry{Kind: api.AuditManage, Action: "used", By: from.Ref().Party(), To: other.Party(), Ref: other.ID, Detail: does})
}
