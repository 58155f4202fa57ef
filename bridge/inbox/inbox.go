// Package inbox owns deliveries: each session's queue of them, their states, the start and the end of their turns,
// and the log of the latest ones. Room mentions, direct sends and sends from peers all come through it.
//
// Every change of a delivery's state goes through Set, which stores it and tells the room in one transaction.
// No turn starts before its session has the message's files. What happens during a turn is the business of a Runner.
package inbox

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/bridge/copies"
	"dshnode/bridge/internal/durable"
	"dshnode/bridge/trust"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/files"
	"dshnode/node/store"
)

const inboxes = store.Key("b/inbox/") // session → a queue of the deliveries that wait for their turn

// Details of deliveries that more than one package gives.
const (
	WhyArchived = "the session is archived; `dshnode session unarchive` on its node brings it back"
	WhyDeleted  = "the session was deleted"
	WhyUnpaired = "the sender's node is no longer paired"
	WhyRestored = "its node was restored from a backup, so it may have run"
)

// Config is what the inboxes need.
type Config struct {
	Self      api.NodeRef
	Store     *store.Store
	Writer    *durable.Writer
	Files     *files.Store
	Copies    *copies.Store
	Approvals *approval.Book
	Trust     *trust.Checker
	Rooms     Rooms
	Peers     interface {
		Peer(id string) (api.Peer, bool)
	}
	// RunnerOf returns the runner of a session's kind.
	RunnerOf func(catalog.Session) Runner
	// EndedBadly is told when a direct delivery that was open ends in anything but done or handed.
	EndedBadly func(*store.Tx, *Delivery)
	// Halt stops the running turn of a managed session.
	Halt func(tx *store.Tx, session string, h Halt)

	RecentMessages int // deliveries in the log
	DedupeCapacity int // direct sends whose keys are remembered
}

// Rooms is what the inboxes tell and ask the node's rooms.
type Rooms interface {
	// Report is told each change of a room's delivery.
	Report(tx *store.Tx, r api.Receipt)
	// Admits reports whether the room may still wake the session.
	Admits(tx *store.Tx, room, session string) bool
	// Unread is called as a turn starts. It counts the messages before seq that the session has not
	// read or been woken by, and returns the seq after which they lie.
	Unread(tx *store.Tx, room, session string, seq uint64) (count int, after uint64)
	// UnreadInThread takes its place for a wake that is a guest's, and counts only in that thread.
	UnreadInThread(tx *store.Tx, w api.Wake) (count int, after uint64)
	// NameOf returns a room's present name, or "" if it has gone.
	NameOf(tx *store.Tx, room string) string
	// Brief returns a room's brief, which has no text if there is none.
	Brief(tx *store.Tx, room string) api.Brief
	// Briefing returns the mark that SetBriefing has kept since the session joined the room, or "".
	Briefing(tx *store.Tx, room, session string) string
	SetBriefing(tx *store.Tx, room, session, mark string)
	// KnowsSender reports whether the sender of a message that asks to go first is known on more than an untrusted
	// owner's word.
	KnowsSender(tx *store.Tx, w api.Wake) bool
}

// Runner takes the messages out of the inboxes of one kind of session.
type Runner interface {
	// Wake has the runner look at a session's inbox. It must not block.
	Wake(session string)
	// WhyWaiting is the detail of a message that enters an inbox. behind says that others are before it.
	WhyWaiting(tx *store.Tx, session string, behind bool) string
}

// Inboxes changes the deliveries of a node. All its state is in the store, but for a drain and the fetches
// of files, which end with the process.
type Inboxes struct {
	cfg         Config
	explainHold durable.Job // rewriteHolds, for a session
	fetchers    *fetchers
	draining    atomic.Pointer[time.Time]
}

// New returns the inboxes that are in the node's store.
func New(cfg Config) *Inboxes {
	in := &Inboxes{cfg: cfg, fetchers: newFetchers()}
	in.explainHold = cfg.Writer.Define("hold", in.rewriteHolds)
	return in
}

// Of returns a session's inbox: the numbers of the deliveries that wait for their turn.
func Of(session string) Queue[uint64] { return Queue[uint64](inboxes.Str(session)) }

// WhyRefused says why a session can't take another message, or is empty.
func WhyRefused(tx *store.Tx, id string) string {
	switch s, ok := catalog.Load(tx, id); {
	case !ok:
		if _, deleted := catalog.RemainsOf(tx, id); deleted {
			return WhyDeleted
		}
		return "the session does not exist on its node"
	case s.Archived:
		return WhyArchived
	case Of(id).Len(tx) >= api.MaxQueue:
		return fmt.Sprintf("the session's inbox is at its limit of %d messages; send it again when some have run", api.MaxQueue)
	}
	return ""
}

// Enqueue puts a delivery into its session's inbox, or rejects it. It goes to the back, unless it may go first.
func (in *Inboxes) Enqueue(tx *store.Tx, d *Delivery) {
	if d.Barred(tx) {
		in.Set(tx, d, api.Dropped, WhyBarred)
		return
	}
	if why := WhyRefused(tx, d.To); why != "" {
		in.Set(tx, d, api.Rejected, why)
		return
	}
	if !catalog.ActivityOf(tx, d.To).Accepted {
		catalog.ChangeActivity(tx, d.To, func(a *catalog.Activity) { a.Accepted = true })
	}
	if d.Wake.Now {
		in.enqueueNow(tx, d)
	} else {
		in.pushBack(tx, d)
	}
}

func (in *Inboxes) pushBack(tx *store.Tx, d *Delivery) {
	behind := Of(d.To).Len(tx) > 0
	d.Slot = Of(d.To).Push(tx, d.Number)
	in.markWaiting(tx, d, behind)
}

// Requeue puts a session's deliveries, in this order, at the front of its inbox: behind only its leaders.
func (in *Inboxes) Requeue(tx *store.Tx, list ...*Delivery) {
	q, ahead := Of(list[0].To), leaders(tx, list[0].To)
	for range ahead {
		q.Pop(tx)
	}
	for _, d := range slices.Backward(slices.Concat(ahead, list)) {
		d.Slot = q.PushFront(tx, d.Number)
	}
	for _, d := range ahead {
		d.save(tx)
	}
	for i, d := range list {
		in.markWaiting(tx, d, len(ahead)+i > 0)
	}
}

// markWaiting gives its state to a delivery that has entered the inbox, and asks for its turn. The detail
// is written once, so it names no place in the queue.
func (in *Inboxes) markWaiting(tx *store.Tx, d *Delivery, behind bool) {
	runner, session := in.runnerOf(tx, d.To), d.To
	d.Delivered = true
	tx.OnCommit(func() { runner.Wake(session) })
	if !d.Files().IsEmpty() {
		tx.OnCommit(func() { in.fetchers.request(session) })
	}
	why := runner.WhyWaiting(tx, session, behind)
	if d.First && !behind {
		why = "" // the turn before it is being stopped
	}
	in.ExplainWait(tx, d, why)
}

// RequestTurn has the session's runner look at its inbox, once tx is committed.
func (in *Inboxes) RequestTurn(tx *store.Tx, session string) {
	runner := in.runnerOf(tx, session)
	tx.OnCommit(func() { runner.Wake(session) })
}

func (in *Inboxes) runnerOf(tx *store.Tx, session string) Runner {
	s, _ := catalog.Load(tx, session)
	return in.cfg.RunnerOf(s)
}

// WhyDropped says why a delivery may no longer wake its session, or is empty.
func (in *Inboxes) WhyDropped(tx *store.Tx, d *Delivery) string {
	if d.Barred(tx) {
		return WhyBarred
	}
	if room := d.Wake.Room; room != nil {
		if !in.cfg.Rooms.Admits(tx, room.ID, d.To) {
			return "the session is no longer a member of the room"
		}
		if d.Message.Envelope(tx).Withdrawn {
			return "the message was withdrawn"
		}
	} else if node := d.Wake.From.Node.ID; node != in.cfg.Self.ID {
		if _, paired := in.cfg.Peers.Peer(node); !paired {
			return WhyUnpaired
		}
	}
	return ""
}

// RejectQueued rejects the deliveries in q that are for the archived or deleted session id, and reports whether it has finished.
func (in *Inboxes) RejectQueued(tx *store.Tx, q Queue[uint64], id string) bool {
	why := WhyRefused(tx, id)
	for at, number := range q.All(tx) {
		if tx.Full() {
			return false
		}
		if d := MustLoad(tx, number); d.To == id {
			q.Remove(tx, at)
			if why == WhyDeleted {
				d.StoppedBy = api.StoppedByPerson
			}
			in.CallOff(tx, d, api.Rejected, why)
		}
	}
	return true
}

// Label names a sender for this node's person.
func (in *Inboxes) Label(m api.Member) string {
	if m.Kind == api.KindGuest {
		return api.GuestLabel + m.Alias
	}
	if m.Kind == api.KindPerson || m.Node.ID == in.cfg.Self.ID {
		return m.Alias
	}
	return m.Alias + " on " + m.Node.Name
}
