package inbox

import (
	"fmt"

	"dshnode/bridge/catalog"
	"dshnode/bridge/internal/digest"
	"dshnode/bridge/trust"
	"dshnode/node/api"
	"dshnode/node/store"
)

// A briefing is a mark of what a session knows of a room's brief, which the room keeps. It is empty if the session
// knows of none, and otherwise names a text and the conversation that has it. Telling twice does no harm, so from the
// start of a turn that tells until that has gone well, the mark is unsure, which matches no brief.
const unsure = "?"

func briefingOf(tx *store.Tx, session string, b api.Brief) string {
	if b.Text == "" {
		return ""
	}
	return fmt.Sprintf("%d %s", catalog.ActivityOf(tx, session).Forgettings, digest.Of(b.Text))
}

// Brief returns the brief of d's room, and whether d's session must be told of it, or that there is none.
// One that a barred node wrote counts as none.
func (in *Inboxes) Brief(tx *store.Tx, d *Delivery) (b api.Brief, due bool) {
	if d.Wake.Room == nil {
		return b, false
	}
	if b = in.cfg.Rooms.Brief(tx, d.Wake.Room.ID); trust.Barred(tx, b.By.ID, b.At) {
		b = api.Brief{}
	}
	return b, in.cfg.Rooms.Briefing(tx, d.Wake.Room.ID, d.To) != briefingOf(tx, d.To, b)
}

// beginBriefing notes what the prompt of a turn that starts tells of the brief. The caller saves d.
func (in *Inboxes) beginBriefing(tx *store.Tx, d *Delivery) {
	if d.Suspension != nil && d.Suspension.Heard { // it gets no new prompt
		return
	}
	d.Briefing = nil
	if b, due := in.Brief(tx, d); due {
		d.Briefing = new(briefingOf(tx, d.To, b))
		in.cfg.Rooms.SetBriefing(tx, d.Wake.Room.ID, d.To, unsure)
	}
}

// Retold records that a running turn went to a new conversation, with a prompt that had the brief b.
func (in *Inboxes) Retold(tx *store.Tx, d *Delivery, b api.Brief) {
	catalog.NoteForgetting(tx, d.To)
	if d.Wake.Room != nil && b.Text != "" {
		d.Briefing = new(briefingOf(tx, d.To, b))
		d.save(tx)
	}
}

// settleBriefing follows a delivery to its next state. A turn that ends badly may be taken out of its conversation.
func (in *Inboxes) settleBriefing(tx *store.Tx, d *Delivery, next api.DeliveryState) {
	switch {
	case d.Briefing == nil:
	case next == api.Handed, next == api.Done && d.State != api.Handed:
		in.cfg.Rooms.SetBriefing(tx, d.Wake.Room.ID, d.To, *d.Briefing)
	case next.Retriable():
		in.cfg.Rooms.SetBriefing(tx, d.Wake.Room.ID, d.To, unsure)
	}
}
