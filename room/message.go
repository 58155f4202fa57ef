package room

import (
	"context"

	"dshnode/node/api"
	"dshnode/node/store"
)

const methodMessage = "room.message"

type messageRequest struct {
	pass
	Message string `json:"message"`
}

// Message returns one message. A link asks the owner for one that it does not have.
func (rs *Rooms) Message(ctx context.Context, who api.Caller, ref, messageID string) (api.Message, error) {
	var (
		rec   record
		shown api.Message
	)
	err := rs.cfg.Store.View(func(tx *store.Tx) error {
		r, err := rs.enter(tx, who, ref)
		if err != nil {
			return err
		}
		rec = r.record
		if m, ok := r.messageByID(messageID); ok {
			shown = r.show(m)
		} else if r.owned() || !api.MessageID.Valid(messageID) {
			return errNoMessage(messageID)
		}
		return nil
	})
	if err != nil || shown.ID != "" {
		return shown, err
	}
	err = rs.ask(ctx, rec, methodMessage, messageRequest{pass{rec.ID, rec.Capability}, messageID}, &shown)
	return whole(shown), err
}

func (rs *Rooms) serveMessage(_ context.Context, from api.Peer, req messageRequest) (api.Message, error) {
	return store.Read(rs.cfg.Store, func(tx *store.Tx) (api.Message, error) {
		r, err := rs.admitMember(tx, from, req.pass)
		if err != nil {
			return api.Message{}, err
		}
		m, ok := r.messageByID(req.Message)
		if !ok {
			return api.Message{}, errNoMessage(req.Message)
		}
		return r.show(m), nil
	})
}
