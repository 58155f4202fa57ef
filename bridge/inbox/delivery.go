package inbox

import (
	"time"

	"dshnode/bridge/message"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const (
	deliveries = store.Key("b/delivery/")   // number → delivery
	unfinished = store.Key("b/unfinished/") // room, seq, session → the number of an open delivery
)

// Delivery is one message on its way to one recipient. Its row lasts while it is open, followed, in the log,
// or kept for a retry.
type Delivery struct {
	Message    message.Ref       `json:"message"`
	To         string            `json:"to"` // a session's id, or a node's for its person
	At         int64             `json:"at"` // when this node took it, in Unix nanoseconds
	State      api.DeliveryState `json:"state"`
	Detail     string            `json:"detail,omitempty"`
	Rev        uint64            `json:"rev"`
	Delivered  bool              `json:"delivered,omitempty"`  // it has reached the inbox
	Slot       int64             `json:"slot,omitempty"`       // its place in the inbox, while it waits there
	Seen       SeenKey           `json:"seen,omitempty"`       // where a repeat of its key finds it
	Remote     *Remote           `json:"away,omitempty"`       // set if we sent it to a peer
	WhyStopped string            `json:"cut,omitempty"`        // why its room stopped its turn, which then can't be retried
	StoppedBy  api.Stopper       `json:"stoppedBy,omitempty"`  // whose decision ended it; set it before its ending
	Spoke      bool              `json:"spoke,omitempty"`      // its turn has posted to the room or the sender that woke it
	Withheld   bool              `json:"withheld,omitempty"`   // its turn has had a write held
	ReportHeld bool              `json:"reportHeld,omitempty"` // one of those would end or hand on the task that it gives
	Open       []string          `json:"open,omitempty"`       // for a direct send: the earlier questions between its two parties that wait for an answer
	With       []Gathered        `json:"with,omitempty"`       // the notices that share its turn
	Leader     uint64            `json:"leader,omitempty"`     // the delivery whose turn it shares, and whose state it has
	Followed   bool              `json:"followed,omitempty"`   // it is handed, and its program may yet tell how the turn ended
	Briefing   *string           `json:"briefing,omitempty"`   // what its prompt tells of the room's brief, if anything

	Halt       *Halt       `json:"halt,omitempty"`       // its running turn is being stopped
	Suspension *Suspension `json:"suspension,omitempty"` // a pause has stopped its turn, now or earlier
	OnHold     string      `json:"onHold,omitempty"`     // the hold on its inbox that its detail tells of
	Fetching   string      `json:"fetching,omitempty"`   // its detail, while its files are being fetched
	First      bool        `json:"first,omitempty"`      // it was sent with --now, and has gone first
	NotFirst   string      `json:"notFirst,omitempty"`   // or else why it has not
	Interrupts bool        `json:"interrupts,omitempty"` // it has interrupted a turn
	Ended      int64       `json:"ended,omitempty"`      // when it failed or was interrupted, in Unix nanoseconds

	Number uint64   `json:"-"`
	Wake   api.Wake `json:"-"` // without Text
}

// Remote is what we know of the far end of a message that we sent to a peer.
type Remote struct {
	Peer   api.NodeRef `json:"peer"`
	ToName string      `json:"toName"`
}

// Load returns the delivery with this number, if its row is still there.
func Load(tx *store.Tx, number uint64) (*Delivery, bool) {
	d := &Delivery{Number: number}
	ok := tx.Get(deliveries.Num(number), d)
	d.Wake = d.Message.Envelope(tx).Wake
	d.Wake.Session = d.To
	return d, ok
}

// MustLoad is Load for a number taken from a row that keeps its delivery alive. If it is missing, tx fails.
func MustLoad(tx *store.Tx, number uint64) *Delivery {
	d, ok := Load(tx, number)
	if !ok {
		tx.Fail(store.Damaged("it has lost the record of delivery %d", number))
	}
	return d
}

// Unfinished returns the number of a session's open delivery of a room's message.
func Unfinished(tx *store.Tx, room string, seq uint64, session string) (number uint64, ok bool) {
	return store.Get[uint64](tx, unfinishedKey(room, seq, session))
}

func unfinishedKey(room string, seq uint64, session string) store.Key {
	return unfinished.Str(room).Num(seq).Str(session)
}

// Enter is the way in for every message, from a room, a session, a person or a peer. It stores the
// message and gives it a place in the log. The caller then sets its first state.
func (in *Inboxes) Enter(tx *store.Tx, w api.Wake) *Delivery {
	d := &Delivery{Message: message.Keep(tx, w), To: w.Session, At: time.Now().UnixNano(), Wake: w}
	d.Wake.Text = ""
	d.Number = in.extendLog(tx)
	return d
}

// Set gives a delivery a new state, and tells all that depend on it. d is stale afterwards.
func (in *Inboxes) Set(tx *store.Tx, d *Delivery, state api.DeliveryState, detail string) {
	w, wasOpen := d.Wake, d.State.Open() || d.State == api.Handed
	switch opens := state.Open(); {
	case opens == d.State.Open() || d.Remote != nil:
	case w.Room != nil && opens:
		tx.Put(unfinishedKey(w.Room.ID, w.Seq, d.To), d.Number)
	case w.Room != nil:
		tx.Delete(unfinishedKey(w.Room.ID, w.Seq, d.To))
	case opens:
		approval.Budget(w.Budget).Track(tx, 1)
	default:
		approval.Budget(w.Budget).Track(tx, -1)
	}
	in.settleBriefing(tx, d, state)
	if state != d.State {
		tx.Count(api.TallyDelivery, string(state))
	}
	if state.Open() {
		d.StoppedBy = ""
	} else {
		d.Halt, d.Suspension, d.OnHold, d.First, d.NotFirst, d.Interrupts = nil, nil, "", false, "", false
	}
	if state != api.Delivered {
		d.Fetching = ""
	}
	d.State, d.Detail = state, CleanDetail(detail)
	d.Rev++
	d.save(tx)
	in.fileUnder(tx, d, d.keptFiles())
	in.setGathered(tx, d)
	if w.Room == nil && d.Remote == nil && wasOpen && !state.Open() && state != api.Done && state != api.Handed {
		in.cfg.EndedBadly(tx, d)
	}
	in.collect(tx, d)
	if d.Remote == nil && d.To != in.cfg.Self.ID {
		tx.Notify(api.TopicSession, d.To)
	} else if d.Remote == nil { // the person has it, as part of their conversation with its sender
		tx.Notify(api.TopicSession, w.From.ID)
	}
	if w.Room != nil {
		in.cfg.Rooms.Report(tx, api.Receipt{
			Room: w.Room.ID, Seq: w.Seq, Message: w.MessageID, Session: d.To, State: state, Detail: d.Detail, Rev: d.Rev, StoppedBy: d.StoppedBy,
		})
	}
}

// MarkStopped records why the room stopped a running delivery. It then can't be retried.
func (d *Delivery) MarkStopped(tx *store.Tx, why string) {
	d.WhyStopped = CleanDetail(why)
	d.save(tx)
}

func (d *Delivery) save(tx *store.Tx) { tx.Put(deliveries.Num(d.Number), d) }

// collect deletes the delivery if nothing needs it any more.
func (in *Inboxes) collect(tx *store.Tx, d *Delivery) {
	if d.Number >= logBounds(tx).Oldest || d.Followed || d.Remote == nil && (d.State.Open() || d.keptForRetry(tx)) {
		return
	}
	d.Seen.settle(tx, d)
	tx.Delete(deliveries.Num(d.Number))
	in.fileUnder(tx, d, false)
	d.Message.Refer(tx, -1)
	for _, g := range d.With {
		g.Message.Refer(tx, -1)
	}
}

// Content returns what the delivery's message says.
func (d *Delivery) Content(tx *store.Tx) api.Content {
	c := d.Wake.Content
	c.Text = d.Message.Text(tx)
	return c
}

// TakenAt returns when this node took the message.
func (d *Delivery) TakenAt() time.Time { return time.Unix(0, d.At) }

// Sent returns how the delivery stands, as its sender is told.
func (d *Delivery) Sent() api.Sent {
	return api.Sent{
		MessageID: d.Wake.MessageID, From: d.Wake.From.ID, To: d.To, Delivered: d.Delivered, State: d.State, Detail: d.Detail,
	}
}

// CleanDetail makes a reason from an engine or a peer fit to store and to show.
func CleanDetail(detail string) string {
	return usertext.InertExcerpt(detail, api.MaxDetail)
}
