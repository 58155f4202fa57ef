package api

// NewTicket asks for a ticket whose redeemer gets Grants here.
type NewTicket struct {
	Grants     []Grant `json:"grants,omitempty"`
	TTLSeconds float64 `json:"ttlSeconds,omitzero"` // 0 means 15 minutes
	// Room is the id or name of a room that this node owns. The redeemer's person joins it.
	Room string `json:"room,omitempty"`
}

// Redemption asks to pair with the node that made Ticket, and to give it Grants here.
type Redemption struct {
	Ticket string  `json:"ticket"`
	Grants []Grant `json:"grants,omitempty"`
}

// GrantList names the grants to give or to take back.
type GrantList struct {
	Grants []Grant `json:"grants"`
}

// Naming gives a room, a peer or a session its name.
type Naming struct {
	Name string `json:"name"` // 1 to 128 characters, with no control characters
}

// RelayChoice names the peer to use as a relay.
type RelayChoice struct {
	Peer string `json:"peer"`
}

// PresetChoice gives a session another preset.
type PresetChoice struct {
	Preset string `json:"preset"`
}

// Bookmark says that the person has read a room up to Seq.
type Bookmark struct {
	Seq uint64 `json:"seq"`
}

// ErrorBody is how an error is written in JSON.
type ErrorBody struct {
	Error *Error `json:"error"`
}
