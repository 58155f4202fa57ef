package timeline

import (
	"cmp"
	"iter"
	"slices"

	"dshnode/node/api"
	"dshnode/node/store"
)

// InThreads yields the messages of these threads, oldest first. A cache yields those that it has.
func (v View) InThreads(of api.Threads) iter.Seq[Message] { return v.among(of, v.mayBeIn(of)) }

// backInThreads yields those up to seq, newest first.
func (v View) backInThreads(of api.Threads, upTo uint64) iter.Seq[Message] {
	seqs := slices.DeleteFunc(v.mayBeIn(of), func(seq uint64) bool { return seq > upTo })
	slices.Reverse(seqs)
	return v.among(of, seqs)
}

func (v View) among(of api.Threads, seqs []uint64) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		for _, seq := range seqs {
			if m, _ := v.Message(seq); of.Has(m.Thread.Post) && !yield(m) {
				return
			}
		}
	}
}

// mayBeIn returns, in order, seqs among which are all those of the threads' messages. A log lists each message of a thread
// as an answer to its first. A cache has no such index, and is small.
func (v View) mayBeIn(of api.Threads) (seqs []uint64) {
	h := v.Head()
	from := h.Last + 1
	for _, post := range api.Threads("").And(of).Posts() { // which bounds what a link asks for
		first, ok := v.SeqOf(post)
		if from = min(from, first); ok && v.whole {
			seqs = append(append(seqs, first), v.answersTo(first)...)
		}
	}
	if v.whole {
		slices.Sort(seqs)
		return slices.Compact(seqs)
	}
	for key := range store.Keys(v.tx, store.Range{Prefix: v.key(messages), From: store.Key("").Num(max(from, h.Floor+1))}) {
		seq, _ := key.CutNum()
		seqs = append(seqs, seq)
	}
	return seqs
}

// admits reports whether someone who is confined to these threads may read the message with this id.
func (v View) admits(of api.Threads, id string) bool {
	if of == "" {
		return true
	}
	m, _ := v.MessageByID(id)
	return of.Has(m.Thread.Post)
}

// WokeFor reports whether any message of a thread was to wake one of a node's sessions for the guest.
func (v View) WokeFor(t api.Thread, node string) bool {
	for m := range v.InThreads(t.Only()) {
		if m.ForGuest && slices.ContainsFunc(v.DeliveriesOf(m), func(d Delivery) bool { return d.Node == node }) {
			return true
		}
	}
	return false
}

// threadPage is messagePage for a request with Threads.
func (r Reader) threadPage(h Head, req PageRequest) api.Page {
	page := api.Page{Messages: []api.Message{}}
	found := r.backInThreads(req.Threads, cmp.Or(req.Before, h.Last+1)-1)
	if req.After != nil {
		found = r.among(req.Threads, slices.DeleteFunc(r.mayBeIn(req.Threads), func(seq uint64) bool { return seq <= *req.After }))
	}
	limit, size := req.limit(), 0
	for m := range found {
		if page.More = len(page.Messages) == limit || size > PageBytes; page.More {
			break
		}
		shown := r.Show(m)
		page.Messages, page.Cursor, size = append(page.Messages, shown), max(page.Cursor, m.Seq), size+WireSize(shown)
	}
	if req.After == nil {
		slices.Reverse(page.Messages)
	} else if !page.More { // or a follower would be woken again and again by what it can't see
		page.Cursor = max(*req.After, h.Last)
	}
	return page
}

// offersIn is offersOf for the tasks that these threads have, up to a seq.
func (v View) offersIn(of api.Threads, upTo uint64, only api.TaskFilter) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for m := range v.backInThreads(of, upTo) {
			isOffer := m.Task != nil && m.Task.Action == api.Offer
			if isOffer && (only == "" || (only == api.OpenTasks) == v.isOpen(m.Seq)) && !yield(m.Seq) {
				return
			}
		}
	}
}
