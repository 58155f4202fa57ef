package web

import (
	"slices"

	"dshnode/node/api"
)

// receipt is a delivery's chip, with the controls that would act on it.
type receipt struct {
	api.Delivery
	Message       string
	Retry, Cancel bool
	Transcript    string // the address of its session, if the person may read that
	Elsewhere     string // the node whose person could retry it, if this one can't
}

func receipts(f *frame, m api.Message, in scene) []receipt {
	list := make([]receipt, len(m.Deliveries))
	for i, d := range m.Deliveries {
		session, mine := in.local[d.To]
		broken, node := d.State == api.Failed || d.State == api.Interrupted, in.members[d.To].Node
		d.Since = f.Local(d.Since)
		list[i] = receipt{
			Delivery: d, Message: m.ID,
			Retry: broken && slices.ContainsFunc(in.failed[d.To], func(r api.Retryable) bool { return r.ID == m.ID }),
			// Cancel reaches the running turn or, while the session wakes, the message that is next.
			Cancel: mine && (d.State == api.Running || d.State == api.Delivered && session.State == api.SessionWaking && session.Inbox == 1),
		}
		if broken || d.State == api.Running {
			list[i].Transcript = f.sessionAddress(node.ID, d.To)
		}
		if broken && !f.Manages(node.ID) {
			list[i].Elsewhere = f.named(node).Name
		}
	}
	return list
}
