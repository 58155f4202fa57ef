package direct

import (
	"cmp"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/bridge/message"
	"dshnode/node/api"
	"dshnode/node/usertext"
)

const methodSend = "bridge.send"

// Request is a direct message before its recipient is known. It is also what goes to a peer.
type Request struct {
	From     string     `json:"from,omitempty"` // the sending session; empty for the node's person
	FromName string     `json:"fromName,omitempty"`
	To       string     `json:"to"` // a session or, for its person, the receiving node's id
	Mode     api.Lookup `json:"mode,omitempty"`
	api.Content
	Key     string     `json:"key,omitempty"`
	ReplyTo *api.Quote `json:"replyTo,omitempty"`
	Now     bool       `json:"now,omitzero"`

	Automatic api.Automatic `json:"automatic,omitempty"`
	Open      []string      `json:"open,omitempty"` // the earlier questions between the two that wait for an answer
	// ForGuest says that its sender works for a guest. Nobody can check for which, so no rule covers the turn.
	ForGuest bool `json:"forGuest,omitzero"`
	// KeptSince is set on an answer that was owed, as in api.Kept.
	KeptSince int64 `json:"keptSince,omitzero"`

	ofTurn  bool // a turn chose to send it
	keyless bool // its sender gave no key, and must be told of this one
}

func (req Request) validate() error {
	if req.ReplyTo != nil && (!api.MessageID.Valid(req.ReplyTo.ID) || !catalog.IsName(req.ReplyTo.Author) || len(req.ReplyTo.Text) > message.QuoteSize) {
		return api.Errorf(api.Invalid, "the quote of the message that it answers is malformed")
	}
	if !validOpen(req.Open) || req.Automatic != "" && req.Automatic != api.AutoAnswer && req.Automatic != api.AutoOutput {
		return api.Errorf(api.Invalid, "what the message says of the questions before it is malformed")
	}
	return cmp.Or(catalog.CheckRef(req.To, req.Mode), req.Check(), api.CheckKey(req.Key))
}

// id is derived, so the sender knows it without an answer and can't choose one of someone else's.
func (req Request) id(from api.Member, toNode string) string {
	if req.Key == "" {
		return api.MessageID.New()
	}
	return api.MessageID.Derive("direct", from.Node.ID, from.ID, toNode, usertext.Fold(req.To), req.Key)
}

// received is the key of a message that this node took, from itself or from a peer. Like the other keys, it
// includes the other node's id, so that no peer can reach the rows of another.
func received(node, messageID string) inbox.SeenKey {
	return inbox.SeenKey(api.MessageID.Derive("received", node, messageID))
}

// addressed is a second key for it, which doesn't depend on how the recipient was spelt.
func addressed(from api.Member, to, key string) inbox.SeenKey {
	return inbox.SeenKey(api.MessageID.Derive("addressed", from.Node.ID, from.ID, to, key))
}

// sentToPeer is the key of a message that this node sent to a peer.
func sentToPeer(peer, from, messageID string) inbox.SeenKey {
	return inbox.SeenKey(api.MessageID.Derive("dispatched", peer, from, messageID))
}

// guestThread returns the thread that a direct message begins, if it carries a guest's work on.
func guestThread(messageID string, forGuest bool) api.Thread {
	if !forGuest {
		return api.Thread{}
	}
	return api.Thread{Post: messageID}
}
