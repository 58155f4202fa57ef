package timeline

import (
	"slices"

	"dshnode/node/api"
)

// NoReply is the detail of a turn that ended well and posted nothing.
const NoReply = "no reply"

// Envelope is all of a message but its content.
type Envelope struct {
	ID       string     `json:"id"`
	Author   api.Member `json:"author"`
	Mentions []string   `json:"mentions,omitempty"`
	Typed    []byte     `json:"typed,omitempty"` // a digest of the mentions as the sender gave them
	ReplyTo  string     `json:"replyTo,omitempty"`
	Cause    string     `json:"cause,omitempty"` // the message whose turn posted this one
	Root     uint64     `json:"root,omitempty"`  // the seq of the message that began the work which this one carries on
	Task     *Step      `json:"task,omitempty"`
	Now      bool       `json:"now,omitzero"`
	Digest   []byte     `json:"digest"`

	// Behind has the ids of the other nodes whose words led to it, or that made the pass of a guest whose words did.
	Behind []string `json:"behind,omitempty"`
	// KeptSince is set if it was queued on its author's node, as in api.Kept.
	KeptSince int64 `json:"keptSince,omitzero"`
	// Question is the seq of the message that its author was working on.
	Question uint64 `json:"question,omitzero"`
	// TakesNotices says that its author is a model, which is woken if no answer is coming.
	TakesNotices bool          `json:"takesNotices,omitzero"`
	Automatic    api.Automatic `json:"automatic,omitempty"`
	Stall        *api.Stall    `json:"stall,omitempty"`

	// Thread is set on a guest's post, and on all that comes of it.
	Thread api.Thread `json:"thread,omitzero"`
	// ForGuest says that its wakes count as that guest's. Those of a person's own reply in the thread don't.
	ForGuest bool `json:"forGuest,omitzero"`
}

// MaxBehind bounds Envelope.Behind. The earliest stay.
const MaxBehind = 16

// NoteBehind adds nodes to Behind, unless e names them already.
func (e *Envelope) NoteBehind(nodes ...string) {
	for _, node := range nodes {
		if node != e.Author.Node.ID && len(e.Behind) < MaxBehind && !slices.Contains(e.Behind, node) {
			e.Behind = append(e.Behind, node)
		}
	}
}

// Posted adds a message. Append it with [Log.Post], which sets its digest.
type Posted struct {
	Envelope
	To []Recipient `json:"to,omitempty"`
}

// Recipient is a session that a message is to wake, and the first state of that delivery.
type Recipient struct {
	ID     string            `json:"id"`
	State  api.DeliveryState `json:"state"`
	Detail string            `json:"detail,omitempty"`
}

func (Posted) kind() Kind { return kindMessage }

func (b Posted) apply(w writer, ev Event, h *Head) {
	h.Messages++
	h.Last = ev.Seq
	role := api.Owner
	if !w.whole {
		role = api.Link
		h.Cached++
	}
	w.tx.Count(api.TallyPost, string(role))
	w.putMessage(Message{Envelope: b.Envelope, Seq: ev.Seq, Nth: h.Messages, At: ev.At, Content: ev.content(), Salt: ev.Salt})
	for _, to := range b.To {
		m, _ := w.Member(to.ID)
		w.putDelivery(ev.Seq, Delivery{
			Delivery: api.Delivery{To: to.ID, Alias: m.Alias, State: to.State, Since: timeOf(ev.At), Detail: to.Detail},
			Node:     m.Node.ID,
		})
	}
	w.observer.Posted(b.Author.ID, Position{Seq: ev.Seq, Nth: h.Messages})
	if b.Thread.Post != b.ID {
		w.markAnswered(b.Thread.Post, "", ev.Seq)
	}
	if b.Automatic == api.AutoNotice {
		w.markAnswered(b.ReplyTo, "", ev.Seq) // it follows from the question, and is not its author's answer
		return
	}
	w.markAnswered(b.ReplyTo, b.Author.ID, ev.Seq)
	if b.Cause != b.ReplyTo {
		w.markAnswered(b.Cause, b.Author.ID, ev.Seq)
	}
}

// happening leaves out the recipients' aliases, which only a reader of the earlier events knows.
func (b Posted) happening(ev Event) api.Happening {
	m := Message{Envelope: b.Envelope, Seq: ev.Seq, At: ev.At, Content: ev.content(), Salt: ev.Salt}.Show()
	for _, to := range b.To {
		m.Deliveries = append(m.Deliveries, api.Delivery{To: to.ID, State: to.State, Since: m.SentAt, Detail: to.Detail})
	}
	return api.Happening{Kind: api.Posted, Message: &m}
}

func (w writer) putMessage(m Message) {
	if m.Task != nil {
		w.tx.Put(w.stepKey(m), nothing)
		if offer := w.key(tasks).Num(m.Task.Offer); !m.Task.State.Open() && w.tx.Has(offer) {
			w.tx.Put(offer, false)
		}
	}
	w.tx.Put(w.key(messages).Num(m.Seq), messageRow{m})
	w.tx.Put(w.key(messageIDs).Str(m.ID), m.Seq)
}

func (w writer) putDelivery(seq uint64, d Delivery) {
	w.tx.Put(w.key(deliveries).Num(seq).Str(d.To), d)
}

func (w writer) markAnswered(messageID, by string, answer uint64) {
	seq, ok := w.SeqOf(messageID)
	if !ok {
		return
	}
	if w.whole {
		w.tx.Put(w.key(answers).Num(seq).Num(answer), nothing)
	}
	if d, ok := w.Delivery(seq, by); ok && !d.Answered {
		d.Answered = true
		if d.Detail == NoReply {
			d.Detail = ""
		}
		w.putDelivery(seq, d)
	}
}

// DeliveryChanged gives a delivery a new state, or a new detail.
type DeliveryChanged struct {
	Seq    uint64            `json:"seq"`
	To     string            `json:"to"`
	State  api.DeliveryState `json:"state"`
	Detail string            `json:"detail,omitempty"`
	Rev    uint64            `json:"rev,omitempty"` // set if it comes from a receipt
}

func (DeliveryChanged) kind() Kind { return kindDelivery }

func (b DeliveryChanged) apply(w writer, ev Event, _ *Head) {
	d, ok := w.Delivery(b.Seq, b.To)
	if !ok {
		return // a link no longer has that message
	}
	if d.State != b.State {
		d.Since = timeOf(ev.At)
	}
	d.State, d.Detail, d.Rev = b.State, b.Detail, max(d.Rev, b.Rev)
	if d.State == api.Done && d.Detail == "" && !d.Answered {
		d.Detail = NoReply
	}
	w.putDelivery(b.Seq, d)
}

func (b DeliveryChanged) happening(ev Event) api.Happening {
	d := api.Delivery{To: b.To, State: b.State, Since: timeOf(ev.At), Detail: b.Detail}
	return api.Happening{Kind: api.Moved, Target: b.Seq, Delivery: &d}
}

// Withdrawn erases a message's content. The event that posted it keeps its digest, and so its hash.
type Withdrawn struct {
	Seq uint64 `json:"seq"`
	Actor
	Lost bool `json:"lost,omitzero"` // damage took the content, and nobody chose to
}

func (Withdrawn) kind() Kind { return kindWithdrawn }

func (b Withdrawn) apply(w writer, ev Event, _ *Head) {
	w.happened(ev, b.happening(ev))
	if m, ok := w.Message(b.Seq); ok {
		w.observer.Withdrawn(m.Show())
		m.Content, m.Salt, m.Lost = api.Content{}, nil, b.Lost
		w.tx.Put(w.key(messages).Num(b.Seq), messageRow{m})
	}
}

func (b Withdrawn) happening(Event) api.Happening {
	return api.Happening{Kind: api.Erased, Target: b.Seq, By: b.By}
}
