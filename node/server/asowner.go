package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"dshnode/node/api"
	"dshnode/node/naming"
)

const (
	// A link hears of a change a moment after its owner has answered for it.
	catchUpFor   = 2 * time.Second
	catchUpPause = 10 * time.Millisecond
)

// createRoomOn answers with this node's link to the room that a peer has made.
func createRoomOn(c *call, _ body[api.Naming]) (api.Room, error) {
	made, err := runOn[api.Room](c, c.on.Ref(), c.request.URL.RequestURI(), c.body)
	if err != nil {
		return made, err
	}
	return c.Rooms.Show(c.who, made.ID)
}

// addManager adds the person who asked for a new room. If they can't join, the room goes again.
func (c *call) addManager(room api.Room) (api.Room, error) {
	if _, err := c.Rooms.Invite(c.ctx, c.who, room.ID, *c.manager, nil, ""); err != nil {
		return api.Room{}, errors.Join(err, c.Rooms.Delete(c.who, room.ID))
	}
	return c.Rooms.Show(c.who, room.ID)
}

// linkedRoom returns a room if the call may go on to its owner: it is our own person's, and
// the owner is another node.
func (c *call) linkedRoom(ref string) (api.Room, bool) {
	if c.who.IsAgent() || c.manager != nil {
		return api.Room{}, false
	}
	room, err := c.Rooms.Show(c.who, ref)
	return room, err == nil && room.Role == api.Link && room.State != api.RoomRevoked
}

// askOwner runs c on the room's owner, which may know the room by another name.
func askOwner[T any](c *call, room api.Room, payload any) (result T, err error) {
	var raw []byte
	if payload != nil {
		if raw, err = json.Marshal(payload); err != nil {
			return result, err
		}
	}
	segments := strings.Split(c.request.URL.EscapedPath(), "/") // "", "v1", "rooms", the room, …
	segments[3] = room.ID
	return runOn[T](c, room.Owner, strings.Join(segments, "/"), raw)
}

// orAsOwner returns what came of a call here unless that is a link's refusal, and then has the owner
// run it. It waits briefly until heard says that the link has the change.
func orAsOwner[T any](c *call, ref string, here T, refusal error, heard func(T, api.Room) bool) (T, error) {
	return orAsOwnerWith(c, ref, nil, here, refusal, heard)
}

// orAsOwnerWith is orAsOwner for a call that has a body.
func orAsOwnerWith[T any](c *call, ref string, payload any, here T, refusal error, heard func(T, api.Room) bool) (T, error) {
	if api.CodeOf(refusal) != api.Forbidden {
		return here, refusal
	}
	room, ok := c.linkedRoom(ref)
	if !ok {
		return here, refusal
	}
	result, err := askOwner[T](c, room, payload)
	if err != nil {
		return result, ownersError(refusal.Error(), err)
	}
	c.catchUp(room.ID, func(r api.Room) bool { return heard(result, r) })
	return result, nil
}

// ownersError says why the owner was needed only if it did not run the request. If it did, or may have, that was not the cause.
func ownersError(whyNeeded string, err error) error {
	if errors.As(err, new(peerError)) || api.CodeOf(err) == api.Unanswered {
		return err
	}
	return fmt.Errorf("%s; %w", whyNeeded, err)
}

// catchUp lets the person's next command see what their last one did on the owner.
func (c *call) catchUp(roomID string, heard func(api.Room) bool) {
	ctx, cancel := context.WithTimeout(c.ctx, catchUpFor)
	defer cancel()
	for ctx.Err() == nil {
		if room, err := c.Rooms.Show(api.Caller{}, roomID); err != nil || heard(room) {
			return
		}
		time.Sleep(catchUpPause)
	}
}

func hasMember(room api.Room, is func(api.Member) bool) bool {
	return slices.ContainsFunc(room.Members, is)
}

// nodeID turns our name for a node into its id. A name that we don't know is left for the owner.
func (c *call) nodeID(ref string) (string, error) {
	peer, err := c.Weave.FindPeer(ref)
	if self := c.Weave.Self(); api.CodeOf(err) == api.NotFound || naming.Shortens(ref, peer.ID) { // it may mean this node, or this one too
		peer, err = naming.Match(append(c.Weave.Peers(), api.Peer{ID: self.ID, Name: self.Name}), ref, "node", "")
	}
	if api.CodeOf(err) == api.NotFound {
		return ref, nil
	}
	return peer.ID, err
}

func (c *call) inviteAsOwner(room api.Room, i api.Invitation) (_ api.Member, err error) {
	if i.Peer, err = c.nodeID(i.Peer); err != nil {
		return api.Member{}, err
	}
	if i.Peer == room.Owner.ID {
		if i.Session == "" {
			return api.Member{}, api.Errorf(api.Conflict, "%s owns room %q, so its person is already there", room.Owner.Name, room.Name)
		}
		i.Peer = ""
	}
	raw, err := json.Marshal(i)
	if err != nil {
		return api.Member{}, err
	}
	member, err := runOn[api.Member](c, room.Owner, "/v1/rooms/"+room.ID+"/members", raw)
	if err != nil {
		return api.Member{}, ownersError(fmt.Sprintf("only its owner, %s, can invite another node to room %q", room.Owner.Name, room.Name), err)
	}
	c.catchUp(room.ID, func(r api.Room) bool {
		return hasMember(r, func(m api.Member) bool {
			return m.ID == member.ID && (m.State == member.State || m.State == api.MemberActive)
		})
	})
	return member, nil
}

func transferRoom(c *call, in toRoom[api.NewOwner]) (_ api.Room, err error) {
	ref, to := in.Room, in.Body
	if to.Peer == "" {
		return api.Room{}, api.Errorf(api.Invalid, "no new owner was named; give a peer's id or name")
	}
	if to.Peer, err = c.nodeID(to.Peer); err != nil {
		return api.Room{}, err
	}
	if room, ok := c.linkedRoom(ref); ok && room.Owner.ID != to.Peer {
		moving, err := askOwner[api.Room](c, room, to)
		if err != nil {
			return api.Room{}, ownersError(fmt.Sprintf("only its owner, %s, can transfer room %q", room.Owner.Name, room.Name), err)
		}
		return moving, nil
	}
	peer := api.Peer{ID: c.Weave.Self().ID}
	if to.Peer != peer.ID {
		if peer, err = c.Weave.FindPeer(to.Peer); err != nil {
			return api.Room{}, err
		}
	}
	return c.Rooms.Transfer(ref, peer)
}

func abortTransfer(c *call, in ofRoom) (api.Room, error) {
	ref := in.Room
	if room, ok := c.linkedRoom(ref); ok && !room.Moving() {
		return askOwner[api.Room](c, room, nil)
	}
	return c.Rooms.AbortTransfer(ref)
}
