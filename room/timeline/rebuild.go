package timeline

import (
	"cmp"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/v1"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

// kindLost keeps the place of an event that can't be read or made again, so that later ones keep their seqs.
const kindLost Kind = "lost"

type lostEvent struct{}

func (lostEvent) kind() Kind { return kindLost }

func (lostEvent) apply(writer, Event, *Head) {}

func (lostEvent) happening(Event) api.Happening { return api.Happening{} }

// TelltaleTables returns the tables in which to look for a timeline whose room has lost its record.
func TelltaleTables() []store.Key { return []store.Key{events, messages, heads} }

// HasEvents reports whether any event is stored, which is never so in a cache.
func (v View) HasEvents() bool { return store.LastNum(v.tx, v.key(events)) > 0 }

// Origin returns the room as its first event names it, or nil if that is lost or malformed.
func (v View) Origin() *api.RoomRef {
	if ev, ok := store.Get[Event](v.tx, v.key(events).Num(1)); ok {
		b, _ := ev.decode() // nil if it is malformed
		return ev.happening(b).Room
	}
	first, _ := store.Get[api.Happening](v.tx, v.key(happenings).Num(1))
	return first.Room
}

// EachDelivery calls fn with every delivery of the timeline under prefix, in as many updates as that takes.
func EachDelivery(s *store.Store, prefix string, fn func(tx *store.Tx, seq uint64, d Delivery)) error {
	return store.Each(s, deliveries.Str(prefix), func(tx *store.Tx, key store.Key, d Delivery) {
		seq, _ := key.CutNum()
		fn(tx, seq, d)
	})
}

// Rebuild makes a fresh log from one that may have lost any of its rows. The events and the view say
// much the same, so each fills the other's holes. Call Replay until it has finished, and then WithdrawBlanks.
type Rebuild struct {
	LostEvents   uint64   // if there are any, the fresh log has other hashes than the old
	LostMessages uint64   // of which nothing is left
	LostContents []uint64 // the seqs of the messages that now show as withdrawn

	origin     Created
	brief      api.Brief // as the old view has it
	handedOver bool
	last       uint64          // the newest seq that any table knows
	messages   uint64          // as many as the head had counted
	blank      map[uint64]bool // messages with no content that no event has withdrawn; true if their row is lost
	blankSeqs  []uint64        // those of them that WithdrawBlanks has yet to reach
}

// NewRebuild measures the old log. origin stands in for its first event, and handedOver says that the
// room has had other owners.
func NewRebuild(old View, origin Created, handedOver bool) *Rebuild {
	h := old.Head()
	b := &Rebuild{origin: origin, brief: old.Brief(), handedOver: handedOver, messages: h.Messages, blank: map[uint64]bool{}}
	b.last = max(h.Seq, store.LastNum(old.tx, old.key(events)), store.LastNum(old.tx, old.key(messages)), 1)
	var count uint64
	for range store.Keys(old.tx, store.Range{Prefix: old.key(events)}) {
		count++
	}
	b.LostEvents = b.last - min(count, b.last)
	return b
}

// Replay adds events to the fresh log until the transaction is full, and reports whether it has them all.
func (b *Rebuild) Replay(old View, fresh Log) bool {
	h := fresh.Head()
	for h.Seq < b.last && !fresh.tx.Full() {
		ev := b.event(old, h.Seq+1)
		body, err := ev.decode()
		fresh.tx.Fail(err)
		ev.Hash = ev.HashAfter(h.Hash)
		fresh.putEvent(ev)
		switch body := body.(type) {
		case *Posted:
			m, kept := old.Message(ev.Seq)
			if ev.erasable = newErasable(m.Content, m.Salt); m.Withdrawn() {
				b.blank[ev.Seq] = !kept
			}
		case *Withdrawn:
			delete(b.blank, body.Seq)
			fresh.tx.Erase() // in case the damage had brought its content back
		}
		fresh.advance(&h, ev, body)
	}
	fresh.putHead(h)
	if h.Seq == b.last {
		b.blankSeqs = slices.Sorted(maps.Keys(b.blank))
	}
	return h.Seq == b.last
}

// event returns the one at seq, with no hash, from the log or else from the view.
func (b *Rebuild) event(old View, seq uint64) Event {
	ev, logged := store.Get[Event](old.tx, old.key(events).Num(seq))
	what, _ := store.Get[api.Happening](old.tx, old.key(happenings).Num(seq))
	var made Body = lostEvent{}
	switch m, isMessage := old.Message(seq); {
	// Earlier owners signed hashes that no longer exist, so the new chain is this node's alone.
	case seq == 1 && (!logged || b.LostEvents > 0 && b.handedOver):
		made = b.origin
	case logged && b.LostEvents > 0 && ev.Kind == kindOwner:
	case logged:
		return ev
	case isMessage:
		post := Posted{Envelope: m.Envelope}
		for _, d := range old.DeliveriesOf(m) {
			post.To = append(post.To, Recipient{ID: d.To, State: api.Pending})
		}
		made, ev.At = post, m.At
	case what.Kind == api.Joined || what.Kind == api.Changed:
		made = MemberSet{Member: *what.Member, Actor: Actor{By: what.By}}
	case what.Kind == api.Removed:
		made = Removed{Member: *what.Member, Why: what.Why, Actor: Actor{By: what.By}}
	case what.Kind == api.Erased:
		made = Withdrawn{Seq: what.Target, Actor: Actor{By: what.By}}
	case what.Kind == api.Asked:
		made = Asked{*what.Approval}
	case what.Kind == api.Renamed:
		made = Renamed{Name: what.Name, Actor: Actor{By: what.By}}
	case b.brief.Seq == seq:
		made, ev.At = Briefed{Text: b.brief.Text, Actor: NodeActor(b.brief.By)}, b.brief.At.UnixMicro()
	case what.Kind == api.Briefed || what.Kind == api.Unbriefed: // its text is lost, and the one before must not come back
		made = Briefed{Actor: Actor{By: what.By}}
	}
	data, err := json.Marshal(made)
	old.tx.Fail(err)
	return Event{Seq: seq, At: cmp.Or(ev.At, max(what.At.UnixMicro(), 0)), Kind: made.kind(), Data: usertext.InertJSON(data)}
}

// WithdrawBlanks withdraws each message that has no content, or an export would not verify. It goes on
// until the transaction is full, and reports whether it finished.
func (b *Rebuild) WithdrawBlanks(fresh Log) bool {
	for ; len(b.blankSeqs) > 0 && !fresh.tx.Full(); b.blankSeqs = b.blankSeqs[1:] {
		seq := b.blankSeqs[0]
		if fresh.Append(Withdrawn{Seq: seq, Actor: Actor{By: "dshnode repair"}, Lost: b.blank[seq]}); b.blank[seq] {
			b.LostContents = append(b.LostContents, seq)
		}
	}
	b.LostMessages = b.messages - min(fresh.Head().Messages, b.messages)
	return len(b.blankSeqs) == 0
}
