package inbox

import "dshnode/node/store"

// CameFrom reports whether id is that of the delivery's room, of its sender, or of whoever waits for its turn's answer.
func (d *Delivery) CameFrom(id string) bool {
	w := d.Wake
	return w.Room != nil && w.Room.ID == id || w.From.ID == id || w.Resumes != nil && w.Resumes.Asker.ID == id
}

// MarkSpoke sets Spoke.
func (d *Delivery) MarkSpoke(tx *store.Tx) {
	if !d.Spoke {
		d.Spoke = true
		d.save(tx)
	}
}

// MarkWithheld sets Withheld.
func (d *Delivery) MarkWithheld(tx *store.Tx) {
	if !d.Withheld {
		d.Withheld = true
		d.save(tx)
	}
}

// MarkReportHeld sets ReportHeld.
func (d *Delivery) MarkReportHeld(tx *store.Tx) {
	d.ReportHeld = true
	d.save(tx)
}
