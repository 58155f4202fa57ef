package weave

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const (
	defaultTTL     = 15 * time.Minute
	maxTTL         = 30 * 24 * time.Hour
	maxOpenTickets = 256
)

// NewTicket makes a ticket to pair with. Whoever redeems it gets these grants here. A ttl of 0 is 15
// minutes.
func (w *Weave) NewTicket(grants []api.Grant, ttl time.Duration) (api.Ticket, error) {
	return w.NewRoomTicket(grants, ttl, "")
}

// NewRoomTicket is NewTicket for a redeemer that also joins the room with this id. See OnRoomTicket.
func (w *Weave) NewRoomTicket(grants []api.Grant, ttl time.Duration, room string) (api.Ticket, error) {
	grants, err := api.CleanGrants(grants)
	switch {
	case err != nil:
		return api.Ticket{}, err
	case ttl < 0:
		return api.Ticket{}, api.Errorf(api.Invalid, "a ticket can't last %s; give a time such as 15m", ttl)
	case ttl > maxTTL:
		return api.Ticket{}, api.Errorf(api.Limit, "a ticket can't last longer than the limit of %.0fh", maxTTL.Hours())
	}
	return w.issue(issued{Grants: grants, Room: room}, cmp.Or(ttl, defaultTTL))
}

// issue draws a secret for a ticket with these terms, and stores it.
func (w *Weave) issue(stored issued, ttl time.Duration) (api.Ticket, error) {
	t := ticket{issuer: w.host.ID(), expires: time.Now().Add(ttl).UTC(), addrs: w.greeter.ownAddrs()}
	_, _ = rand.Read(t.secret[:]) // never fails
	digest := sha256.Sum256(t.secret[:])
	stored.ID, stored.Digest, stored.ExpiresAt = ticketID(t.secret[:]), digest[:], t.expires

	if err := w.cfg.Store.Update(func(tx *store.Tx) error { return w.tickets.add(tx, stored) }); err != nil {
		return api.Ticket{}, err
	}
	v := stored.view()
	return api.Ticket{ID: v.ID, Ticket: t.encode(), ExpiresAt: v.ExpiresAt, Room: v.Room, Shares: v.Shares}, nil
}

// OnRoomTicket sets the step, in the transaction that spends a ticket for a room, that has the peer join it. An error is
// told to the peer as the reason why it doesn't, and the pairing stands. Call it before Run.
func (w *Weave) OnRoomTicket(fn func(tx *store.Tx, room, peer string) error) { w.welcome = fn }

// Tickets returns the open tickets that this node's person made, the first to expire first.
func (w *Weave) Tickets() ([]api.OpenTicket, error) {
	return store.Read(w.cfg.Store, func(tx *store.Tx) ([]api.OpenTicket, error) {
		open := []api.OpenTicket{}
		for _, stored := range store.All[issued](tx, ticketRows) {
			if stored.unspent() && stored.For == "" && time.Now().Before(stored.ExpiresAt) {
				open = append(open, stored.view())
			}
		}
		slices.SortStableFunc(open, func(a, b api.OpenTicket) int { return a.ExpiresAt.Compare(b.ExpiresAt) })
		return open, nil
	})
}

// CancelTicket ends a ticket that nobody has used. Cancelling it again changes nothing.
func (w *Weave) CancelTicket(id string) (api.OpenTicket, error) {
	return store.Write(w.cfg.Store, func(tx *store.Tx) (api.OpenTicket, error) {
		stored, err := findTicket(tx, usertext.Fold(id))
		if err != nil {
			return api.OpenTicket{}, err
		}
		if r, paired := store.Get[record](tx, peerRows.Str(stored.UsedBy)); paired {
			return api.OpenTicket{}, api.Errorf(api.Conflict, "%s has already used that ticket; to unpair, run `dshnode peer remove %s`", r.Name, r.ID)
		} else if stored.UsedBy != "" {
			return api.OpenTicket{}, api.Errorf(api.Conflict, "that ticket was used by a node that is no longer a peer, and can't be used again")
		}
		w.tickets.cancel(tx, stored)
		return stored.view(), nil
	})
}

// AwaitTicket returns the peer that redeemed a ticket of this node's, or an error once it expires or
// is cancelled.
func (w *Weave) AwaitTicket(ctx context.Context, ticketID string) (api.Peer, error) {
	changes := w.cfg.Store.Watch(api.Change{Topic: api.TopicPeer})
	defer changes.Close()
	for {
		// Reading through the writer, after the clock, means that a redemption which was just in
		// time is never reported as an expiry.
		now := time.Now()
		stored, err := store.Write(w.cfg.Store, func(tx *store.Tx) (issued, error) { return findTicket(tx, ticketID) })
		switch {
		case err != nil:
			return api.Peer{}, err
		case stored.UsedBy != "":
			p, err := w.peers.awaitConnected(ctx, stored.UsedBy)
			p.Room = joining(stored.Room, stored.RoomRefusal)
			return p, err
		case stored.Cancelled:
			return api.Peer{}, api.Errorf(api.Forbidden, "the ticket was cancelled; run `dshnode pair` for a new one")
		case !now.Before(stored.ExpiresAt):
			return api.Peer{}, api.Errorf(api.Forbidden, "the ticket expired before anyone used it; run `dshnode pair` for a new one")
		}
		select {
		case <-changes.C:
		case <-time.After(time.Until(stored.ExpiresAt)):
		case <-ctx.Done():
			return api.Peer{}, ctx.Err()
		case <-w.life.ctx.Done():
			return api.Peer{}, errStopping()
		}
	}
}
