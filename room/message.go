package room

import (
	"context"

	"dshnode/node/api"
)

var messageQuery = query[string, api.Message]{methodMessage, func(r room, id string) (api.Message, error) {
	if m, ok := r.messageByID(id); ok {
		return r.show(m), nil
	}
	return api.Message{}, errNoMessage(id)
}}

// Message returns one message. A link asks the owner for one that it does not have.
func (rs *Rooms) Message(ctx context.Context, who api.Caller, ref, messageID string) (api.Message, error) {
	rec, err := rs.locate(who, ref)
	if err != nil {
		return api.Message{}, err
	}
	m, err := messageQuery.here(rs, rec, messageID)
	if api.CodeOf(err) == api.NotFound && api.MessageID.Valid(messageID) {
		m, err = messageQuery.ask(ctx, rs, rec, messageID)
	}
	return whole(m), err
}
