package room

import (
	"crypto/sha256"
	"iter"
	"strings"
	"time"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
)

// Tables that span rooms.
const (
	records     = store.Key("r/room/")    // room → record
	names       = store.Key("r/name/")    // folded name → the ids of the rooms that have it
	linkCounts  = store.Key("r/links/")   // peer → how many of its rooms we link
	chores      = store.Key("r/chore/")   // room, kind, subject → chore
	invitations = store.Key("r/invite/")  // room, peer, a random word → invited
	lineages    = store.Key("r/moves/")   // room → []move; it outlasts the room, for links that ask the way
	arrivals    = store.Key("r/arrival/") // room → arrival
)

// Tables of a room's timeline. Their keys start with its shelf, so that a node can take in a whole
// room beside its cache of it, and then change over in one step.
const (
	// The view, on owners and links alike.
	heads      = store.Key("r/head/") // → head
	members    = store.Key("r/mem/")  // member → member
	censuses   = store.Key("r/node/") // → census
	messages   = store.Key("r/msg/")  // seq → messageRow
	messageIDs = store.Key("r/id/")   // message id → seq
	deliveries = store.Key("r/dlv/")  // seq, member → delivery
	approvals  = store.Key("r/ask/")  // approval → api.Approval, while it is open
	happenings = store.Key("r/hap/")  // seq → api.Happening
	tasks      = store.Key("r/task/") // the offer's seq → nothing
	steps      = store.Key("r/step/") // the offer's seq, a later step's → nothing

	// On an owner.
	events   = store.Key("r/log/")   // seq → event
	aliases  = store.Key("r/alias/") // folded alias → member id
	answers  = store.Key("r/ans/")   // seq, seq of a message that answers it → nothing
	seats    = store.Key("r/seat/")  // node → seat
	queues   = store.Key("r/queue/") // node → queue
	offers   = store.Key("r/offer/") // node, number → offer
	unended  = store.Key("r/open/")  // member, seq → tracking
	overdraw = store.Key("r/held/")  // seq, member → nothing: what the wake budget holds
	holdings = store.Key("r/holds/") // → holding
)

// Tables of this node's own part in a room, whoever owns it. Their keys start with the room's id.
const (
	own       = "r/own/"
	consents  = store.Key(own + "consent/") // session → consent
	bookmarks = store.Key(own + "mark/")    // member → bookmark
	pings     = store.Key(own + "ping/")    // seq → nothing: a mention of this node's person
	accepted  = store.Key(own + "took/")    // message id, session → nothing: it has been in the inbox
	imported  = store.Key(own + "imp/")     // session → nothing: an import has added it once
	boxes     = store.Key(own + "box/")     // → box
	outbox    = store.Key(own + "out/")     // number → unsent
	outboxIDs = store.Key(own + "outid/")   // message id → number
	refusals  = store.Key(own + "refused/") // message id → unsent
	notices   = store.Key(own + "note/")    // number → notice
	noticeIDs = store.Key(own + "noteid/")  // subject → number
)

func ownerTables() []store.Key {
	return []store.Key{events, aliases, answers, seats, queues, offers, unended, overdraw, holdings}
}

func timelineTables() []store.Key {
	return append(ownerTables(), heads, members, censuses, messages, messageIDs, deliveries, approvals, happenings, tasks, steps)
}

func allTables() []store.Key {
	return append(timelineTables(), consents, bookmarks, pings, accepted, imported, boxes, outbox, outboxIDs, refusals, notices, noticeIDs)
}

// nothing is the value of a row whose key says it all.
const nothing = true

// folded is a name as a key's part. It is a digest because folding can make a name much longer.
func folded(name string) store.Key {
	sum := sha256.Sum256([]byte(api.Fold(name)))
	return store.Key(sum[:16])
}

// record is what seldom changes about a room.
type record struct {
	ID     string          `json:"id"`
	Name   string          `json:"name"`
	Owner  api.NodeRef     `json:"owner"`
	Budget approval.Budget `json:"budget"`
	Shelf  string          `json:"shelf,omitempty"` // if it is not the id: the id, a slash and a transfer's
	Era    string          `json:"era,omitempty"`   // of the owner's last restore

	Restores []restore `json:"restores,omitempty"`
	Transfer *transfer `json:"transfer,omitempty"`
	Draining bool      `json:"draining,omitempty"` // it owns the room, and its outbox or notices are not empty
	Announce bool      `json:"announce,omitempty"` // some link may not know who owns the room now

	// The rest is a link's.
	Capability string `json:"capability,omitempty"`
	Ended      string `json:"ended,omitempty"`     // why this node is no longer in the room
	Cut        bool   `json:"cut,omitempty"`       // nor is there an owner to settle with
	Returning  bool   `json:"returning,omitempty"` // this node was restored, and the owner has yet to hear
	Leaving    bool   `json:"leaving,omitempty"`   // hidden; it goes once the owner has been told
}

// Names implements api.Named.
func (r record) Names() (id, name string) { return r.ID, r.Name }

// head is where a timeline, or a link's copy of it, has got to.
type head struct {
	Seq      uint64 `json:"seq"`
	Hash     []byte `json:"hash"`
	Messages uint64 `json:"messages"` // how many the room has ever had
	Last     uint64 `json:"last"`     // the newest message's seq
	Members  int    `json:"members"`

	// The rest is a link's.
	Floor     uint64 `json:"floor,omitempty"`     // the cache has every message after this seq
	Swept     uint64 `json:"swept,omitempty"`     // and no row up to this one
	Cached    int    `json:"cached,omitempty"`    // messages after Floor
	Forgotten uint64 `json:"forgotten,omitempty"` // the cache has no happening up to this seq
	Taken     uint64 `json:"taken,omitempty"`     // the last offer taken
}

type member struct {
	api.Member
	Joined uint64 `json:"joined"` // tells this membership from an earlier one
}

// message is a post in the view. It is the one place where a room stores its text.
type message struct {
	envelope
	Seq  uint64 `json:"seq"`
	Nth  uint64 `json:"nth"` // its place among the room's messages, from 1
	At   int64  `json:"at"`
	Text string `json:"text"`
	Salt []byte `json:"salt"` // erased with the text, so that the digest confirms no guess at it
}

func (m message) withdrawn() bool { return len(m.Salt) == 0 }

type delivery struct {
	api.Delivery
	Node     string `json:"node"`
	Rev      uint64 `json:"rev,omitempty"` // of the last receipt; 0 if its node has never confirmed
	Answered bool   `json:"answered,omitempty"`
}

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

// show returns a message as users see it.
func (r room) show(m message) api.Message {
	shown := m.show()
	for _, d := range r.deliveriesOf(m) {
		shown.Deliveries = append(shown.Deliveries, d.Delivery)
	}
	return shown
}

func (m message) show() api.Message {
	shown := api.Message{
		ID: m.ID, Seq: m.Seq, State: api.Committed, Author: m.Author, Text: m.Text,
		Mentions: append([]string{}, m.Mentions...), SentAt: timeOf(m.At), ReplyTo: m.ReplyTo,
		Deliveries: []api.Delivery{},
	}
	if m.withdrawn() {
		shown.State = api.Withdrawn
	}
	if m.Task != nil {
		shown.Task = &m.Task.TaskStep
	}
	return shown
}

// weight is roughly how many bytes a message takes on the wire.
func weight(m api.Message) int {
	n := 300 + len(m.Text) + len(m.Author.Alias) + len(m.Author.Node.Name) + 60*len(m.Mentions)
	for _, d := range m.Deliveries {
		n += deliveryWeight(d)
	}
	return n
}

func deliveryWeight(d api.Delivery) int { return 120 + len(d.Alias) + len(d.Detail) }

// timeOf keeps an owner's word for a time within the years that JSON and the store can hold.
func timeOf(micros int64) time.Time {
	const year9000 = 221_845_392_000_000_000
	return time.UnixMicro(min(max(micros, 0), year9000)).UTC()
}
