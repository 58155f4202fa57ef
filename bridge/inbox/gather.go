package inbox

import (
	"time"

	"dshnode/bridge/message"
	"dshnode/bridge/trust"
	"dshnode/node/api"
	"dshnode/node/store"
)

// One wake gathers at most so many notices and bytes, from so far back in the inbox.
const (
	maxGathered     = 50
	maxGatheredText = api.MaxText
	gatherDepth     = 200
)

// Gathered is a notice that shares the turn of an earlier one. Its message is kept for as long as that one's row.
type Gathered struct {
	Number  uint64      `json:"number"`
	Message message.Ref `json:"message"`
}

// Gather lets the notices that wait in an inbox share the turn of d, if that is a notice too. It takes only those that
// would be confined alike and answered in the same place, and have no files to wait for. From then on they have d's state. Call it once d has left
// the inbox, and before its prompt is made.
func (in *Inboxes) Gather(tx *store.Tx, d *Delivery) {
	if d.Wake.Stall == nil || len(d.With) > 0 || d.Suspension != nil { // a turn that goes on reads nothing new
		return
	}
	looked, size := 0, 0
	for at, number := range Of(d.To).All(tx) {
		if looked++; looked > gatherDepth || len(d.With) == maxGathered || tx.Full() {
			break
		}
		other := MustLoad(tx, number)
		if !in.mayShare(tx, d, other) {
			continue
		}
		if size += other.Content(tx).Size(); size > maxGatheredText {
			break
		}
		Of(d.To).Remove(tx, at)
		other.Message.Refer(tx, 1)
		other.Leader = d.Number
		other.save(tx)
		d.With = append(d.With, Gathered{number, other.Message})
	}
	d.save(tx)
}

func (in *Inboxes) mayShare(tx *store.Tx, d, other *Delivery) bool {
	if other.Wake.Stall == nil || len(other.With) > 0 || !other.Files().IsEmpty() || in.WhyDropped(tx, other) != "" {
		return false
	}
	if q := other.Wake.Resumes; q != nil && (d.Wake.Resumes == nil || d.Wake.Resumes.ID != q.ID) {
		return false
	}
	one, two := in.cfg.Trust.OriginOf(tx, d.Wake, d.TakenAt()), in.cfg.Trust.OriginOf(tx, other.Wake, other.TakenAt())
	return one.Untrusted == two.Untrusted && one.Threads == two.Threads && (one.Same(two) || !one.Untrusted && one.Room == two.Room)
}

// GatheredWakes returns the notices that share d's turn, without those that have been withdrawn or barred since.
func (d *Delivery) GatheredWakes(tx *store.Tx) (wakes []api.Wake) {
	for _, g := range d.With {
		if e := g.Message.Envelope(tx); !e.Withdrawn && !trust.BarredWake(tx, e.Wake, time.Now()) {
			wakes = append(wakes, g.Message.Wake(tx, d.To))
		}
	}
	return wakes
}

// setGathered gives d's state to the notices that share its turn.
func (in *Inboxes) setGathered(tx *store.Tx, d *Delivery) {
	for _, g := range d.With {
		if other, ok := Load(tx, g.Number); ok {
			other.StoppedBy = d.StoppedBy
			in.Set(tx, other, d.State, d.Detail)
		}
	}
}
