package bridge

import (
	"cmp"
	"slices"
	"strings"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
)

// retryBatch is how many deliveries one update can put back, even with the longest details.
const retryBatch = 200

// Retryable returns a session's messages that a person can run again, oldest first.
func (b *Bridge) Retryable(ref string) ([]api.Retryable, error) {
	return store.Read(b.cfg.Store, func(tx *store.Tx) ([]api.Retryable, error) {
		s, err := catalog.Find(tx, ref)
		if err != nil {
			return nil, err
		}
		return b.retryable(tx, s), nil
	})
}

// AllRetryable is Retryable for every session that is not archived.
func (b *Bridge) AllRetryable() ([]api.Retryable, error) {
	return store.Read(b.cfg.Store, func(tx *store.Tx) (list []api.Retryable, _ error) {
		for s := range catalog.From(tx, "") {
			if !s.Archived {
				list = append(list, b.retryable(tx, s)...)
			}
		}
		return list, nil
	})
}

func (b *Bridge) retryable(tx *store.Tx, s catalog.Session) []api.Retryable {
	list := []api.Retryable{}
	for _, d := range b.inboxes.Retryable(tx, s.ID) {
		list = append(list, d.AsRetryable(s.Title))
	}
	return list
}

// RetryDelivery puts a failed or interrupted message at the front of its session's inbox: the one with this
// id, prefix or number or, with none, that of the last turn which ended so.
func (b *Bridge) RetryDelivery(ref, messageID string) (api.Session, error) {
	return store.Write(b.cfg.Store, func(tx *store.Tx) (api.Session, error) {
		s, err := catalog.Find(tx, ref)
		if err != nil {
			return api.Session{}, err
		}
		d, err := chooseRetry(tx, s, messageID)
		if err != nil {
			return api.Session{}, err
		}
		for _, why := range []string{inbox.WhyRefused(tx, s.ID), b.inboxes.WhyDropped(tx, d)} {
			if why != "" {
				return api.Session{}, errNoRetry(why)
			}
		}
		b.inboxes.Retry(tx, true, d)
		return b.describe(tx, s), nil
	})
}

func errNoRetry(why string) error {
	return api.Errorf(api.Conflict, "the turn can't run again: %s", why)
}

func chooseRetry(tx *store.Tx, s catalog.Session, messageID string) (*inbox.Delivery, error) {
	kept, last := inbox.KeptForRetry(tx, s.ID), catalog.ActivityOf(tx, s.ID).Retry
	messageID, err := wholeID(kept, messageID)
	if err != nil {
		return nil, err
	}
	for _, d := range slices.Backward(kept) {
		if d.Wake.MessageID == messageID || messageID == "" && d.Number == last {
			return d, nil
		}
	}
	if len(kept) == 0 {
		return nil, api.Errorf(api.Conflict, "the session %q has no failed or interrupted turn to retry; see `dshnode session log`", s.Title)
	}
	newest := kept[len(kept)-1].Wake.MessageID
	if messageID == "" {
		return nil, api.Errorf(api.Conflict, "the session %q has no last turn to retry, but has earlier messages; "+
			"name one, as in `--message %s`, or use --all", s.Title, newest)
	}
	return nil, api.Errorf(api.Conflict, "nothing was done: the session %q can't retry %s, since it has not failed or been interrupted "+
		"there, was called off, or is too old; the newest that it keeps is %s", s.Title, messageID, newest)
}

// wholeID returns the id of the message among kept that ref names by its number or a prefix, or else ref.
func wholeID(kept []*inbox.Delivery, ref string) (string, error) {
	var ids, numbered []string
	seq, isNumber := naming.Number(ref)
	for _, d := range kept {
		id := d.Wake.MessageID
		if ids = append(ids, id); isNumber && d.Wake.Room != nil && d.Wake.Seq == seq && !slices.Contains(numbered, id) {
			numbered = append(numbered, id)
		}
	}
	if len(numbered) > 1 {
		return "", api.Errorf(api.Ambiguous, "more than one room's message #%d has failed there; use one of these ids: %s", seq, strings.Join(numbered, ", "))
	}
	id, err := naming.CompleteID(slices.Values(ids), ref, "failed message", nil)
	return cmp.Or(append(numbered, id, ref)...), err
}

// RetryAll runs a session's failed and interrupted messages again in the order in which they came, but for those
// that somebody stopped on purpose. The first batch goes ahead of the waiting mail, and any other behind it.
func (b *Bridge) RetryAll(ref string) (api.Retried, error) {
	s, err := b.Find(ref)
	if err != nil {
		return api.Retried{}, err
	}
	retried := api.Retried{Messages: []string{}}
	var last uint64 // so that a message which fails again at once is not taken twice
	err = b.writer.UntilDone(func(tx *store.Tx) bool {
		room := min(retryBatch, api.MaxQueue-inbox.Of(s.ID).Len(tx))
		if why := inbox.WhyRefused(tx, s.ID); why != "" {
			if room = 0; last == 0 {
				tx.Fail(errNoRetry(why))
			}
		}
		var batch []*inbox.Delivery
		retried.Skipped = []api.Retryable{}
		for _, d := range b.inboxes.Retryable(tx, s.ID) {
			if r := d.AsRetryable(s.Title); d.Number > last && !r.OnPurpose() && len(batch) < room {
				batch, retried.Messages = append(batch, d), append(retried.Messages, r.ID)
			} else if !slices.Contains(retried.Messages, r.ID) {
				retried.Skipped = append(retried.Skipped, r)
			}
		}
		if len(batch) > 0 {
			b.inboxes.Retry(tx, last == 0, batch...)
			last = batch[len(batch)-1].Number
		}
		return len(batch) < retryBatch
	})
	if err == nil {
		retried.Session, err = b.Find(s.ID)
	}
	return retried, err
}
