package api

import (
	"strings"
	"time"
)

// Loss is what a node knows of another that it takes for lost. Nothing that one wrote starts a turn here.
type Loss struct {
	Node  NodeRef   `json:"node"`
	By    NodeRef   `json:"by"` // the node whose person said so
	Since time.Time `json:"since"`
	// Paired says that it is only suspended, and has yet to be confirmed or removed.
	Paired bool `json:"paired"`
	// Peers has the other peers, if this node is telling them.
	Peers   []Hearer `json:"peers"`
	Deeds   []Deed   `json:"deeds"`            // by kind, and then newest first
	Omitted int      `json:"omitted,omitzero"` // older deeds that did not fit
}

// Hearing says what a peer has made of the news of a loss.
type Hearing string

// The states of that news.
const (
	HearingWaiting   Hearing = "waiting"   // it is still to hear
	HearingAsking    Hearing = "asking"    // it is asking its person
	HearingSuspended Hearing = "suspended" // it has cut the lost node off
	HearingDeclined  Hearing = "declined"  // its person said no, gave no answer in time, or has let the node back in
)

// Hearer is a peer that is told of a loss.
type Hearer struct {
	NodeRef
	State  Hearing `json:"state"`            // as it last said
	Detail string  `json:"detail,omitempty"` // why it is still to hear
}

// DeedKind says what a lost node has left behind.
type DeedKind string

// The kinds of deed, in the order in which they are listed.
const (
	DeedTurn         DeedKind = "turn"         // a session is working on what it wrote
	DeedIntroduction DeedKind = "introduction" // it paired this node with another
	DeedGrant        DeedKind = "grant"        // its introduction gave more grants to a peer that this node had
	DeedSession      DeedKind = "session"
	DeedPass         DeedKind = "pass" // it made a pass, which is suspended
	DeedRule         DeedKind = "rule"
	DeedBrief        DeedKind = "brief" // it set a room's brief, which no agent here is told
)

// DeedKinds returns every kind, in that order.
func DeedKinds() []DeedKind {
	return []DeedKind{DeedTurn, DeedIntroduction, DeedGrant, DeedSession, DeedPass, DeedRule, DeedBrief}
}

// Deed is something that a lost node did on this one, and that still stands.
type Deed struct {
	Kind   DeedKind  `json:"kind"`
	ID     string    `json:"id"`               // of the peer, session, pass or rule; for a brief, of its room
	Name   string    `json:"name"`             // of the same; for a rule, its session's title
	Room   string    `json:"room,omitempty"`   // the id of a pass's room
	Detail string    `json:"detail,omitempty"` // the grants, with commas between them; what a rule allows; or the name of a pass's room
	At     time.Time `json:"at"`
	// Command undoes it, and is safe to paste into a shell. An item of the inbox has its own.
	Command string `json:"command,omitempty"`
}

// Undo returns the arguments of the command that undoes the deed.
func (d Deed) Undo() []string {
	switch d.Kind {
	case DeedTurn:
		return []string{"session", "cancel", d.ID}
	case DeedIntroduction: // unpairing alone would leave whatever that peer has done since
		return []string{"peer", "lost", d.ID}
	case DeedGrant:
		return append([]string{"peer", "deny", d.ID}, strings.Split(d.Detail, ",")...)
	case DeedSession:
		return []string{"session", "archive", d.ID}
	case DeedPass:
		return []string{"room", "pass", "revoke", d.Room, d.ID}
	case DeedRule:
		return []string{"approval", "revoke", d.ID}
	case DeedBrief:
		return []string{"room", "brief", d.ID, "--clear"}
	}
	return nil
}

// Summary completes a sentence that begins with the lost node's name.
func (d Deed) Summary() string {
	switch d.Kind {
	case DeedTurn:
		return "woke " + d.Name + ", whose turn has not ended"
	case DeedIntroduction:
		return "introduced the peer " + d.Name
	case DeedGrant:
		return "gave " + d.Name + " these grants: " + d.Detail
	case DeedSession:
		return "made the session " + d.Name
	case DeedPass:
		return "made the pass " + d.Name + " for " + d.Detail + ", which is suspended"
	case DeedRule:
		return "gave " + d.Name + " a rule to " + d.Detail
	case DeedBrief:
		return "set the brief of " + d.Name + ", which is withheld from agents"
	}
	return "left " + d.Name
}
