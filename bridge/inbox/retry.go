package inbox

import (
	"slices"
	"strings"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/node/api"
	"dshnode/node/store"
)

const (
	// earlier has the deliveries that can be retried, but for each session's last, which is its Activity.Retry.
	earlier = store.Key("b/retryable/") // session, number → nothing

	// MaxRetryable bounds the deliveries that a session keeps for a retry, besides its last. The oldest go first.
	MaxRetryable = 1000
)

// KeptForRetry returns a session's deliveries that failed or were interrupted and are still kept, in the order in
// which they came. WhyDropped says which of them may no longer run.
func KeptForRetry(tx *store.Tx, session string) (list []*Delivery) {
	var numbers []uint64
	a := catalog.ActivityOf(tx, session)
	if a.Retry != 0 {
		numbers = append(numbers, a.Retry)
	}
	if a.Earlier > 0 {
		for key := range store.Keys(tx, store.Range{Prefix: earlier.Str(session)}) {
			number, _ := key.CutNum()
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	for _, number := range numbers {
		list = append(list, MustLoad(tx, number))
	}
	return list
}

// Retryable returns those of KeptForRetry that may run again.
func (in *Inboxes) Retryable(tx *store.Tx, session string) []*Delivery {
	return slices.DeleteFunc(KeptForRetry(tx, session), func(d *Delivery) bool { return in.WhyDropped(tx, d) != "" })
}

// Retry runs a session's deliveries again, in this order: ahead of its waiting mail, or else behind it.
func (in *Inboxes) Retry(tx *store.Tx, ahead bool, list ...*Delivery) {
	for _, d := range list {
		d.release(tx)
		// Withheld stays, since the conversation still has the text that was meant for elsewhere.
		d.Spoke, d.ReportHeld, d.Ended = false, false, 0
	}
	if ahead {
		in.Requeue(tx, list...)
		return
	}
	for _, d := range list {
		in.pushBack(tx, d)
	}
}

// Retire lets nobody retry a room's message, if it is kept for that.
func (in *Inboxes) Retire(tx *store.Tx, room string, seq uint64, session, why string) {
	for _, d := range KeptForRetry(tx, session) {
		if d.Wake.Room != nil && d.Wake.Room.ID == room && d.Wake.Seq == seq {
			in.retire(tx, d, why)
		}
	}
}

func (in *Inboxes) retire(tx *store.Tx, d *Delivery, why string) {
	d.release(tx)
	in.Set(tx, d, d.State, strings.TrimSuffix(d.Detail, RetryAdvice)+"; then "+why)
}

// keepLast makes a delivery that has just ended badly the one that a plain retry runs. The caller saves it.
func (in *Inboxes) keepLast(tx *store.Tx, d *Delivery) {
	last := catalog.ActivityOf(tx, d.To).Retry
	catalog.ChangeActivity(tx, d.To, func(a *catalog.Activity) { a.Retry = d.Number })
	if d.Ended = time.Now().UnixNano(); last != 0 {
		in.keepEarlier(tx, d.To, last)
	}
}

// keepEarlier keeps a delivery for a retry by its id, and lets the oldest go if there are too many.
func (in *Inboxes) keepEarlier(tx *store.Tx, session string, number uint64) {
	tx.Put(earlier.Str(session).Num(number), true)
	catalog.ChangeActivity(tx, session, func(a *catalog.Activity) { a.Earlier++ })
	if catalog.ActivityOf(tx, session).Earlier <= MaxRetryable {
		return
	}
	var oldest uint64
	for key := range store.Keys(tx, store.Range{Prefix: earlier.Str(session)}) {
		oldest, _ = key.CutNum()
		break
	}
	d := MustLoad(tx, oldest)
	d.release(tx)
	in.collect(tx, d) // which spares one that is still open, until Set ends it
}

func (d *Delivery) keptForRetry(tx *store.Tx) bool {
	a := catalog.ActivityOf(tx, d.To)
	return a.Retry == d.Number || a.Earlier > 0 && tx.Has(earlier.Str(d.To).Num(d.Number))
}

// release stops keeping d for a retry.
func (d *Delivery) release(tx *store.Tx) {
	catalog.ChangeActivity(tx, d.To, func(a *catalog.Activity) {
		if a.Retry == d.Number {
			a.Retry = 0
			return
		}
		a.Earlier--
		tx.Delete(earlier.Str(d.To).Num(d.Number))
	})
}

// AsRetryable describes a delivery that is kept for a retry. title is its session's.
func (d *Delivery) AsRetryable(title string) api.Retryable {
	return api.Retryable{
		ID: d.Wake.MessageID, Session: d.To, Title: title, Room: d.Wake.Room, Seq: d.Wake.Seq, From: d.Wake.From,
		State: d.State, Detail: d.Detail, Since: time.Unix(0, max(d.At, d.Ended)).UTC(), StoppedBy: d.StoppedBy,
	}
}
