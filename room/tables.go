package room

import (
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// Tables that span rooms.
const (
	records           = store.Key("r/room/")    // room → record
	names             = store.Key("r/name/")    // timeline.NameKey of a name → the ids of the rooms that have it
	linkCounts        = store.Key("r/links/")   // peer → how many of its rooms we link
	jobTable          = store.Key("r/chore/")   // room, kind, subject → job
	invitations       = store.Key("r/invite/")  // room, peer, a random word → invitation
	welcomes          = store.Key("r/welcome/") // peer, room → welcome
	handovers         = store.Key("r/moves/")   // room → []timeline.Handover; it outlasts the room, for links that ask the way
	formerNodes       = store.Key("r/saw/")     // room → its timeline.NodeCounts when this node last gave it away; it too outlasts the room
	incomingTransfers = store.Key("r/arrival/") // room → incomingTransfer
	passRows          = store.Key("r/pass/")    // guest → pass
)

// Tables that an owner keeps beside its log. Their keys start with the timeline's prefix.
const (
	memberNodes    = store.Key("r/seat/")  // node → memberNode
	offerQueues    = store.Key("r/queue/") // node → offerQueue
	offers         = store.Key("r/offer/") // node, number → offer
	openDeliveries = store.Key("r/open/")  // member, seq → tracking
	overBudget     = store.Key("r/held/")  // seq, member → nothing: a delivery that is held for the wake budget
	heldTotals     = store.Key("r/holds/") // → heldCounts
)

// Tables of this node's own part in a room, whoever owns it. Their keys start with the room's id.
const (
	ownPrefix      = "r/own/"
	consents       = store.Key(ownPrefix + "consent/") // session → consent
	bookmarks      = store.Key(ownPrefix + "mark/")    // member → timeline.Position, or personBookmark
	personMentions = store.Key(ownPrefix + "ping/")    // seq → nothing: a mention of this node's person
	accepted       = store.Key(ownPrefix + "took/")    // message id, session → nothing: it has been in the inbox
	recalls        = store.Key(ownPrefix + "recall/")  // the id of a message or a task → why no session here may start on it
	sentNow        = store.Key(ownPrefix + "now/")     // message id → a digest of the post, which a member here sent with --now
	recents        = store.Key(ownPrefix + "recent/")  // number → a key of those three tables, which this one bounds
	imported       = store.Key(ownPrefix + "imp/")     // session → nothing: an import has added it once
	briefings      = store.Key(ownPrefix + "briefed/") // session → the sessions' own mark of what it knows of the brief
	outboxStates   = store.Key(ownPrefix + "box/")     // → outboxState
	outboxPosts    = store.Key(ownPrefix + "out/")     // number → unsent
	outboxIDs      = store.Key(ownPrefix + "outid/")   // message id → number
	refusals       = store.Key(ownPrefix + "refused/") // message id → unsent
	memos          = store.Key(ownPrefix + "note/")    // number → memo
	memoIDs        = store.Key(ownPrefix + "noteid/")  // subject → number
	discards       = store.Key(ownPrefix + "gone/")    // → the ids of the last posts that were withdrawn from the outbox
)

// The order of these three lists is fixed, since an unfinished deletion stores its place in one.

func ownerTables() []store.Key {
	return append(timeline.LogTables(), memberNodes, offerQueues, offers, openDeliveries, overBudget, heldTotals)
}

func timelineTables() []store.Key { return append(ownerTables(), timeline.ViewTables()...) }

func allTables() []store.Key {
	return append(timelineTables(), consents, bookmarks, personMentions, accepted, imported,
		outboxStates, outboxPosts, outboxIDs, refusals, memos, memoIDs, recalls, recents, sentNow, discards, briefings)
}

// nothing is the value of a row whose key says it all.
const nothing = true
