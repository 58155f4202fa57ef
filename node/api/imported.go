package api

import "time"

// ImportedRoom is a room from another program, for this node to own.
type ImportedRoom struct {
	Source   string // its id there, which makes importing it again safe
	Name     string
	Created  time.Time
	Members  []ImportedMember
	Messages []ImportedMessage // oldest first
}

// ImportedMember is one of this node's sessions.
type ImportedMember struct {
	Session string
	Alias   string
}

// ImportedMessage is history. It wakes nobody, whomever it mentions.
type ImportedMessage struct {
	Source   string // its id there
	Author   Member // who need not be a member
	Text     string
	At       time.Time
	Mentions []string // member ids
}

// Import asks for the rooms in dsh-chat's store.
type Import struct {
	Path string `json:"path"` // absolute
}

// ImportReport says what an import brought over, and what it could not.
type ImportReport struct {
	Path    string       `json:"path"`
	Rooms   []RoomImport `json:"rooms"`
	Skipped []Skipped    `json:"skipped"`
}

// RoomImport is one room of an ImportReport.
type RoomImport struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Sessions int    `json:"sessions"` // its members, the person aside
	Messages int    `json:"messages"` // in the source
	Added    int    `json:"added"`    // those that no earlier import brought
}

// SkipKind says what an import left out.
type SkipKind string

// The kinds of thing that an import leaves out.
const (
	SkipRemote   SkipKind = "remote-member"
	SkipMember   SkipKind = "member" // one that is archived here, or was removed here
	SkipLinked   SkipKind = "linked-room"
	SkipPending  SkipKind = "pending-delivery"
	SkipMessages SkipKind = "messages"
)

// Skipped is something that an import left out.
type Skipped struct {
	Kind    SkipKind `json:"kind"`
	Room    string   `json:"room"` // its name
	Detail  string   `json:"detail"`
	Restore string   `json:"restore"` // a shell command; empty if nothing can restore it
}
