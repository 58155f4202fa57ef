package api

import (
	"time"
	"unicode/utf8"

	"dshnode/node/usertext"
)

// MaxBrief is how many bytes a room's brief may have.
const MaxBrief = 8 << 10

// Brief is a room's standing instructions for its agents.
type Brief struct {
	Text string    `json:"text"`         // empty if the room has none
	By   NodeRef   `json:"by,omitzero"`  // the node whose person set or cleared it
	At   time.Time `json:"at,omitzero"`  // when that was
	Seq  uint64    `json:"seq,omitzero"` // of that event
}

// NewBrief asks to set a room's brief.
type NewBrief struct {
	Text string `json:"text"` // up to 8 KiB of UTF-8, not blank
}

// CheckBrief refuses a brief that is blank, too long or not UTF-8.
func CheckBrief(text string) error {
	switch {
	case len(text) > MaxBrief:
		return Errorf(Limit, "the brief is longer than the limit of 8 KiB; shorten it, and put the rest in a file that it names")
	case !utf8.ValidString(text):
		return Errorf(Invalid, "the brief is not valid UTF-8; convert it first, for example with iconv")
	case usertext.Trim(text) == "":
		return Errorf(Invalid, "the brief is empty; to remove it, use `dshnode room brief ROOM --clear`")
	}
	return nil
}
