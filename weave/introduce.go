package weave

import (
	"context"
	"fmt"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

// introductionTTL is long enough for a dial in each direction on a slow line.
const introductionTTL = time.Minute

// TicketFor makes a ticket at the request of the manager by. Only the node with the id other can redeem it, for a
// minute, and no other stranger gets past the gate for its sake.
func (w *Weave) TicketFor(by api.NodeRef, other string, grants []api.Grant) (string, error) {
	if !IsNodeID(other) { // another spelling of an id would slip past the checks
		return "", api.Errorf(api.Invalid, "the introduction names no valid node")
	}
	grants, err := w.vetIntroduction(by, other, grants)
	if err != nil {
		return "", err
	}
	t, err := w.issue(issued{Grants: grants, For: other, By: by}, introductionTTL)
	return t.Ticket, err
}

// RedeemFor is Redeem at the request of the manager by, for a ticket that the node with the id other must have made.
func (w *Weave) RedeemFor(ctx context.Context, by api.NodeRef, other, text string, grants []api.Grant) (api.Peer, error) {
	t, err := parseTicket(text)
	if err != nil {
		return api.Peer{}, err
	}
	if t.issuer.String() != other {
		return api.Peer{}, api.Errorf(api.Invalid, "the ticket is not from the node that the introduction names")
	}
	if grants, err = w.vetIntroduction(by, other, grants); err != nil {
		return api.Peer{}, err
	}
	return w.redeem(ctx, t, grants, by)
}

func (w *Weave) vetIntroduction(by api.NodeRef, other string, grants []api.Grant) ([]api.Grant, error) {
	grants, err := api.CleanGrants(grants)
	if err != nil {
		return nil, err
	}
	return grants, w.cfg.Store.View(func(tx *store.Tx) error { return w.checkIntroduction(tx, by, other, grants) })
}

// checkIntroduction says whether by may pair this node with other now, and give it these grants. It is asked again in the
// transaction that pairs, so a ticket is worth nothing once its manager has lost a right.
func (w *Weave) checkIntroduction(tx *store.Tx, by api.NodeRef, other string, grants []api.Grant) error {
	self := w.Self()
	if other == self.ID || other == by.ID {
		return api.Errorf(api.Invalid, "an introduction takes two nodes beside their manager")
	}
	manager, _ := store.Get[record](tx, peerRows.Str(by.ID))
	for _, g := range append([]api.Grant{api.GrantManage}, grants...) {
		if manager.Unconfirmed || !manager.view().Has(g) {
			return api.Errorf(api.Forbidden, "an introduction gives only grants that its manager holds, and %s lacks %s on %s; "+
				"to give it, run on %s: dshnode peer allow %s %s", by.Name, g, self.Name, self.Name, by.Word(), g)
		}
	}
	return w.checkIntroducible(tx, other)
}

// CheckIntroducible refuses a node that this one distrusts, and so neither introduces nor is introduced to.
func (w *Weave) CheckIntroducible(id string) error {
	return w.cfg.Store.View(func(tx *store.Tx) error { return w.checkIntroducible(tx, id) })
}

func (w *Weave) checkIntroducible(tx *store.Tx, id string) error {
	if r, _ := store.Get[record](tx, peerRows.Str(id)); r.Unconfirmed {
		return api.Errorf(api.Forbidden, "%s is suspended on %s, and no introduction ends that; its person can run `dshnode peer confirm %s`",
			r.Name, w.cfg.Name, r.view().Ref().Word())
	}
	if w.introducible == nil {
		return nil
	}
	return w.introducible(tx, id)
}

// OnIntroduction sets a further check for CheckIntroducible, which is made again in the transaction that pairs. Call it before Run.
func (w *Weave) OnIntroduction(check func(tx *store.Tx, id string) error) { w.introducible = check }

// ifNoPeer is withIntroduction for the error of a search for a peer.
func (rs *roster) ifNoPeer(err error, ref string) error {
	if api.CodeOf(err) != api.NotFound {
		return err
	}
	return rs.withIntroduction(err, ref)
}

// withIntroduction adds to an error how to pair this node with the one that ref names. It takes no lock.
func (rs *roster) withIntroduction(err error, ref string) error {
	return fmt.Errorf("%w; %s", err, api.IntroduceHint(rs.self, api.NodeRef{Name: usertext.Trim(ref)}))
}
