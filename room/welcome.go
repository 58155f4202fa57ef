package room

import (
	"context"
	"errors"
	"sync"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/work"
)

// maxWelcomeTries bounds the invitations that a peer may fail to take, since each leaves events in the timeline.
// The pause between two doubles, so they span a quarter of an hour.
const maxWelcomeTries = 10

var (
	errWelcomeOver  = errors.New("no invitation is owed any more")
	errWelcomeLater = errors.New("the room is busy with something that would undo the invitation")
)

// welcome is an invitation that is owed to a peer which has redeemed a ticket for a room. It is stored with the
// pairing, and deleted with the invitation's success. So no crash loses it, and a person who has left is not brought back.
type welcome struct {
	Peer  string    `json:"peer"`
	Room  string    `json:"room"`
	Tries int       `json:"tries,omitempty"` // that have failed
	Last  time.Time `json:"last,omitzero"`   // when the last did
}

func (w welcome) key() store.Key { return welcomes.Str(w.Peer).Str(w.Room) }

// resting reports whether it is too soon after a failure. A clock that was set back ends the rest.
func (w welcome) resting() bool {
	since := time.Since(w.Last)
	return since >= 0 && since < retryPause<<w.Tries
}

// ForTicket finds a room for which this node may make a ticket: one to which it could invite a new node now.
func (rs *Rooms) ForTicket(ref string) (api.RoomRef, error) {
	return store.Read(rs.cfg.Store, func(tx *store.Tx) (api.RoomRef, error) {
		r, err := rs.enter(tx, api.Caller{}, ref)
		switch {
		case err != nil:
			return api.RoomRef{}, err
		case r.Owner.ID != r.self():
			return api.RoomRef{}, api.Errorf(api.Forbidden, "only its owner, %s, can invite another node to room %q; make the ticket there", r.Owner.Name, r.Name)
		case r.transferring():
			return api.RoomRef{}, errTransferring()
		}
		_, _, err = r.roster().checkJoin(api.Member{}, "")
		return r.ref(), err
	})
}

// Welcome has a peer's person invited to a room as soon as that peer is online. Its error is for the peer, which
// is not in the room, and so says nothing about it.
func (rs *Rooms) Welcome(tx *store.Tx, roomID, peer string) error {
	r, known := rs.open(tx, roomID)
	if !known || r.Owner.ID != r.self() {
		return api.Errorf(api.NotFound, "the room has been deleted or has changed owners since the ticket was made")
	}
	if _, _, err := r.roster().checkJoin(api.NodeRef{ID: peer}.Person(), ""); err != nil {
		return api.Errorf(api.Limit, "the room is full")
	}
	w := welcome{Peer: peer, Room: roomID}
	tx.Put(w.key(), w)
	return nil
}

// AwaitJoining waits a moment for the person of the node guest to be in a room of the node owner, one of which is
// this node, and says how that stands.
func (rs *Rooms) AwaitJoining(ctx context.Context, j api.Joining, owner, guest string) api.Joining {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	changes := rs.watch(j.ID)
	defer changes.Close()
	for j.State == api.JoiningPending {
		_ = rs.view(j.ID, func(r room) error { // a link comes only with the invitation
			if r.Owner.ID != owner || r.Ended != "" {
				return nil
			}
			_, in := r.timeline().Member(guest)
			if j.Name = r.Name; in && !r.tx.Has(welcome{Peer: guest, Room: j.ID}.key()) {
				j.State, j.Shared = api.JoiningDone, r.shared()
			}
			return nil
		})
		if j.State == api.JoiningPending && changes.Wait(ctx) != nil {
			break
		}
	}
	return j
}

// sendWelcomes makes the invitations that are owed, until ctx ends.
func (rs *Rooms) sendWelcomes(ctx context.Context) {
	changes := rs.cfg.Store.Watch(api.Change{Topic: api.TopicPeer})
	defer changes.Close()
	for ctx.Err() == nil {
		owed, err := store.Read(rs.cfg.Store, func(tx *store.Tx) ([]welcome, error) { return store.All[welcome](tx, welcomes), nil })
		var (
			round sync.WaitGroup
			again <-chan time.Time
		)
		if err != nil {
			again = time.After(retryPause)
		}
		for _, w := range owed {
			if peer, _ := rs.cfg.Peers.Peer(w.Peer); peer.State == api.Online {
				again = time.After(retryPause)
				if !w.resting() {
					round.Go(func() { rs.sendWelcome(ctx, w, peer) })
				}
			}
		}
		round.Wait()
		select {
		case <-changes.C:
		case <-again:
		case <-ctx.Done():
		}
	}
}

func (rs *Rooms) sendWelcome(ctx context.Context, w welcome, peer api.Peer) {
	_, failure := rs.invite(ctx, peer, func(tx *store.Tx) (invitation, inviteRequest, error) {
		r, known := rs.open(tx, w.Room)
		if !known || r.Owner.ID != r.self() || !tx.Has(w.key()) {
			return invitation{}, inviteRequest{}, errWelcomeOver
		}
		o, direct := r.direct()
		if !direct || r.inviting(peer.ID) || r.unfinished(jobExpel) {
			return invitation{}, inviteRequest{}, errWelcomeLater
		}
		return o.openInvitation(r.actorOf(api.Caller{}), peer, nil, "")
	})
	if failure == nil || errors.Is(failure, errWelcomeLater) || ctx.Err() != nil {
		return
	}
	w.Tries, w.Last = w.Tries+1, time.Now()
	over := errors.Is(failure, errWelcomeOver) || w.Tries == maxWelcomeTries
	rs.cfg.Log.Warn().Err(failure).Str("room", w.Room).Str("peer", w.Peer).Bool("retry", !over).Msg("a ticket's redeemer has not joined its room")
	work.Retry(ctx, rs.cfg.Log, "record a failed invitation", func() error {
		return rs.cfg.Store.Update(func(tx *store.Tx) error {
			if over {
				tx.Delete(w.key())
			} else if tx.Has(w.key()) {
				tx.Put(w.key(), w)
			}
			return nil
		})
	})
}

// inviting reports whether an invitation of a peer is unsettled.
func (r room) inviting(peer string) bool {
	for range store.Keys(r.tx, store.Range{Prefix: invitations.Str(r.ID).Str(peer)}) {
		return true
	}
	return false
}
