package attached

import (
	"cmp"
	"slices"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/bridge/prompt"
	"dshnode/node/api"
	"dshnode/node/store"
)

// What the mail of an attached session waits for.
const (
	whyClosed     = "the session is closed; it gets the message when its program returns to that conversation"
	whyBusy       = "the session is busy; it gets the message after its turn"
	whyUnwakeable = "the session can't be woken; it gets the message with its next call of a dshnode tool"
)

// WhyWaiting implements inbox.Runner.
func (*Sessions) WhyWaiting(tx *store.Tx, id string, _ bool) string {
	st := statusOf(tx, id)
	if st.Obstacle == "" && (st.State == api.SessionRunning || catalog.ActivityOf(tx, id).Running != 0) {
		return whyBusy
	}
	return st.Obstacle
}

// explainWaiting rewrites the details of an inbox, and reports whether it has finished. It is not
// done as each turn starts and ends, because a room keeps every detail for ever.
func (as *Sessions) explainWaiting(tx *store.Tx, id string) bool {
	if d := inbox.Running(tx, id); d != nil && d.State == api.Delivered && d.Detail != whyUnconfirmed(tx, id) {
		as.cfg.Inboxes.Set(tx, d, api.Delivered, whyUnconfirmed(tx, id))
	}
	why := cmp.Or(statusOf(tx, id).Obstacle, "waiting for the session's program to take it")
	for _, number := range inbox.Of(id).All(tx) {
		if tx.Full() {
			return false
		}
		as.cfg.Inboxes.ExplainWait(tx, inbox.MustLoad(tx, number), why)
	}
	return true
}

func whyUnconfirmed(tx *store.Tx, id string) string {
	if s, _ := catalog.Load(tx, id); s.Closed {
		return "the session closed during the hand-over; when its program returns, it gets the message unless it already has it"
	}
	return "being handed to the session's program, which has not confirmed it yet"
}

// bylineDepth is how many waiting messages waitingBylines looks at.
const bylineDepth = 10

// waitingBylines says who wrote what a claim would take first.
func waitingBylines(tx *store.Tx, id string) (bylines []string) {
	all := followedOf(tx, id)
	if at := slices.IndexFunc(all, func(f followed) bool { return f.Stage == reminderDue }); at >= 0 {
		bylines = append(bylines, prompt.ReminderByline(inbox.MustLoad(tx, all[at].Delivery).Wake))
	}
	looked := 0
	for _, number := range inbox.Of(id).All(tx) {
		if looked++; looked > bylineDepth {
			break
		}
		if byline := prompt.Byline(inbox.MustLoad(tx, number).Wake); !slices.Contains(bylines, byline) {
			bylines = append(bylines, byline)
		}
	}
	return bylines
}
