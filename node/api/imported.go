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
