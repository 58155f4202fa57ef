package server

import (
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"dshnode/node/api"
	"dshnode/node/naming"
)

// MaxWait is the longest that a request may ask to wait for news.
const MaxWait = time.Hour

// The strings that a query may give only in a certain form.
type (
	messageID   string
	messageRef  string
	sessionID   string
	rulePattern string
)

// parseValue reads a value of the query by the type of its field. It says what the value must be, and whether it is.
func parseValue(text string, into any) (want string, ok bool) {
	const whole = "a whole number, 0 or more"
	number, err := strconv.ParseUint(text, 10, 63)
	switch into := into.(type) {
	case *uint64:
		*into = number
		return whole, err == nil
	case **uint64:
		*into = &number
		return whole, err == nil
	case *int:
		*into = int(min(number, math.MaxInt32))
		return whole, err == nil
	case *bool:
		*into = text == "true"
		return "true or false", *into || text == "false"
	case *time.Time:
		return "an RFC 3339 time", into.UnmarshalText([]byte(text)) == nil
	case *time.Duration:
		seconds, err := strconv.ParseFloat(text, 64)
		*into = time.Duration(seconds * float64(time.Second))
		return "from 0 to 3600 seconds", err == nil && seconds >= 0 && seconds <= MaxWait.Seconds()
	}
	reflect.ValueOf(into).Elem().SetString(text)
	switch into := into.(type) {
	case *messageID:
		return "a message's id", api.MessageID.Valid(text)
	case *messageRef:
		_, isNumber := naming.Number(text)
		_, isPrefix := naming.Prefix(text)
		return "a message's id, a prefix of it or its number", isNumber || isPrefix || api.MessageID.Valid(text)
	case *sessionID:
		return "a session's id", api.SessionID.Valid(text)
	case *rulePattern:
		return "a pattern", strings.TrimSpace(text) != "" && utf8.ValidString(text)
	case *api.TaskFilter:
		return "open or ended", *into == api.OpenTasks || *into == api.EndedTasks
	}
	return "UTF-8", utf8.ValidString(text)
}

// The parts that several operations' inputs have.
type (
	// none is an input with no parts, and an answer with no body.
	none        struct{}
	body[T any] struct{ Body T }

	ofRoom struct {
		Room string `path:"room" doc:"A room's id or name."`
	}
	ofMessage struct {
		ofRoom
		Message string `path:"message" doc:"A message's id, a prefix of it, or its seq."`
	}
	ofSession struct {
		Session string `path:"session" doc:"A session's id or title."`
	}
	ofPeer struct {
		Peer string `path:"peer" doc:"A peer's id or name."`
	}
	toRoom[T any] struct {
		ofRoom
		Body T
	}
	toSession[T any] struct {
		ofSession
		Body T
	}
	toPeer[T any] struct {
		ofPeer
		Body T
	}

	after struct {
		After uint64 `query:"after" doc:"Only what comes after this seq or cursor."`
	}
	before struct {
		Before uint64 `query:"before" doc:"The newest of what comes before this seq or cursor."`
	}
	limit struct {
		Limit int `query:"limit" doc:"At most this many. 0 means the default."`
	}
	wait struct {
		Wait time.Duration `query:"wait" doc:"Seconds to wait if there is nothing yet."`
	}
	follow struct {
		Since uint64 `query:"since" doc:"The cursor of the previous answer, past which it waits for the room to move."`
		wait
	}
)
