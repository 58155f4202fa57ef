package timeline

import (
	"crypto/sha256"
	"strings"

	"dshnode/node/store"
	"dshnode/node/usertext"
)

// The keys of every table start with the timeline's prefix. That is the room's id, alone or followed by a
// slash and a word, so a node can build a second timeline of a room and then change over in one step.
const (
	// The view.
	heads      = store.Key("r/head/")   // → Head
	members    = store.Key("r/mem/")    // member → Member
	nodeCounts = store.Key("r/node/")   // → NodeCounts
	departures = store.Key("r/gone/")   // → Departures
	messages   = store.Key("r/msg/")    // seq → messageRow
	messageIDs = store.Key("r/id/")     // message id → seq
	deliveries = store.Key("r/dlv/")    // seq, member → Delivery
	approvals  = store.Key("r/ask/")    // approval → api.Approval, while it is open
	happenings = store.Key("r/hap/")    // seq → api.Happening
	tasks      = store.Key("r/task/")   // the offer's seq → false if the task is known to have ended
	steps      = store.Key("r/step/")   // the offer's seq, a later step's → nothing
	roomNames  = store.Key("r/called/") // → the room's name
	briefs     = store.Key("r/brief/")  // → api.Brief

	// What only a Log has.
	events  = store.Key("r/log/")   // seq → Event
	aliases = store.Key("r/alias/") // NameKey of an alias → member id
	answers = store.Key("r/ans/")   // seq, seq of a message that answers it → nothing
)

// LogTables returns the tables that a Log has and a Cache lacks. Their order is fixed, since an
// unfinished deletion stores its place in the list.
func LogTables() []store.Key { return []store.Key{events, aliases, answers} }

// ViewTables returns the other tables, also in a fixed order.
func ViewTables() []store.Key {
	return []store.Key{heads, members, nodeCounts, departures, messages, messageIDs, deliveries, approvals, happenings, tasks, steps, roomNames, briefs}
}

// RoomOf returns the id of the room whose timeline has this prefix.
func RoomOf(prefix string) string {
	id, _, _ := strings.Cut(prefix, "/")
	return id
}

// nothing is the value of a row whose key says it all.
const nothing = true

// NameKey makes a name part of a key, so that names which fold alike share it. It is a digest because
// folding can make a name much longer.
func NameKey(name string) store.Key {
	sum := sha256.Sum256([]byte(usertext.Fold(name)))
	return store.Key(sum[:16])
}
