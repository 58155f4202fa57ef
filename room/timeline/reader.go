package timeline

import (
	"cmp"
	"strings"

	"dshnode/node/api"
)

// Reader shows a view as users see it.
type Reader struct {
	View
	// Absence says why a node can't report on its deliveries now, or returns "".
	Absence func(node string) string
}

// Show returns a message with its deliveries.
func (r Reader) Show(m Message) api.Message {
	shown := m.Show()
	for _, d := range r.DeliveriesOf(m) {
		shown.Deliveries = append(shown.Deliveries, r.showDelivery(d))
	}
	return shown
}

// showDelivery says of an unfinished delivery if its node is away, since its state is then only the last
// one reported.
func (r Reader) showDelivery(d Delivery) api.Delivery {
	if !d.awaited() {
		return d.Delivery
	}
	if away := r.Absence(d.Node); away != "" {
		d.Detail = strings.TrimPrefix(d.Detail+"; "+away, "; ")
	}
	return d.Delivery
}

// Annotate adds to the deliveries in an event what a page of messages would show of them: their aliases and,
// where the event is still the last word, that a node is away or that no reply came.
func (r Reader) Annotate(what api.Happening) {
	if what.Delivery != nil {
		r.annotate(what.Target, what.Delivery)
	}
	if what.Message != nil {
		for i := range what.Message.Deliveries {
			r.annotate(what.Seq, &what.Message.Deliveries[i])
		}
	}
}

func (r Reader) annotate(seq uint64, then *api.Delivery) {
	now, ok := r.Delivery(seq, then.To)
	if !ok { // a link no longer has that message
		m, _ := r.Member(then.To)
		then.Alias = cmp.Or(m.Alias, then.To)
		return
	}
	then.Alias = now.Alias
	if now.State == then.State && (now.Detail == then.Detail || now.Detail == NoReply) {
		then.Detail = r.showDelivery(now).Detail
	}
}

// Show returns the message as users see it, but without its deliveries.
func (m Message) Show() api.Message {
	shown := api.Message{
		ID: m.ID, Seq: m.Seq, State: api.Committed, Author: m.Author, Content: m.Content,
		Mentions: append([]string{}, m.Mentions...), SentAt: timeOf(m.At), ReplyTo: m.ReplyTo,
		Deliveries: []api.Delivery{}, Now: m.Now, Automatic: m.Automatic, Stall: m.Stall, Thread: m.Thread.Post,
	}
	if m.Withdrawn() {
		shown.State = api.Withdrawn
	}
	if m.Lost {
		shown.Detail = "its text was lost to damage in the owner's store"
	}
	if m.Task != nil {
		shown.Task = &m.Task.TaskStep
	}
	return shown
}

// WireSize is roughly how many bytes a message takes on the wire.
func WireSize(m api.Message) int {
	n := 300 + m.Size() + len(m.Author.Alias) + len(m.Author.Node.Name) + 60*len(m.Mentions)
	for _, d := range m.Deliveries {
		n += deliveryWeight(d)
	}
	return n
}

func deliveryWeight(d api.Delivery) int { return 120 + len(d.Alias) + len(d.Detail) }
