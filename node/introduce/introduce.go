// Package introduce pairs two nodes at the request of a third that manages both, by carrying a ticket between them. It
// stores nothing but entries of the audit log.
//
// It promises that neither node is given the other's ticket until both have agreed, and that each of the three records
// its part before it acts. What a node lets its manager do is for weave to say.
package introduce

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"dshnode/node/api"
	"dshnode/node/audit"
	"dshnode/node/naming"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/node/usertext"
	"dshnode/weave"
)

const (
	// patience is how long a node may be silent. It may dial twice and greet twice before it answers.
	patience = 30 * time.Second
	atOnce   = 8 // pairs
)

// Config is what introductions need.
type Config struct {
	Store *store.Store
	Weave *weave.Weave
	// MayManage refuses a peer without the grant manage.
	MayManage func(from api.Peer) error
}

// Introducer makes this node's introductions, and answers those of its managers.
type Introducer struct{ cfg Config }

// New registers the calls that a manager makes.
func New(cfg Config) *Introducer {
	in := &Introducer{cfg}
	cfg.Weave.Handle(methodOffer, peercall.Serve(in.serveOffer))
	cfg.Weave.Handle(methodRedeem, peercall.Serve(in.serveRedeem))
	return in
}

// Introduce says what became of each pair. The failure of a pair that was named is the error.
func (in *Introducer) Introduce(ctx context.Context, req api.Introduce) ([]api.Introduction, error) {
	grants, err := api.CleanGrants(req.Grants)
	if err != nil {
		return nil, err
	}
	pairs, err := in.choose(req)
	if err != nil {
		return nil, err
	}
	// Two nodes may reach each other only through a relay that one of them has just been paired with.
	if in.introduceEach(ctx, pairs, grants, func(p api.Introduction) bool { return p.State == "" }) {
		in.introduceEach(ctx, pairs, grants, func(p api.Introduction) bool { return p.Error != nil && p.Error.Code == api.Unreachable })
	}
	if !req.All && pairs[0].Error != nil {
		return nil, pairs[0].Error
	}
	return pairs, nil
}

// choose returns the pairs that a request means, with no state yet.
func (in *Introducer) choose(req api.Introduce) (pairs []api.Introduction, _ error) {
	if usertext.Fold(req.A) == "" || req.All == (usertext.Fold(req.B) != "") {
		return nil, api.Errorf(api.Invalid, "name two nodes, or one node and all the others")
	}
	self, peers := in.cfg.Weave.Self(), in.cfg.Weave.Peers()
	find := func(ref string) (api.Peer, error) {
		return naming.Match(append(slices.Clone(peers), api.Peer{ID: self.ID, Name: self.Name}), ref, "peer", "see `dshnode peer list`, or pair with `dshnode pair`")
	}
	a, err := find(req.A)
	if err != nil {
		return nil, err
	}
	if !req.All {
		b, err := find(req.B)
		if err == nil && a.ID == b.ID {
			err = api.Errorf(api.Invalid, "%s can't be introduced to itself; name another node", a.Name)
		}
		return []api.Introduction{{A: a.Ref(), B: b.Ref()}}, err
	}
	for _, b := range peers {
		if b.ID != a.ID && b.Gave(api.GrantManage) {
			pairs = append(pairs, api.Introduction{A: a.Ref(), B: b.Ref()})
		}
	}
	if len(pairs) == 0 {
		return nil, api.Errorf(api.NotFound, "this node manages no other node than %s; to add one, run `dshnode pair --mine` there", a.Name)
	}
	return pairs, nil
}

// introduceEach gives the chosen pairs their states, and reports whether any of them is newly paired.
func (in *Introducer) introduceEach(ctx context.Context, pairs []api.Introduction, grants []api.Grant, chosen func(api.Introduction) bool) bool {
	var running errgroup.Group
	running.SetLimit(atOnce)
	for i, p := range pairs {
		if chosen(p) {
			running.Go(func() error {
				state, err := in.introduce(ctx, p.A, p.B, grants)
				if err != nil {
					state = api.IntroductionFailed
				}
				pairs[i].State, pairs[i].Error = state, api.AsError(err)
				return nil
			})
		}
	}
	_ = running.Wait() // each pair has its own error
	return slices.ContainsFunc(pairs, func(p api.Introduction) bool { return p.State == api.NewlyPaired })
}

func (in *Introducer) introduce(ctx context.Context, a, b api.NodeRef, grants []api.Grant) (api.IntroductionState, error) {
	nodes := [2]api.NodeRef{a, b}
	for _, n := range nodes {
		if err := in.cfg.Weave.CheckIntroducible(n.ID); err != nil {
			return "", err
		}
	}
	if i := slices.Index(nodes[:], in.cfg.Weave.Self()); i >= 0 {
		return api.AlreadyPaired, in.grantBack(ctx, nodes[1-i], grants)
	}
	var offers [2]offer
	for i, n := range nodes {
		if err := in.ask(ctx, n, methodOffer, request{Other: nodes[1-i], Grants: grants}, &offers[i]); err != nil {
			return "", err
		}
	}
	if err := in.record(api.ActionIntroducing, a, b); err != nil {
		return "", err
	}
	state := api.NewlyPaired
	if offers[0].Paired && offers[1].Paired {
		state = api.AlreadyPaired
	}
	// Either node may be the only one that can dial the other.
	var tries [2]redemption
	for i, n := range nodes {
		if err := in.ask(ctx, n, methodRedeem, request{Other: nodes[1-i], Grants: grants, Ticket: offers[1-i].Ticket}, &tries[i]); err != nil {
			return "", err
		}
		if tries[i].Unreached == "" {
			return state, in.record(api.ActionIntroduced, a, b)
		}
	}
	return "", api.Errorf(api.Unreachable, "%s and %s can't reach each other; from %s: %s; from %s: %s; "+
		"introduce both to a node that they can reach, and run `dshnode relay serve --peer RELAY` and `dshnode relay use RELAY --peer %s`",
		a.Name, b.Name, a.Name, usertext.InertExcerpt(tries[0].Unreached, api.MaxDetail), b.Name, usertext.InertExcerpt(tries[1].Unreached, api.MaxDetail), b.Word())
}

// grantBack is the introduction of this node to a peer. If that answers they are paired, and what it could give it has already given.
func (in *Introducer) grantBack(ctx context.Context, other api.NodeRef, grants []api.Grant) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	peer, _, err := in.cfg.Weave.Probe(ctx, other.ID)
	if err != nil {
		return api.Errorf(api.Unreachable, "%s doesn't answer, so it may have unpaired; a node can't introduce itself, so use `dshnode pair` then: %v", other.Name, err)
	}
	for _, g := range append([]api.Grant{api.GrantManage}, grants...) {
		if !peer.Gave(g) {
			return api.Errorf(api.Forbidden, "%s has not given this node the grant %s; to give it, run on %s: dshnode peer allow %s %s",
				other.Name, g, other.Name, in.cfg.Weave.Self().Word(), g)
		}
	}
	_, err = in.cfg.Weave.SetGrants(other.ID, grants, true)
	return err
}

func (in *Introducer) ask(ctx context.Context, node api.NodeRef, method string, req request, answer any) error {
	ctx, cancel := peercall.WhileMoving(ctx, in.cfg.Weave, node.ID, patience)
	defer cancel()
	switch err := in.cfg.Weave.Call(ctx, node.ID, method, req, answer); api.CodeOf(err) {
	case "", api.Unreachable:
		return err
	case api.Unanswered, api.Stopping:
		return api.Errorf(api.Unanswered, "on %s: %v; it is safe to introduce them again", node.Name, err)
	default:
		return fmt.Errorf("on %s: %w", node.Name, err)
	}
}

func (in *Introducer) record(action string, a, b api.NodeRef) error {
	return in.log(api.AuditEntry{Kind: api.AuditPair, Action: action, By: in.cfg.Weave.Self().Party(), To: a.Party(), Ref: b.ID, Detail: "with the node " + b.Name})
}

func (in *Introducer) log(e api.AuditEntry) error {
	return in.cfg.Store.Update(func(tx *store.Tx) error { audit.Append(tx, e); return nil })
}
