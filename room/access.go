package room

import (
	"iter"
	"strings"

	"dshnode/node/api"
	"dshnode/node/store"
)

// room is one room inside one transaction. It caches nothing that changes often, because a call
// into the sessions can come back into the same room.
type room struct {
	record
	rs *Rooms
	tx *store.Tx
	// staged marks a copy that is still arriving. Its events are long past, and change nothing outside it.
	staged bool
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

func (r room) key(table store.Key) store.Key {
	if r.Shelf == "" || strings.HasPrefix(string(table), own) {
		return table.Str(r.ID)
	}
	return table.Str(r.Shelf)
}

// frozen reports whether the room is being copied to its next owner, so that its timeline must not change.
func (r record) frozen() bool { return r.Transfer != nil && r.Transfer.State == api.TransferCopying }

// direct reports whether this node's own posts and reports go straight into the timeline. Otherwise
// they queue, as a link's do.
func (r room) direct() bool { return r.owned() && !r.frozen() && !r.Draining }

// amend changes the stored record, which may be newer than r's.
func (r room) amend(change func(*record)) {
	if now, ok := r.rs.open(r.tx, r.ID); ok {
		change(&now.record)
		now.save()
	}
}

func (r room) self() string     { return r.rs.cfg.Self.ID }
func (r room) owned() bool      { return r.Owner.ID == r.self() }
func (r room) ref() api.RoomRef { return api.RoomRef{ID: r.ID, Name: r.Name} }
func (r room) changed()         { r.tx.Notify(api.TopicRoom, r.ID) }

func (r room) save() {
	r.tx.Put(records.Str(r.ID), r.record)
	r.changed()
}

func (r room) head() head {
	h, _ := store.Get[head](r.tx, r.key(heads))
	return h
}

func (r room) setHead(h head) { r.tx.Put(r.key(heads), h) }

func (r room) member(id string) (member, bool) {
	return store.Get[member](r.tx, r.key(members).Str(id))
}

func (r room) members() []member { return store.All[member](r.tx, r.key(members)) }

func (r room) message(seq uint64) (message, bool) {
	row, ok := store.Get[messageRow](r.tx, r.key(messages).Num(seq))
	return row.message, ok
}

// messagesFrom yields the messages from one seq to another. It looks the first few up singly, since
// that is all a follower or a full cache needs, and starting a scan costs more.
func (r room) messagesFrom(seq, last uint64) iter.Seq[message] {
	const singly = 4
	return func(yield func(message) bool) {
		for end := seq + singly; seq < end && seq <= last; seq++ {
			if m, ok := r.message(seq); ok && !yield(m) {
				return
			}
		}
		if seq > last {
			return
		}
		for _, m := range store.Scan[messageRow](r.tx, store.Range{Prefix: r.key(messages), From: store.Key("").Num(seq)}) {
			if m.Seq > last || !yield(m.message) {
				return
			}
		}
	}
}

// messagesBack yields the messages up to seq, newest first.
func (r room) messagesBack(seq uint64) iter.Seq[message] {
	return func(yield func(message) bool) {
		for _, m := range store.Scan[messageRow](r.tx, store.Range{Prefix: r.key(messages), From: store.Key("").Num(seq), Reverse: true}) {
			if !yield(m.message) {
				return
			}
		}
	}
}

func (r room) seqOf(messageID string) (uint64, bool) {
	if !api.MessageID.Valid(messageID) {
		return 0, false
	}
	return store.Get[uint64](r.tx, r.key(messageIDs).Str(messageID))
}

func (r room) messageByID(id string) (message, bool) {
	seq, ok := r.seqOf(id)
	if !ok {
		return message{}, false
	}
	return r.message(seq)
}

func (r room) delivery(seq uint64, to string) (delivery, bool) {
	return store.Get[delivery](r.tx, r.key(deliveries).Num(seq).Str(to))
}

func (r room) putDelivery(seq uint64, d delivery) {
	r.tx.Put(r.key(deliveries).Num(seq).Str(d.To), d)
}

func (r room) deliveriesOf(m message) []delivery {
	var list []delivery
	for _, id := range m.Mentions {
		if d, ok := r.delivery(m.Seq, id); ok {
			list = append(list, d)
		}
	}
	return list
}
