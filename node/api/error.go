// Package api holds what every other package must agree on: the shapes that users see, the one
// coded error type, the limits and the form of ids. It has no state.
package api

import (
	"context"
	"errors"
	"fmt"
)

// Code says what kind of thing went wrong. Codes are stable, and are the same between peers, in
// HTTP, on the command line and in the agents' tools.
type Code string

// The catalogue of error codes.
const (
	Invalid      Code = "invalid"      // the input is malformed
	NotFound     Code = "not_found"    // no such room, peer, session, member or approval
	Ambiguous    Code = "ambiguous"    // a name or a prefix matches several things; the message lists their ids
	Conflict     Code = "conflict"     // the request contradicts what is already so
	Forbidden    Code = "forbidden"    // the caller lacks the right
	HeldBack     Code = "held"         // an agent's write is stored, and is done only if a person allows it
	Revoked      Code = "revoked"      // a room's capability is wrong or has ended
	Limit        Code = "limit"        // a stated limit would be passed
	Busy         Code = "busy"         // too many calls are in flight; nothing was done
	Unreachable  Code = "unreachable"  // the peer was not reached, so nothing was done
	Unanswered   Code = "unanswered"   // the request left and no answer came: it may have been done
	Undelivered  Code = "undelivered"  // a message stands, but a delivery of it ended badly
	Unhealthy    Code = "unhealthy"    // one of the doctor's checks failed
	Incompatible Code = "incompatible" // a protocol or a stored format of another version
	DiskFull     Code = "disk_full"    // writes are refused until there is room
	Corrupt      Code = "corrupt"      // stored or received data fails its check
	Stopping     Code = "stopping"     // the node is shutting down
	NoNode       Code = "no_node"      // no node is running in this home
	Usage        Code = "usage"        // an unknown command or flag, or a missing argument
	Internal     Code = "internal"     // anything else
)

// Error is an error with a code. Its message says what happened and what to do next.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"` // what happened, and what to do next
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an *Error.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// AsError gives any error a code, and keeps the whole of its message. It returns nil for nil.
func AsError(err error) *Error {
	if err == nil {
		return nil
	}
	return &Error{Code: CodeOf(err), Message: err.Error()}
}

// CodeOf returns the code of the *Error in err's chain. It returns "" for nil.
func CodeOf(err error) Code {
	var coded *Error
	switch {
	case err == nil:
		return ""
	case errors.As(err, &coded):
		return coded.Code
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return Unanswered
	}
	return Internal
}

// Final reports whether err is a verdict on the request itself, so that sending it again
// unchanged is pointless. Any other error comes from circumstances, and may pass.
func Final(err error) bool {
	switch CodeOf(err) {
	case Invalid, NotFound, Ambiguous, Conflict, Forbidden, Revoked, Limit:
		return true
	default:
		return false
	}
}
