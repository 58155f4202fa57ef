package room

import (
	"dshnode/node/api"
	"dshnode/room/timeline"
)

// The calls between nodes. The first five go from an owner to a link.
const (
	methodInvite    = "room.invite"
	methodPropose   = "room.propose"
	methodCopy      = "room.copy"
	methodCopyFiles = "room.copyFiles"
	methodHandover  = "room.moved"
	methodPoll      = "room.poll"
	methodPush      = "room.push"
	methodRead      = "room.read"
	methodOutcome   = "room.outcome"
	methodMessage   = "room.message"
	methodMatch     = "room.match"
	methodTasks     = "room.tasks"
	methodReading   = "room.reading"
	methodSearch    = "room.search"
	methodAudit     = "room.audit"
	methodFiles     = "room.files"
	methodFile      = "room.file" // a fetch, either way
	methodLog       = "room.log"
)

// batchBytes ends a batch between nodes. One more item of the largest size still fits in a frame.
const batchBytes = 512 << 10

// credential is what a link shows on every call.
type credential struct {
	Room       string `json:"room"`
	Capability string `json:"capability"`
}

type pollRequest struct {
	credential
	Seq       uint64 `json:"seq"`
	Hash      []byte `json:"hash"`
	Messages  uint64 `json:"messages"` // how many the room had at Seq
	Taken     uint64 `json:"taken"`    // the last offer that the link has taken
	CacheSize int    `json:"cacheSize"`
	Era       string `json:"era,omitempty"`
	Returning bool   `json:"returning,omitempty"`
	Wait      bool   `json:"wait,omitempty"`
}

type pollReply struct {
	offerBatch
	Events   []timeline.Event   `json:"events,omitempty"`
	Snapshot *timeline.Snapshot `json:"snapshot,omitempty"`
	Ended    string             `json:"ended,omitempty"`    // the capability has; only stops come with this
	Stopping bool               `json:"stopping,omitempty"` // with Ended: more stops may follow
	Diverged bool               `json:"diverged,omitempty"` // the link's cursor is not in this timeline

	// Each of these comes alone.
	Handovers []timeline.Handover `json:"moves,omitempty"`    // the room has another owner
	Rewind    *rewind             `json:"rewind,omitempty"`   // the owner was restored; Diverged says if the link had seen more
	Returned  bool                `json:"returned,omitempty"` // the owner has allowed for the link's restore
}

func (p pollReply) empty() bool {
	return len(p.Events) == 0 && len(p.Offers) == 0 && p.Snapshot == nil && (p.Ended == "" || p.Stopping) && !p.Diverged &&
		len(p.Handovers) == 0 && p.Rewind == nil && !p.Returned
}

// rewind tells a link of its owner's restores.
type rewind struct {
	Restores []timeline.Restore `json:"restores"`
	Taken    uint64             `json:"taken"` // later offers have numbers that the link may have seen before
}

// offerBatch is the offers that a node has still to take, with each of their messages once.
type offerBatch struct {
	Offers []offer             `json:"offers,omitempty"`
	Wakes  map[uint64]api.Wake `json:"wakes,omitempty"`
}

type pushRequest struct {
	credential
	Posts []submission `json:"posts,omitempty"`
	Memos []memo       `json:"notices,omitempty"`
}

// pushReply answers as many of the posts, and then of the memos, as fitted in one transaction.
type pushReply struct {
	Verdicts   []verdict `json:"verdicts,omitempty"`
	MemosTaken int       `json:"noticed,omitempty"`
}

// verdict is the message without its content, which the link has, or else why it was refused.
type verdict struct {
	Message api.Message `json:"message"`
	Refusal *api.Error  `json:"refusal,omitempty"`
	// LacksFiles comes alone, and ends the verdicts. The post is not refused: its files must be offered again.
	LacksFiles bool `json:"lacksFiles,omitzero"`
}

type inviteRequest struct {
	credential
	Name      string              `json:"name"`
	Seq       uint64              `json:"seq"` // the event after which the invited are members
	Session   string              `json:"session,omitempty"`
	Joined    uint64              `json:"joined,omitempty"` // that session's membership
	Handovers []timeline.Handover `json:"moves,omitempty"`
	Era       string              `json:"era,omitempty"`
	Linked    bool                `json:"linked,omitempty"` // the owner counts on a link from an earlier invitation
}

type inviteReply struct {
	State api.MemberState `json:"state"`
	// Lost says that the link which the owner counts on is detached or gone, and that nothing was done.
	Lost bool `json:"lost,omitempty"`
}

// transferRef names one attempt to transfer a room.
type transferRef struct {
	Room     string `json:"room"`
	Transfer string `json:"transfer"`
}

// proposal asks a node whether it will take a room or, with Abort, calls that off.
type proposal struct {
	transferRef
	Name      string        `json:"name,omitempty"`
	Joined    bool          `json:"seated,omitempty"` // this node has agreed and joined, so a yes freezes the room
	Nodes     []api.NodeRef `json:"nodes,omitempty"`
	Messages  uint64        `json:"messages,omitempty"`
	FileBytes uint64        `json:"fileBytes,omitempty"`
	Era       string        `json:"era,omitempty"`
	Abort     bool          `json:"abort,omitempty"`
}

// copyRequest is a page of a room's log or, after the last of those, of its owner's state.
type copyRequest struct {
	transferRef
	Events   []timeline.Event   `json:"events,omitempty"`
	State    ownerState         `json:"ledger"`
	Restores []timeline.Restore `json:"restores,omitempty"`
	Last     bool               `json:"last,omitempty"`
}

// handoverRequest tells a node of a room's handovers.
type handoverRequest struct {
	Room      string              `json:"room"`
	Handovers []timeline.Handover `json:"moves,omitempty"`
}
