// Package trust decides whether a message comes only from nodes that may wake this node's sessions. A session that
// works on any other message is confined. It also knows which peers' persons are this node's user.
package trust

import (
	"cmp"
	"math"
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
)

const (
	trustedSince = store.Key("b/trusted/") // peer → when it was last given the grant wake
	managerSince = store.Key("b/manager/") // peer → when it was last given the grant manage
)

// Checker judges origins, by the grants that peers have now and by when they were given.
type Checker struct {
	Self  api.NodeRef
	Peers interface {
		Peer(id string) (api.Peer, bool)
	}
	Rooms Rooms
}

// Rooms is what a Checker asks the node's rooms.
type Rooms interface {
	// Voices returns the nodes that have had a say in the room at any time since its event seq.
	Voices(tx *store.Tx, room string, seq uint64) []string
}

// Origin is where a wake came from, and since when that counts.
type Origin struct {
	Room      string     `json:"room,omitempty"` // empty for a direct wake
	From      api.Member `json:"from"`
	Since     api.Place  `json:"since,omitzero"`      // the post, or its root
	Untrusted bool       `json:"untrusted,omitempty"` // already when the turn began
	// Threads is set if the wake is a guest's: the one of that wake or, for an attached session, of all its mail from this guest.
	Threads api.Threads `json:"threads,omitempty"`
	Guest   api.NodeRef `json:"guest,omitzero"` // as in api.Thread
}

// OriginOf returns the origin of a wake that this node took at the given time.
func (c *Checker) OriginOf(tx *store.Tx, w api.Wake, took time.Time) Origin {
	o := Origin{From: w.From, Since: since(w, took)}
	if w.Room != nil {
		o.Room = w.Room.ID
	}
	o.Threads, o.Guest = w.Thread.Only(), w.Thread.Guest
	o.Untrusted = w.ForGuest() || c.Untrusted(tx, o)
	return o
}

// since returns the place of a wake's root, or else its own.
func since(w api.Wake, took time.Time) api.Place {
	began := cmp.Or(w.Root, api.Place{Seq: w.Seq, At: w.SentAt})
	if took.Before(began.At) { // the owner's clock is ahead of ours
		began.At = took
	}
	return began
}

// Same reports whether two origins are one place, and are the same guest's or no guest's.
func (o Origin) Same(other Origin) bool {
	return o.samePlace(other) && o.Guest.ID == other.Guest.ID && (o.Threads == "") == (other.Threads == "")
}

// samePlace reports whether two origins are one room, or one sender of direct messages.
func (o Origin) samePlace(other Origin) bool {
	return o.Room == other.Room && (o.Room != "" || o.From.ID == other.From.ID && o.From.Node.ID == other.From.Node.ID)
}

// Untrusted reports whether the author's node, or any that has had a say in the room, has lacked
// the grant wake or been barred at any time since the post. Nothing that happens later takes that back.
func (c *Checker) Untrusted(tx *store.Tx, o Origin) bool {
	nodes := []string{o.From.Node.ID}
	if o.Room != "" {
		nodes = append(nodes, c.Rooms.Voices(tx, o.Room, o.Since.Seq)...)
	}
	return o.Untrusted || slices.ContainsFunc(nodes, func(node string) bool {
		if node == c.Self.ID {
			return false
		}
		peer, _ := c.Peers.Peer(node)
		given, _ := store.Get[int64](tx, trustedSince.Str(node))
		return !peer.Has(api.GrantWake) || given != 0 && given > o.Since.At.UnixMicro() || Barred(tx, node, o.Since.At)
	})
}

// PassOpen reports whether a guest is still in its room, as far as this node has heard.
func (c *Checker) PassOpen(tx *store.Tx, room, guest string) bool {
	return slices.Contains(c.Rooms.Voices(tx, room, math.MaxUint64), guest)
}

// Manages reports whether a peer has had the grant manage without a break since the given time, and was not taken for lost
// meanwhile. What its person wrote then is the user's, if whoever says so can be believed.
func (c *Checker) Manages(tx *store.Tx, node string, since time.Time) bool {
	peer, _ := c.Peers.Peer(node)
	given, _ := store.Get[int64](tx, managerSince.Str(node))
	return peer.Has(api.GrantManage) && !peer.Unconfirmed && (given == 0 || given <= since.UnixMicro()) && !Barred(tx, node, since)
}

// FromManager reports whether the author is surely the person of a peer that Manages this node. The connection proves
// who made a direct send, but in a room there is only the owner's word.
func (c *Checker) FromManager(tx *store.Tx, o Origin) bool {
	person := o.From.Kind == api.KindPerson && o.From.ID == o.From.Node.ID && o.Threads == ""
	return person && (o.Room == "" || !o.Untrusted) && c.Manages(tx, o.From.ID, o.Since.At)
}

// GrantsChanged must be told of each change of a peer's grants, in its transaction.
func (c *Checker) GrantsChanged(tx *store.Tx, change api.TrustChange) {
	if slices.Contains(change.Given, api.GrantWake) {
		tx.Put(trustedSince.Str(change.Peer.ID), time.Now().UnixMicro())
	}
	if slices.Contains(change.Given, api.GrantManage) {
		tx.Put(managerSince.Str(change.Peer.ID), time.Now().UnixMicro())
	}
}
