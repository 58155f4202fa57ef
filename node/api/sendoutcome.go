package api

import "time"

// FollowSend asks what has come of a direct message.
type FollowSend struct {
	Message string // its id
	Peer    string // as in the Send
	As      string // as in the Send
	After   uint64 // the Cursor of the previous answer
	Since   uint64 // the Stamp of the previous answer
	// Wait is how long to wait for a reply after After, or for a state other than that of Since.
	Wait time.Duration
}

// SendOutcome is what has come of a direct message so far.
type SendOutcome struct {
	Sent
	ToName  string    `json:"toName"`
	Replies []Message `json:"replies"` // what its recipient has sent back, oldest first; they have no seq
	More    bool      `json:"more"`    // there are further replies
	Settled bool      `json:"settled"` // its delivery has ended, and no answer is known to be coming
	OK      bool      `json:"ok"`      // its delivery is done or answered
	Cursor  uint64    `json:"cursor"`  // the next `after`
	Stamp   uint64    `json:"stamp"`   // the next `since`
}
