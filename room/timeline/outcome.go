package timeline

import (
	"maps"
	"slices"

	"dshnode/node/api"
)

// maxWaiting bounds the unfinished deliveries that an outcome lists.
const maxWaiting = 200

// OutcomeRequest asks what has come of a message, with the replies after a seq.
type OutcomeRequest struct {
	Message string `json:"message"`
	After   uint64 `json:"after,omitempty"`
	// Brief leaves the content out. A link has that in its cache, and asks again at every change.
	Brief bool `json:"brief,omitempty"`
	// Threads, if it is set, leaves out the replies that lie elsewhere.
	Threads api.Threads `json:"threads,omitempty"`
}

// awaited reports whether someone who waits on the delivery should go on waiting.
func (d Delivery) awaited() bool { return d.State.Open() || d.State == api.Handed && !d.Answered }

// Outcome answers the request. It needs a whole log, since a cache has no index of answers.
func (r Reader) Outcome(req OutcomeRequest) (api.Outcome, error) {
	return r.OutcomeAmong(req, func(Message) bool { return true })
}

// OutcomeAmong is Outcome with only the replies that shown picks. The others still keep it from being settled.
func (r Reader) OutcomeAmong(req OutcomeRequest, shown func(Message) bool) (api.Outcome, error) {
	root, ok := r.MessageByID(req.Message)
	if !ok {
		return api.Outcome{}, NoSuchMessage(req.Message)
	}
	o := api.Outcome{
		Message: r.Show(root), Replies: []api.Message{}, Waiting: []api.Delivery{},
		Settled: true, OK: true, Cursor: r.Head().Seq,
	}
	for _, d := range r.DeliveriesOf(root) {
		o.Settled = o.Settled && !d.awaited()
		o.OK = o.OK && (d.State == api.Done || d.State == api.Handed && d.Answered)
	}
	size := WireSize(o.Message)
	for _, seq := range r.descendants(root.Seq) {
		m, _ := r.Message(seq)
		if !req.Threads.Admit(m.Thread.Post) {
			continue
		}
		for _, d := range r.DeliveriesOf(m) {
			if d.awaited() {
				o.Settled = false
				if len(o.Waiting) < maxWaiting {
					o.Waiting = append(o.Waiting, r.showDelivery(d))
				}
			}
		}
		if seq <= req.After || !shown(m) {
			continue
		}
		if o.More = o.More || size > PageBytes && len(o.Replies) > 0; !o.More {
			reply := r.Show(m)
			o.Replies, size = append(o.Replies, reply), size+WireSize(reply)
		}
	}
	if req.Brief {
		o.Message.Content = api.Content{}
		for i := range o.Replies {
			o.Replies[i].Content = api.Content{}
		}
	}
	return o, nil
}

// descendants returns, in order, the messages that answer one, and those that answer them.
func (v View) descendants(seq uint64) []uint64 {
	found := map[uint64]bool{}
	for todo := []uint64{seq}; len(todo) > 0; todo = todo[1:] {
		for _, answer := range v.answersTo(todo[0]) {
			if !found[answer] {
				found[answer], todo = true, append(todo, answer)
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}
