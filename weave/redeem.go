package weave

import (
	"cmp"
	"context"
	"errors"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/weave/address"
	"dshnode/weave/wire"
)

// Redeem pairs with the node that made a ticket, gives it these grants here, and returns once each
// is online for the other. If the stream then fails, the pairing stands and the peer's state says why.
//
// If both nodes still have their pairing, this adds the grants, renews the addresses and changes
// nothing else. If either had ended it, the other ends it now, and they start afresh.
func (w *Weave) Redeem(ctx context.Context, pasted string, grants []api.Grant) (api.Peer, error) {
	grants, err := api.CleanGrants(grants)
	if err != nil {
		return api.Peer{}, err
	}
	t, err := parseTicket(pasted)
	if err != nil {
		return api.Peer{}, err
	}
	return w.redeem(ctx, t, grants, api.NodeRef{})
}

// redeem is Redeem for this node's person or, if by is set, for that manager.
func (w *Weave) redeem(ctx context.Context, t ticket, grants []api.Grant, by api.NodeRef) (api.Peer, error) {
	if err := w.checkRedeemable(t); err != nil {
		return api.Peer{}, err
	}
	answer, err := w.showTicket(ctx, t)
	if err != nil {
		return api.Peer{}, err
	}
	id, theirs := t.issuer.String(), *answer.Hello
	err = w.updatePairing(t.issuer, func(tx *store.Tx, end func() error) error {
		if by.ID != "" { // again, since the dial took time
			if err := w.checkIntroduction(tx, by, id, grants); err != nil {
				return err
			}
		}
		r, _ := store.Get[record](tx, peerRows.Str(id))
		if r.Pairing != theirs.Pairing {
			if err := end(); err != nil {
				return err
			}
			r = record{Pairing: theirs.Pairing}
		}
		r.ID, r.Ticket = id, ticketID(t.secret[:])
		r.learn(tx, theirs)
		r.IntroducedBy = cmp.Or(r.IntroducedBy, by)
		w.peers.trust(tx, &r, api.TrustChange{Paired: true, Introducer: by}, grants, true)
		w.peers.put(tx, t.issuer, r, 0)
		return nil
	})
	if err != nil {
		return api.Peer{}, err
	}
	w.cfg.Log.Info().Str("peer", id).Msg("paired")
	if p := w.peers.get(id); p != nil {
		w.peers.dialNow(p)
	}
	paired, err := w.peers.awaitConnected(ctx, id)
	paired.Room = joining(answer.Room, answer.RoomRefusal)
	return paired, err
}

// checkRedeemable refuses what can be refused before the ticket is spent.
func (w *Weave) checkRedeemable(t ticket) error {
	if t.issuer == w.host.ID() {
		return api.Errorf(api.Invalid, "this ticket was made by this node; paste it on the other one")
	}
	err := w.cfg.Store.View(func(tx *store.Tx) error {
		if r, _ := store.Get[record](tx, peerRows.Str(t.issuer.String())); r.Ticket == ticketID(t.secret[:]) {
			return api.Errorf(api.Conflict, "this ticket has already been used, by this node, which is paired with %s; see `dshnode peer list`", r.Name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return w.cfg.Store.Health()
}

// showTicket shows the ticket to its issuer, and returns the answer with its hello checked. It tries twice:
// the first connection may be an old one that is closing, and a repeat is safe.
func (w *Weave) showTicket(ctx context.Context, t ticket) (pairAnswer, error) {
	var (
		answer pairAnswer
		err    error
	)
	req := pairRequest{Hello: w.greeter.hello(), Secret: t.secret[:]}
	if p := w.peers.get(t.issuer.String()); p != nil {
		w.peers.mu.Lock()
		req.Paired, req.Hello.Pairing = !p.unpaired, p.record.Pairing
		p.found = address.Merge(t.addrs, p.found) // or its own redial could drop them from under this one
		w.peers.mu.Unlock()
	}
	for range 2 {
		conn, dialErr := w.dialer.dial(ctx, t.issuer, t.addrs)
		if dialErr != nil {
			if err != nil {
				break
			}
			return pairAnswer{}, api.Errorf(api.Unreachable, "the node that made this ticket was not reached: %v", dialErr)
		}
		s, exchangeErr := exchange(ctx, conn, pairProtocol, req, &answer)
		if err = exchangeErr; err == nil {
			_ = s.Reset()
			break
		}
		closeUnused(w.life, conn)
	}

	switch {
	// An issuer with no open ticket turns strangers away unheard, so the reason can only be inferred.
	case errors.Is(err, errRefused) && time.Now().After(t.expires):
		return pairAnswer{}, api.Errorf(api.Forbidden, "this ticket has expired, if it wasn't used or cancelled before that; %s", askAgain)
	case errors.Is(err, errRefused):
		return pairAnswer{}, api.Errorf(api.Forbidden, "this ticket has already been used, unless it was cancelled or has expired by the other node's clock; %s", askAgain)
	case err != nil:
		return pairAnswer{}, api.Errorf(api.Unanswered, "the other node did not finish pairing (%v); try the same ticket again", explainStream(err))
	case answer.Error != nil:
		return pairAnswer{}, answer.Error.Local()
	case answer.Hello == nil:
		return pairAnswer{}, errBadHello(wire.ErrGarbled)
	}
	if err := w.greeter.check(answer.Hello); err != nil {
		return pairAnswer{}, errBadHello(err)
	}
	return answer, nil
}

// errBadHello is the error of a pairing whose hello failed its check.
func errBadHello(why error) error {
	code := api.Invalid
	if errors.As(why, new(incompatibleError)) {
		code = api.Incompatible
	}
	return api.Errorf(code, "can't pair with that node: %v", why)
}
