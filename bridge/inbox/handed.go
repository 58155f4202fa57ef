package inbox

import (
	"strings"

	"dshnode/node/api"
	"dshnode/node/store"
)

// Follow keeps the row of a delivery that is about to be handed over, until Conclude or Unfollow.
func (d *Delivery) Follow(tx *store.Tx) {
	d.Followed = true
	d.save(tx)
}

// Unfollow leaves a followed delivery handed for good.
func (in *Inboxes) Unfollow(tx *store.Tx, d *Delivery) {
	d.Followed = false
	d.save(tx)
	in.collect(tx, d)
}

// Conclude ends a delivery that is neither in its inbox nor running: one that was handed to a turn, or can't have one.
func (in *Inboxes) Conclude(tx *store.Tx, d *Delivery, end Ending) {
	d.Followed, d.StoppedBy = false, end.StoppedBy
	switch {
	case end.State == api.Done:
	case d.WhyStopped != "":
		end.Detail = strings.TrimSuffix(end.Detail, RetryAdvice) + "; " + d.WhyStopped
	default:
		in.keepLast(tx, d)
	}
	in.Set(tx, d, end.State, end.Detail)
}

// WellEnded is the ending of a turn of another program that went well. A room says by itself that nothing answered.
func (d *Delivery) WellEnded() Ending {
	if d.Wake.Room == nil && !d.Spoke {
		return Ending{State: api.Done, Detail: "no reply"}
	}
	return Ending{State: api.Done}
}
