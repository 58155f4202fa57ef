package inbox

import (
	"dshnode/bridge/trust"
	"dshnode/node/api"
	"dshnode/node/store"
)

// WhyBarred doesn't say that a node is taken for lost, since its thief may read it.
const WhyBarred = "the session's node has cut off a node that this came from"

// Barred reports whether the delivery comes from a barred node.
func (d *Delivery) Barred(tx *store.Tx) bool { return trust.BarredWake(tx, d.Wake, d.TakenAt()) }

// DropBarred ends what comes from a barred node and waits for a session, in its inbox or for a retry. It reports whether it has finished.
func (in *Inboxes) DropBarred(tx *store.Tx, session string) bool {
	q, dropped := Of(session), false
	for at, number := range q.All(tx) {
		if tx.Full() {
			return false
		}
		if d := MustLoad(tx, number); d.Barred(tx) {
			q.Remove(tx, at)
			in.CallOff(tx, d, api.Dropped, WhyBarred)
			dropped = true
		}
	}
	if dropped { // the next one may have waited behind a message that lacked its files
		in.HoldChanged(tx, session)
	}
	for _, d := range KeptForRetry(tx, session) {
		if tx.Full() {
			return false
		}
		if d.Barred(tx) {
			in.retire(tx, d, WhyBarred)
		}
	}
	return true
}
