package api

import (
	"slices"
	"time"

	"dshnode/node/usertext"
)

// NodeRef names a node.
type NodeRef struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// Status describes a running node.
type Status struct {
	ID       string   `json:"id"`
	Name     string   `json:"name"`
	Version  string   `json:"version"`
	PID      int      `json:"pid"`
	Socket   string   `json:"socket"`
	Addrs    []string `json:"addrs"`
	Warnings []string `json:"warnings"`
	Relay    *Relay   `json:"relay,omitempty"`    // only if the node serves as a relay, or uses one
	Session  *Session `json:"session,omitempty"`  // the caller, if it is an agent
	Draining *Drain   `json:"draining,omitempty"` // only after `down --drain`
}

// Grant is a right that this node gives a peer.
type Grant string

// The grants.
const (
	GrantListSessions Grant = "list"    // see our sessions that share no room with it
	GrantWake         Grant = "wake"    // invite and message our sessions without asking; it includes list
	GrantApprove      Grant = "approve" // its person may decide our approvals
	GrantManage       Grant = "manage"  // its person may control our sessions and rooms
)

// OnHeader names, percent-encoded, the peer that is to run a request. It needs GrantManage there.
const OnHeader = "Dshnode-On"

// Grants lists every grant.
func Grants() []Grant { return []Grant{GrantListSessions, GrantWake, GrantApprove, GrantManage} }

// CleanGrants folds grants as they were typed, and refuses one that doesn't exist.
func CleanGrants(grants []Grant) ([]Grant, error) {
	clean := make([]Grant, len(grants))
	for i, g := range grants {
		if clean[i] = Grant(usertext.Fold(string(g))); !slices.Contains(Grants(), clean[i]) {
			return nil, Errorf(Invalid, "there is no grant %q; the grants are list, wake, approve and manage", usertext.Excerpt(string(g), MaxName))
		}
	}
	return clean, nil
}

// TrustChange is a pairing, or a change of a peer's grants.
type TrustChange struct {
	Peer         NodeRef
	Paired       bool    // a ticket was redeemed
	Confirmed    bool    // the person confirmed the peer after a restore
	Introducer   NodeRef // the manager that brought it about, if this node's person did not
	Given, Taken []Grant
}

// Reach says whether a peer, or a room's owner, can be reached.
type Reach string

// The states of a peer and of a room. Only a peer is incompatible, and only a room revoked.
const (
	Online           Reach = "online"
	Connecting       Reach = "connecting"
	Offline          Reach = "offline"
	PeerIncompatible Reach = "incompatible"
	RoomRevoked      Reach = "revoked"
)

// Peer is a node that this one has paired with.
type Peer struct {
	ID        string     `json:"id"`
	Name      string     `json:"name"`
	Version   string     `json:"version"`
	State     Reach      `json:"state"`
	Grants    []Grant    `json:"grants"`
	Granted   []Grant    `json:"granted"` // what it has given this node, as it last said
	Via       string     `json:"via"`     // quic, tcp or relay; empty unless connected
	LastSeen  *time.Time `json:"lastSeen"`
	LastError string     `json:"lastError"`
	// Suspended says that it is unconfirmed because it was reported lost.
	Suspended bool `json:"suspended,omitzero"`
	// Unconfirmed is set from a restore until the person confirms the peer. It gets no connection.
	Unconfirmed bool `json:"unconfirmed,omitzero"`
	// IntroducedBy is the first manager that introduced the two nodes to each other, if one has, under its name of the time.
	IntroducedBy NodeRef `json:"introducedBy,omitzero"`
	// Room is set only in the answer to a pairing whose ticket was made for a room.
	Room *Joining `json:"room,omitempty"`
	// Moved is when the bytes of a call or an answer last went either way. Heartbeats don't count.
	Moved time.Time `json:"-"`
}

// JoiningState says whether a ticket's redeemer is in the room that the ticket was made for.
type JoiningState string

// The states of a joining.
const (
	JoiningDone    JoiningState = "joined"
	JoiningPending JoiningState = "pending" // the owner goes on inviting it
	JoiningRefused JoiningState = "refused" // the two nodes are paired all the same
)

// Joining is what has come of the room that a ticket was made for.
type Joining struct {
	ID     string       `json:"id"`
	Name   string       `json:"name"` // empty while this node doesn't have the room
	State  JoiningState `json:"state"`
	Detail string       `json:"detail,omitempty"` // why it was refused
	Shared bool         `json:"shared"`           // a node without this node's grant wake is in the room
}

// Absence says that the peer can't be reached, and since when. It is empty unless that is known.
func (p Peer) Absence() string {
	switch {
	case p.State == PeerIncompatible:
		return p.Name + " is offline until the older of the two nodes is upgraded, since their versions are incompatible"
	case p.State != Offline:
		return ""
	case p.Suspended:
		return p.Name + " is cut off, since it was reported lost"
	case p.LastSeen == nil:
		return p.Name + " is offline"
	}
	return p.Name + " is offline since " + p.LastSeen.UTC().Format(time.DateTime) + " UTC"
}

// Names implements naming.Named.
func (p Peer) Names() (id, name string) { return p.ID, p.Name }

// Ref returns the peer's id and name.
func (p Peer) Ref() NodeRef { return NodeRef{ID: p.ID, Name: p.Name} }

// Has reports whether this node has given the peer a grant, or one that includes it.
func (p Peer) Has(g Grant) bool { return slices.Contains(p.Grants, g) || p.Implied(g) }

// Gave reports whether the peer has given this node a grant, or one that includes it. Only the peer's
// own check counts, so this is for deciding what to offer.
func (p Peer) Gave(g Grant) bool { return Peer{Grants: p.Granted}.Has(g) }

// Implied reports whether another of the peer's grants includes g, so that denying g alone changes nothing.
func (p Peer) Implied(g Grant) bool {
	return g == GrantListSessions && slices.Contains(p.Grants, GrantWake)
}

// Relay says whether a node relays for its peers, and which peer relays for it.
type Relay struct {
	Serving bool     `json:"serving"`
	Uses    *NodeRef `json:"uses"`
	State   Reach    `json:"state,omitempty"`  // of the relay in use: online while it holds a place for this node
	Detail  string   `json:"detail,omitempty"` // why it isn't online
}

// Ticket is an open offer to pair. ID is not secret: it is for cancelling the ticket, and for asking
// who redeemed it.
type Ticket struct {
	ID        string    `json:"id"`
	Ticket    string    `json:"ticket"` // the secret to hand to the other node
	ExpiresAt time.Time `json:"expiresAt"`
	Room      RoomRef   `json:"room,omitzero"` // that its redeemer joins
	// Shares says that the ticket gives no wake, so that its redeemer makes that room shared.
	Shares bool `json:"shares,omitzero"`
}

// OpenTicket is what its maker keeps of a ticket, which is not enough to redeem it.
type OpenTicket struct {
	ID        string    `json:"id"`
	Grants    []Grant   `json:"grants"` // what its redeemer gets on this node
	ExpiresAt time.Time `json:"expiresAt"`
	Room      RoomRef   `json:"room,omitzero"` // that its redeemer joins; it has no name if the room has gone, or has another owner
	// Shares says that the ticket gives no wake, so that its redeemer makes that room shared.
	Shares bool `json:"shares,omitzero"`
}
