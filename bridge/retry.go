package bridge

import (
	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/store"
)

// AllRetryable returns the messages that a person can run again, of every session that is not archived.
func (b *Bridge) AllRetryable() ([]api.Retryable, error) {
	return store.Read(b.cfg.Store, func(tx *store.Tx) (list []api.Retryable, _ error) {
		for s := range catalog.From(tx, "") {
			if number := catalog.ActivityOf(tx, s.ID).Retry; number != 0 && !s.Archived {
				d := inbox.MustLoad(tx, number)
				list = append(list, api.Retryable{
					ID: d.Wake.MessageID, Session: s.ID, Title: s.Title, Room: d.Wake.Room, Seq: d.Wake.Seq, From: d.Wake.From,
					State: d.State, Detail: d.Detail, Since: d.TakenAt().UTC(), StoppedBy: d.StoppedBy,
				})
			}
		}
		return list, nil
	})
}
