package inbox

import (
	"iter"

	"dshnode/bridge/catalog"
	"dshnode/node/api"
	"dshnode/node/store"
)

const (
	logRow = store.Key("b/log") // → logRange

	// trimStep is how many old rows one new row may push out. It is more than one so that a table
	// shrinks to a lowered setting, and small so that no update pays for all of that.
	trimStep = 2
)

// logRange says that the log is the deliveries numbered from Oldest up to, but not including, Next.
type logRange struct {
	Oldest uint64 `json:"oldest"`
	Next   uint64 `json:"next"`
}

func logBounds(tx *store.Tx) logRange {
	r := logRange{Oldest: 1, Next: 1}
	tx.Get(logRow, &r)
	return r
}

// extendLog returns the number of a new delivery, and lets the oldest go.
func (in *Inboxes) extendLog(tx *store.Tx) uint64 {
	was := logBounds(tx)
	now := logRange{Next: was.Next + 1}
	now.Oldest = min(in.oldestShown(logRange{Oldest: was.Oldest, Next: now.Next}), was.Oldest+trimStep)
	tx.Put(logRow, now)
	for number := was.Oldest; number < now.Oldest; number++ {
		in.collect(tx, MustLoad(tx, number))
	}
	return was.Next
}

func (in *Inboxes) oldestShown(r logRange) uint64 {
	return r.Next - min(r.Next-r.Oldest, uint64(in.cfg.RecentMessages))
}

// Log returns up to limit of the latest deliveries that who may see, newest first. With to, it returns only
// the person's direct messages to that session.
func (in *Inboxes) Log(tx *store.Tx, who api.Caller, limit int, to string) (found []*Delivery) {
	r := logBounds(tx)
	for number := r.Next - 1; number >= in.oldestShown(r) && len(found) < limit; number-- {
		if d := MustLoad(tx, number); in.shows(d, who) && (to == "" || in.personSent(d, to)) {
			found = append(found, d)
		}
	}
	return found
}

// Logged returns the direct message with this id, if the log has it and who may see it, or nil. One that this node took
// comes before one that it sent, whose id is a peer's word.
func (in *Inboxes) Logged(tx *store.Tx, who api.Caller, messageID string) (found *Delivery) {
	r := logBounds(tx)
	for number := r.Next - 1; number >= in.oldestShown(r) && (found == nil || found.Remote != nil); number-- {
		if d := MustLoad(tx, number); d.Wake.MessageID == messageID && d.Wake.Room == nil && in.shows(d, who) {
			found = d
		}
	}
	return found
}

// LoggedIDs yields the ids that Logged would find.
func (in *Inboxes) LoggedIDs(tx *store.Tx, who api.Caller) iter.Seq[string] {
	return func(yield func(string) bool) {
		r := logBounds(tx)
		for number := r.Next - 1; number >= in.oldestShown(r); number-- {
			if d := MustLoad(tx, number); d.Wake.Room == nil && in.shows(d, who) && !yield(d.Wake.MessageID) {
				return
			}
		}
	}
}

// shows checks nodes as well as ids, since a peer can give its sessions the ids of ours. It hides a
// held message from its recipient, which would otherwise read what nobody has approved.
func (in *Inboxes) shows(d *Delivery, who api.Caller) bool {
	from := d.Wake.From
	return !who.IsAgent() ||
		from.ID == who.Session && from.Node.ID == in.cfg.Self.ID ||
		d.To == who.Session && d.Remote == nil && d.Delivered
}

func (in *Inboxes) personSent(d *Delivery, to string) bool {
	return d.To == to && d.Wake.Room == nil && d.Wake.From.ID == in.cfg.Self.ID
}

// Describe returns a delivery as a row of the log.
func (in *Inboxes) Describe(tx *store.Tx, d *Delivery) api.LoggedDelivery {
	from := d.Wake.From
	row := api.LoggedDelivery{
		ID: d.Wake.MessageID, From: from.ID, FromName: from.Alias, To: d.To, Content: d.Content(tx),
		CreatedAt: d.TakenAt().UTC(), Delivered: d.Delivered, State: d.State, Detail: d.Detail, Transport: api.ViaLocal,
	}
	switch {
	case d.Remote != nil:
		row.ToName, row.Peer, row.Transport = d.Remote.ToName, d.Remote.Peer.Name, api.ViaPeer
	case d.To == in.cfg.Self.ID:
		row.ToName = in.cfg.Self.Name
	default:
		row.ToName = catalog.TitleOf(tx, d.To)
	}
	if from.Node.ID != in.cfg.Self.ID {
		row.Peer, row.Transport = from.Node.Name, api.ViaPeer
	}
	if d.Wake.Room != nil {
		row.Transport = api.ViaRoom
	}
	return row
}
