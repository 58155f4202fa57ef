package room

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// record is what seldom changes about a room.
type record struct {
	ID     string          `json:"id"`
	Name   string          `json:"name"`
	Owner  api.NodeRef     `json:"owner"`
	Budget approval.Budget `json:"budget"`
	Prefix string          `json:"shelf,omitempty"` // of its timeline's keys, if that is not the id
	Era    string          `json:"era,omitempty"`   // of the owner's last restore

	FormerNames []string `json:"formerNames,omitempty"`

	Restores []timeline.Restore `json:"restores,omitempty"`
	Transfer *transfer          `json:"transfer,omitempty"`
	Draining bool               `json:"draining,omitempty"` // it owns the room, and its outbox or memos are not empty
	Announce bool               `json:"announce,omitempty"` // some link may not know who owns the room now

	// The rest is a replica's.
	Capability string `json:"capability,omitempty"`
	Ended      string `json:"ended,omitempty"`     // why this node is no longer in the room
	Detached   bool   `json:"cut,omitempty"`       // it has ended, and there is no owner left to report to
	Returning  bool   `json:"returning,omitempty"` // this node was restored, and the owner has yet to hear
	Guest      bool   `json:"guest,omitempty"`     // it joined only to be given the room, and leaves if that fails
	Leaving    bool   `json:"leaving,omitempty"`   // hidden; it goes once the owner has been told
}

// Names implements naming.Named.
func (r record) Names() (id, name string) { return r.ID, r.Name }

func (r record) ref() api.RoomRef { return api.RoomRef{ID: r.ID, Name: r.Name} }

// prefix starts the keys of the room's timeline, and of the tables that go with it to a new owner.
func (r record) prefix() string { return cmp.Or(r.Prefix, r.ID) }

// key returns the start of the room's keys in a table.
func (r record) key(table store.Key) store.Key {
	if strings.HasPrefix(string(table), ownPrefix) {
		return table.Str(r.ID)
	}
	return table.Str(r.prefix())
}

func (r record) credential() credential { return credential{Room: r.ID, Capability: r.Capability} }

// transferring reports whether this node has begun to give the room away, and has neither failed nor
// finished.
func (r record) transferring() bool {
	return r.Transfer != nil && r.Transfer.State != api.TransferFailed
}

func (r room) errEnded() error {
	err := api.Errorf(api.Revoked, "this node is no longer in room %q: %s", r.Name, r.Ended)
	if _, paired := r.rs.cfg.Peers.Peer(r.Owner.ID); !paired && !r.owned() {
		return fmt.Errorf("%w; %s", err, r.ownerHint())
	}
	return err
}

// ownerHint ends an error that comes of not being paired with the room's owner.
func (r room) ownerHint() string {
	if r.lost(r.Owner.ID) {
		return r.Owner.Name + " was reported lost"
	}
	return api.IntroduceHint(r.rs.cfg.Self, r.Owner)
}

func (r record) errNotMember() error {
	return api.Errorf(api.Forbidden, "the sender is not one of this node's members in room %q; it must join first", r.Name)
}

// room is one room inside one transaction, in any role. It keeps nothing but the record in memory,
// because a call into the sessions can come back into the same room.
type room struct {
	record
	rs *Rooms
	tx *store.Tx
}

func (rs *Rooms) open(tx *store.Tx, id string) (room, bool) {
	rec, ok := store.Get[record](tx, records.Str(id))
	return room{record: rec, rs: rs, tx: tx}, ok
}

func (rs *Rooms) all(tx *store.Tx) []room {
	var list []room
	for _, rec := range store.All[record](tx, records) {
		list = append(list, room{record: rec, rs: rs, tx: tx})
	}
	return list
}

// update runs fn on a room that the caller has already found.
func (rs *Rooms) update(id string, fn func(room) error) error {
	return rs.cfg.Store.Update(rs.within(id, fn))
}

// view is update for reading.
func (rs *Rooms) view(id string, fn func(room) error) error {
	return rs.cfg.Store.View(rs.within(id, fn))
}

func (rs *Rooms) within(id string, fn func(room) error) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		r, ok := rs.open(tx, id)
		if !ok {
			return errGone(id)
		}
		return fn(r)
	}
}

func errGone(id string) error {
	return api.Errorf(api.NotFound, "room %s is no longer here; see `dshnode room list`", id)
}

func (r room) self() string { return r.rs.cfg.Self.ID }

func (r room) changed() { r.tx.Notify(api.TopicRoom, r.ID) }

func (r room) save() {
	r.tx.Put(records.Str(r.ID), r.record)
	r.changed()
}

// amend changes the stored record, which may be newer than r's.
func (r room) amend(change func(*record)) {
	if now, ok := r.rs.open(r.tx, r.ID); ok {
		change(&now.record)
		now.save()
	}
}

func (r room) outbox() outbox          { return outbox{r} }
func (r room) roster() roster          { return roster{r} }
func (r room) sessions() localSessions { return localSessions{r} }
func (r room) intake() intake          { return intake{r} }
func (r room) marks() readMarks        { return readMarks{r} }
func (r room) incoming() incoming      { return incoming{r} }

func (r room) reader() timeline.Reader {
	return timeline.Reader{View: r.timeline(), Absence: func(node string) string { return r.role().absence(node) }}
}

// actorOf is for what a caller of this node's does.
func (r room) actorOf(who api.Caller) timeline.Actor {
	a := timeline.NodeActor(r.rs.cfg.Self)
	if m, ok := r.timeline().Member(who.Session); ok {
		a.Party = m.Party()
	} else if who.Manager.ID != "" {
		a.Party = who.Manager.Party()
	}
	return a
}

// await waits until done is true of a room, the room goes, or ctx ends. It looks again at each change of
// the room, and at each of the others.
func (rs *Rooms) await(ctx context.Context, id string, done func(room) bool, others ...api.Change) {
	w := rs.cfg.Store.Watch(append(others, api.Change{Topic: api.TopicRoom, ID: id})...)
	defer w.Close()
	for {
		over := false
		err := rs.view(id, func(r room) error { over = done(r); return nil })
		if err != nil || over || w.Wait(ctx) != nil {
			return
		}
	}
}

// awaitRoom is await for at most the limit.
func (rs *Rooms) awaitRoom(ctx context.Context, id string, limit time.Duration, done func(room) bool) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	rs.await(ctx, id, done)
}

// awaitOwner gives a reachable owner a moment to catch up with what this link has just done, so
// that the user's next command sees it. It returns early if the room goes, or once done is true.
func (rs *Rooms) awaitOwner(ctx context.Context, id string, done func(room) bool) {
	rs.awaitRoom(ctx, id, patience, func(r room) bool {
		link, linked := r.asReplica()
		return !linked || link.Detached || !link.ownerInReach() || done(r)
	})
}
