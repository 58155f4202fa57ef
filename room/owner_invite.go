package room

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

var errLinkLost = api.Errorf(api.Conflict, "its earlier place in the room is still being cleared; try again in a moment")

// invitation marks members that were added before their node was told. If it can't be told, or this node
// stops first, they are removed again: no member stays without a link.
type invitation struct {
	ID    string            `json:"id"`
	Room  string            `json:"room"`
	Added []timeline.Member `json:"added"`
	Guest timeline.Member   `json:"guest"`
}

func (in invitation) key() store.Key {
	return invitations.Str(in.Room).Str(in.Guest.Node.ID).Str(in.ID)
}

// Invite adds a peer's person to a room that this node owns and, unless s is nil, one of its
// sessions. It returns once the peer has its link. The session is held until that node's person
// approves it, unless we have the grant wake there.
func (rs *Rooms) Invite(ctx context.Context, who api.Caller, ref string, peer api.Peer, s *api.Session, alias string) (api.Member, error) {
	alias, err := cleanAlias(alias)
	if err != nil {
		return api.Member{}, err
	}
	return rs.invite(ctx, peer, func(tx *store.Tx) (invitation, inviteRequest, error) {
		r, err := rs.enter(tx, who, ref)
		if err != nil {
			return invitation{}, inviteRequest{}, err
		}
		o, err := r.inviter(who, peer)
		if err != nil {
			return invitation{}, inviteRequest{}, err
		}
		return o.openInvitation(r.actorOf(who), peer, s, alias)
	})
}

// inviter returns the owner, if who may invite the peer now.
func (r room) inviter(who api.Caller, peer api.Peer) (o owner, err error) {
	_, linked := r.asReplica()
	o, direct := r.direct()
	switch {
	case linked:
		err = api.Errorf(api.Forbidden, "only its owner, %s, can invite another node to room %q", r.Owner.Name, r.Name)
	case !direct:
		err = errTransferring()
	case who.IsAgent():
		err = api.Errorf(api.Forbidden, "only a person can invite another node to a room")
	case peer.State != api.Online && peer.State != api.Connecting:
		err = api.Errorf(api.Unreachable, "%s is %s, so it can't be invited now; see `dshnode peer list`", peer.Name, peer.State)
	}
	return o, err
}

// invitationOpener adds an invitation's members to a room.
type invitationOpener func(*store.Tx) (invitation, inviteRequest, error)

// invite takes an invitation to a peer, and again if that has lost its earlier link.
func (rs *Rooms) invite(ctx context.Context, peer api.Peer, open invitationOpener) (api.Member, error) {
	m, err := rs.inviteOnce(ctx, peer, open)
	if errors.Is(err, errLinkLost) {
		return rs.inviteOnce(ctx, peer, open)
	}
	return m, err
}

func (rs *Rooms) inviteOnce(ctx context.Context, peer api.Peer, open invitationOpener) (api.Member, error) {
	var (
		in  invitation
		req inviteRequest
	)
	err := rs.cfg.Store.Update(func(tx *store.Tx) (err error) { in, req, err = open(tx); return err })
	if err != nil {
		return api.Member{}, err
	}

	ctx, cancel := peercall.WhileMoving(ctx, rs.cfg.Peers, peer.ID, 3*patience)
	defer cancel()
	var reply inviteReply
	if err := rs.cfg.Peers.Call(ctx, peer.ID, methodInvite, req, &reply); err != nil {
		return api.Member{}, errors.Join(fmt.Errorf("%s was not invited: %w", peer.Name, err), rs.settleInvitation(in, ""))
	}
	if reply.Lost {
		// The node's receipts, and maybe its place in the queue of offers, went with its link. Going on
		// from there would leave deliveries open for ever, or offer again what has run.
		err := rs.update(in.Room, func(r room) error {
			r.tx.Delete(in.key())
			r.start(job{Kind: jobExpel, Subject: peer.ID, UpTo: r.timeline().Head().Seq, Why: "its node lost its link to the room"})
			return nil
		})
		return api.Member{}, fmt.Errorf("%s was not invited: %w", peer.Name, cmp.Or[error](err, errLinkLost))
	}
	in.Guest.State = api.MemberHeld
	if reply.State == api.MemberActive {
		in.Guest.State = api.MemberActive
	}
	return in.Guest.Member, rs.settleInvitation(in, in.Guest.State)
}

func (r owner) openInvitation(by timeline.Actor, peer api.Peer, s *api.Session, alias string) (invitation, inviteRequest, error) {
	in, before := invitation{ID: rand.Text(), Room: r.ID}, r.timeline().Head().Seq
	guests := []api.Member{peer.Ref().Person()}
	if s != nil {
		if !api.SessionID.Valid(s.ID) || !isName(s.Title) {
			return in, inviteRequest{}, api.Errorf(api.Invalid, "%s described its session in a malformed way", peer.Name)
		}
		guests = append(guests, sessionMember(*s, peer.Ref()))
		guests[1].State = api.MemberHeld
	}
	for i, guest := range guests {
		chosen := ""
		if i == len(guests)-1 {
			chosen = alias
		}
		var err error
		if in.Guest, err = r.join(guest, chosen, by); err != nil {
			return in, inviteRequest{}, err
		}
		if in.Guest.Joined > before {
			in.Added = append(in.Added, in.Guest)
		}
	}
	r.tx.Put(in.key(), in)
	st, _ := r.memberNode(peer.ID)
	req := inviteRequest{
		credential: credential{r.ID, st.Capability}, Name: r.Name, Seq: r.timeline().Head().Seq,
		Linked: st.Linked, Handovers: r.handovers(), Era: r.Era,
	}
	if s != nil {
		req.Session, req.Joined = s.ID, in.Guest.Joined
	}
	return in, req, nil
}

// settleInvitation records the state that the guest's node answered with or, with none, undoes it.
func (rs *Rooms) settleInvitation(in invitation, state api.MemberState) error {
	return rs.cfg.Store.Update(func(tx *store.Tx) error {
		tx.Delete(in.key())
		if state != "" {
			tx.Delete(welcome{Peer: in.Guest.Node.ID, Room: in.Room}.key())
			tx.Notify(api.TopicRoom, in.Room)
		}
		found, _ := rs.open(tx, in.Room)
		r, ok := found.asOwner() // a room is never frozen while it has an invitation
		if !ok {
			return nil
		}
		if s, ok := r.memberNode(in.Guest.Node.ID); ok && state != "" {
			s.Linked = true
			r.putMemberNode(in.Guest.Node.ID, s)
		}
		if m, ok := r.timeline().Member(in.Guest.ID); ok && m.Joined == in.Guest.Joined && m.State == api.MemberHeld && state == api.MemberActive {
			r.setState(m, state)
		}
		for _, added := range in.Added {
			if m, ok := r.timeline().Member(added.ID); ok && m.Joined == added.Joined && state == "" {
				r.remove(m, api.Dropped, "its node did not take the invitation", timeline.NodeActor(rs.cfg.Self))
			}
		}
		return nil
	})
}
