package room

import (
	"dshnode/node/api"
	"dshnode/node/store"
)

// maxOffers bounds an offerBatch.
const maxOffers = 200

// stallWeight is about the most that the report of a stall takes on the wire.
const stallWeight = 4 << 10

// offerQueue is the state of one node's offers in one room. Numbers are never reused.
type offerQueue struct {
	Tail uint64 `json:"tail"`
	Sent uint64 `json:"carried"` // the node may have every offer up to this one
}

// offer asks a node to take a delivery or, with Stop, to call it off. If Session is the node's
// own id, it tells the node's person of a mention, and no receipt comes back.
type offer struct {
	Number    uint64 `json:"number"`
	Event     uint64 `json:"event"` // the node must have the timeline up to here first
	Seq       uint64 `json:"seq"`
	Session   string `json:"session"`
	Stop      string `json:"stop,omitempty"`
	Interrupt bool   `json:"cut,omitempty"`   // with Stop: even if its turn has started
	Erase     string `json:"erase,omitempty"` // instead of all that: the id of a message to forget the text of
	// Withdrawn, with Erase, says that the message's own files go too. A step that only carried a withdrawn offer keeps them.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// Stall, for the node's person, takes the place of a mention.
	Stall *api.StallReport `json:"stall,omitempty"`
}

func (r ownedRoom) queue(node string) offerQueue {
	q, _ := store.Get[offerQueue](r.tx, r.key(offerQueues).Str(node))
	return q
}

// offer adds to a node's queue, and returns the offer's number.
func (r deliverer) offer(node string, o offer) uint64 {
	q := r.queue(node)
	q.Tail++
	o.Number, o.Event = q.Tail, r.timeline().Head().Seq
	r.tx.Put(r.key(offerQueues).Str(node), q)
	r.tx.Put(r.key(offers).Str(node).Num(o.Number), o)
	return o.Number
}

// collect returns a node's offers after the number taken, for a node that has the timeline up to
// the event seen.
func (r deliverer) collect(node string, taken, seen uint64) offerBatch {
	h := offerBatch{Wakes: map[uint64]api.Wake{}}
	if r.queue(node).Tail <= taken {
		return h
	}
	size := 0
	for _, o := range store.Scan[offer](r.tx, store.Range{Prefix: r.key(offers).Str(node), From: store.Key("").Num(taken + 1)}) {
		if o.Event > seen || len(h.Offers) == maxOffers || size > batchBytes {
			break
		}
		if o.Stop == "" && o.Erase == "" && o.Stall == nil {
			if m, present := r.timeline().Member(o.Session); !present || m.Joined > o.Seq {
				continue // its member has gone, and it is being dropped
			}
			if _, have := h.Wakes[o.Seq]; !have {
				w, ok := r.timeline().Wake(o.Seq)
				if !ok {
					continue // it was withdrawn, and is being dropped
				}
				h.Wakes[o.Seq] = w
				size += w.Size()
			}
		}
		if o.Stall != nil {
			size += stallWeight
		}
		h.Offers = append(h.Offers, o)
	}
	return h
}

// markSent records that a node may have its offers up to number.
func (r deliverer) markSent(node string, number uint64) {
	if q := r.queue(node); number > q.Sent {
		q.Sent = number
		r.tx.Put(r.key(offerQueues).Str(node), q)
	}
}

// dispatch hands an owner's own sessions what is on offer to them.
func (r deliverer) dispatch() {
	if q := r.queue(r.self()); q.Sent < q.Tail {
		r.start(job{Kind: jobDispatch})
	}
}

// takeOwn is jobDispatch.
func (r deliverer) takeOwn() bool {
	for {
		q := r.queue(r.self())
		h := r.collect(r.self(), q.Sent, r.timeline().Head().Seq)
		if len(h.Offers) == 0 {
			r.markSent(r.self(), q.Tail)
			return true
		}
		for _, o := range h.Offers {
			if r.tx.Full() {
				return false
			}
			r.markSent(r.self(), o.Number)
			r.intake().take(o, h.Wakes[o.Seq])
		}
	}
}
