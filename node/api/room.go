package api

import (
	"fmt"
	"time"
)

// Role is a node's part in a room.
type Role string

// The roles.
const (
	Owner Role = "owner"
	Link  Role = "link"
)

// Room is a room as one node sees it.
type Room struct {
	ID        string     `json:"id"`
	Name      string     `json:"name"`
	Owner     NodeRef    `json:"owner"`
	Role      Role       `json:"role"`
	State     Reach      `json:"state"`
	Detail    string     `json:"detail,omitempty"` // why it is not online
	Members   []Member   `json:"members"`
	Approvals []Approval `json:"approvals,omitempty"` // the open ones, without their details
	Cached    int        `json:"cached"`              // messages that a link holds
	Total     int        `json:"total,omitzero"`      // messages that the room had when a link last heard from its owner
	Queued    int        `json:"queued"`              // posts in this node's outbox
	Refused   int        `json:"refused,omitzero"`    // posts of this node's that the owner would not take
	Transfer  *Transfer  `json:"transfer,omitempty"`  // on the node that is giving the room away
	Brief     *Brief     `json:"brief,omitempty"`     // if it has one; a list of rooms leaves it out
	// FormerNames are the last 16 other names by which this node has known it, oldest first.
	FormerNames []string `json:"formerNames,omitempty"`
	// The rest is for the node's person, who has read up to the seq Read.
	Read     uint64 `json:"read"`
	Unread   int    `json:"unread"`   // messages after that
	Mentions int    `json:"mentions"` // unread messages that mention the person, counted up to 100
	// MentionSeqs are the seqs of those messages, oldest first.
	MentionSeqs []uint64 `json:"mentionSeqs,omitempty"`
}

// TransferState says how far a room's move to another owner has come.
type TransferState string

// The states of a transfer. Once the new owner serves, the room shows none.
const (
	TransferAsking  TransferState = "asking"
	TransferHeld    TransferState = "held"    // the new owner's person has to approve
	TransferCopying TransferState = "copying" // the room is frozen, and posts queue
	TransferMoved   TransferState = "moved"   // there is no going back, and the new owner has yet to confirm
	TransferFailed  TransferState = "failed"  // the room stays where it was
)

// Transfer is a room's move to another owner.
type Transfer struct {
	To     NodeRef       `json:"to"`
	State  TransferState `json:"state"`
	Detail string        `json:"detail,omitempty"`
	Copied uint64        `json:"copied"` // events
	Total  uint64        `json:"total"`
	// Warning names the passes that will end if the room moves.
	Warning string `json:"warning,omitempty"`
}

// Moving reports whether the node that shows the room is giving it away.
func (r Room) Moving() bool { return r.Transfer != nil && r.Transfer.State != TransferFailed }

// Holding says how much of the room's history this node has.
func (r Room) Holding() string {
	if r.Role == Owner {
		return "this node owns the room, and has all of its messages"
	}
	return fmt.Sprintf("this node has the newest %d of the %d messages that it knows of", r.Cached, r.Total)
}

// NewOwner asks to move a room to a node.
type NewOwner struct {
	Peer string `json:"peer"` // a node's id or name
}

// Person returns the node's person as a member.
func (n NodeRef) Person() Member {
	return Member{ID: n.ID, Alias: n.Name, Kind: KindPerson, Node: n, State: MemberActive}
}

// MemberKind tells people, sessions and guests apart.
type MemberKind string

// The kinds of member.
const (
	KindPerson  MemberKind = "person"
	KindSession MemberKind = "session"
)

// MemberState says whether a member can be woken.
type MemberState string

// The states of a member.
const (
	MemberActive   MemberState = "active"
	MemberHeld     MemberState = "held" // invited; its node's person has not answered
	MemberArchived MemberState = "archived"
)

// Member is a session, or a node's person, in a room. A session's member id is its session id, and
// a person's is the node's id.
type Member struct {
	ID    string      `json:"id"`
	Alias string      `json:"alias"`
	Kind  MemberKind  `json:"kind"`
	Node  NodeRef     `json:"node"`
	State MemberState `json:"state"`
	// Closed marks an attached session whose program has gone. Its mail waits, and `all` skips it.
	Closed bool `json:"closed,omitempty"`
	// Approval is set only in the answer to an invitation that waits for this node's person.
	Approval string `json:"approval,omitempty"`
}

// Names implements naming.Named.
func (m Member) Names() (id, name string) { return m.ID, m.Alias }

// MessageState says how far a post has come.
type MessageState string

// The states of a message.
const (
	Committed MessageState = "committed" // the owner has synced it
	Queued    MessageState = "queued"    // synced to this node's outbox; the owner has not answered
	Refused   MessageState = "refused"   // it was queued, and the owner would not take it
	Withdrawn MessageState = "withdrawn"
)

// Message is one post in a room.
type Message struct {
	ID     string       `json:"id"`
	Seq    uint64       `json:"seq"` // 0 unless committed
	State  MessageState `json:"state"`
	Author Member       `json:"author"`
	Content
	Mentions   []string   `json:"mentions"`
	SentAt     time.Time  `json:"sentAt"`
	ReplyTo    string     `json:"replyTo"`
	Deliveries []Delivery `json:"deliveries"`
	Task       *TaskStep  `json:"task,omitempty"`
	Detail     string     `json:"detail,omitempty"`   // why it is queued or was refused, its withdrawal waits, or its text is lost
	Warnings   []string   `json:"warnings,omitempty"` // for the sender, in the answer to a post
	// Withdrawing says that this node has queued its withdrawal.
	Withdrawing bool `json:"withdrawing,omitzero"`
	// Moving says how far its files have come, while they are on their way to or from this node.
	Moving *FileProgress `json:"moving,omitempty"`
	// Now says that it was to interrupt its recipients.
	Now       bool      `json:"now,omitzero"`
	Automatic Automatic `json:"automatic,omitempty"`
	// Stall is what it tells an asker of work that is unfinished.
	Stall *Stall `json:"stall,omitempty"`
	// Thread is the id of the guest's post that it is, or that it has come of.
	Thread string `json:"thread,omitempty"`
}

// DeliveryState is what has become of one message on its way to one session.
type DeliveryState string

// The states of a delivery.
const (
	Pending     DeliveryState = "pending"     // the recipient's node has not confirmed it
	Held        DeliveryState = "held"        // waiting for a person's approval
	Delivered   DeliveryState = "delivered"   // synced into the session's inbox
	Running     DeliveryState = "running"     // its turn has started
	Done        DeliveryState = "done"        // its turn ended well
	Failed      DeliveryState = "failed"      // its turn ended badly
	Handed      DeliveryState = "handed"      // an attached program took it, and has not told of the end of that turn
	Interrupted DeliveryState = "interrupted" // its turn was cut short, and may have had effects
	Rejected    DeliveryState = "rejected"    // the session could not take it, or approval was denied
	Expired     DeliveryState = "expired"     // nobody took it in time
	Dropped     DeliveryState = "dropped"     // it was called off before its turn
)

// Open reports whether more will happen to the delivery without anyone asking for a retry.
func (s DeliveryState) Open() bool {
	return s == Pending || s == Held || s == Delivered || s == Running
}

// Retriable reports whether a delivery that has ended so is of the kind that a person can run again.
func (s DeliveryState) Retriable() bool { return s == Failed || s == Interrupted }

// Delivery is the state of a message for one of the sessions that it mentions.
type Delivery struct {
	To     string        `json:"to"`
	Alias  string        `json:"alias"`
	State  DeliveryState `json:"state"`
	Since  time.Time     `json:"since"`
	Detail string        `json:"detail"`
}

// ReplyToWake stands, as a Post's ReplyTo, for the message that woke the sender, if one in that
// room did.
const ReplyToWake = "wake"

// Post asks to add a message to a room.
type Post struct {
	Text     string   `json:"text"`               // up to 256 KiB of UTF-8; empty only with a file
	Mentions []string `json:"mentions,omitempty"` // member ids, aliases or "all"
	Key      string   `json:"key,omitempty"`      // makes it safe to send again
	ReplyTo  string   `json:"replyTo,omitempty"`  // a message's id, a prefix of it, or its seq
	As       string   `json:"as,omitempty"`       // a session of this node, which the person speaks for
	Now      bool     `json:"now,omitzero"`       // interrupt each recipient's running turn, and go first
	Attach
}

// PostID returns the id of the message that a member posts to a room under a key.
func PostID(room, member, key string) string { return MessageID.Derive(room, member, key) }

// Read selects a page of a room's messages. With neither After nor Before it is the newest page.
type Read struct {
	After      *uint64       // messages after this seq, from the oldest
	Before     uint64        // the newest messages before this seq
	Limit      int           // 0 means 50; a page also ends at a size in bytes
	Wait       time.Duration // with After: how long to wait if there is nothing yet
	Happenings bool          // also return what else happened in the page's stretch of the timeline
	Since      time.Time     // like After, for the messages from this time on
	// Unread is like After, for what the node's person has not read. It leaves out their own posts, and marks nothing.
	Unread bool
}

// Page is a run of a room's messages, oldest first. On the page that reaches the end of the
// timeline, this node's queued and refused posts come last.
type Page struct {
	Messages []Message `json:"messages"`
	Cursor   uint64    `json:"cursor"` // the next After
	More     bool      `json:"more"`   // further messages lie in the direction that was read
	Stale    bool      `json:"stale"`  // from a link's cache, because the owner did not answer
	// Cause says why it is stale.
	Cause string `json:"cause,omitempty"`
	// Gap says that the cache lacks what follows After. The page has no messages, and keeps the cursor.
	Gap bool `json:"gap,omitzero"`
	// Clipped says that a stale page begins where the cache does, and that the room has earlier messages.
	Clipped bool `json:"clipped,omitzero"`
	// Happenings, if they were asked for, are the newest 100 in the stretch that the page covers.
	Happenings []Happening `json:"happenings,omitempty"`
	// Head comes with Happenings. It is the seq of the newest event of any kind that the page takes account of.
	Head uint64 `json:"head,omitzero"`
	// Omitted counts the queued and refused posts that did not fit.
	Omitted int `json:"omitted,omitzero"`
}

// HappeningKind says what happened.
type HappeningKind string

// The kinds of happening.
const (
	Created     HappeningKind = "created"
	Joined      HappeningKind = "joined"  // Member was added, or if it is held, invited
	Changed     HappeningKind = "changed" // Member has a new state
	Removed     HappeningKind = "removed"
	Asked       HappeningKind = "approval"  // Approval opened or ended
	Erased      HappeningKind = "withdrawn" // the message at Target lost its text
	Transferred HappeningKind = "owner"     // the room moved from By to Owner
	Restored    HappeningKind = "restored"  // the owner went back to a backup that ended here
	Renamed     HappeningKind = "renamed"   // the room is now called Name
	Briefed     HappeningKind = "briefed"   // the room has a new brief
	Unbriefed   HappeningKind = "unbriefed" // its brief was cleared
	Posted      HappeningKind = "message"
	Moved       HappeningKind = "delivery" // a Delivery of the message at Target has a new state
)

// Happening is an event of a timeline. A Page has messages and deliveries in their own right, and
// so leaves out those two kinds.
type Happening struct {
	Seq      uint64        `json:"seq"`
	At       time.Time     `json:"at"`
	Kind     HappeningKind `json:"kind"`
	By       string        `json:"by,omitempty"` // the name of the node that did it
	Why      string        `json:"why,omitempty"`
	Member   *Member       `json:"member,omitempty"`
	Approval *Approval     `json:"approval,omitempty"`
	Room     *RoomRef      `json:"room,omitempty"`
	Owner    *NodeRef      `json:"owner,omitempty"`
	Message  *Message      `json:"message,omitempty"` // with its deliveries as they began
	Delivery *Delivery     `json:"delivery,omitempty"`
	Name     string        `json:"name,omitempty"`   // the room's new one
	Brief    *Brief        `json:"brief,omitempty"`  // not in a Page
	Target   uint64        `json:"target,omitempty"` // the seq of the message that was withdrawn, or whose delivery changed
}

// Events is a run of a timeline, oldest first and with nothing left out.
type Events struct {
	Events []Happening `json:"events"`
	Cursor uint64      `json:"cursor"` // the next `after`
	Head   uint64      `json:"head"`   // the newest event's seq
}

// Moment is a room as it was after one event.
type Moment struct {
	Event    Happening `json:"event"`
	Room     Room      `json:"room"`     // only its id, name, brief, owner, members and approvals
	Messages []Message `json:"messages"` // the newest 50
	Head     uint64    `json:"head"`
}

// Verified describes an export that is whole and unaltered.
type Verified struct {
	Room      RoomRef `json:"room"`
	Signer    NodeRef `json:"signer"`
	Events    uint64  `json:"events"`
	Messages  uint64  `json:"messages"`
	Withdrawn uint64  `json:"withdrawn"`
	Head      string  `json:"head"`  // the last event's hash
	Files     uint64  `json:"files"` // that its messages name
	// FilesChecked says that the bytes of those files were checked too, and not only their names, sizes and digests.
	FilesChecked bool `json:"filesChecked"`
}

// Search asks for the messages that have every word, newest first. The answer is a Page whose
// Cursor is the next Before. It covers a bounded stretch, so it may be empty and still have More.
type Search struct {
	Words  string `json:"words"`
	Files  bool   `json:"files,omitzero"` // only messages that have files; Words may then be empty
	Before uint64 `json:"before,omitempty"`
	Limit  int    `json:"limit,omitempty"`
	// Cached searches only what this node has. A link's page is then stale, and its Cause says how much that is.
	Cached bool `json:"cached,omitzero"`
	// Threads, if it is set, is all that is searched. The node sets it from the caller.
	Threads Threads `json:"threads,omitempty"`
}

// Follow asks what has come of a message.
type Follow struct {
	After uint64        // leave out the replies up to this seq
	Since uint64        // the Cursor of the previous answer
	Wait  time.Duration // how long to wait for the room to move past Since
}

// Outcome is what has come of a message so far.
type Outcome struct {
	Message Message    `json:"message"`
	Replies []Message  `json:"replies"` // what it caused, directly or not, oldest first
	More    bool       `json:"more"`    // there are further replies
	Waiting []Delivery `json:"waiting"` // the deliveries of its replies that have not ended
	Settled bool       `json:"settled"` // its deliveries, and those they caused, have all ended
	OK      bool       `json:"ok"`      // each of its own deliveries is done or answered
	Cursor  uint64     `json:"cursor"`  // the next `since`
}

// Invitation asks to add a member to a room.
type Invitation struct {
	Session string `json:"session,omitempty"` // on Peer, or on this node; empty for Peer's person
	Peer    string `json:"peer,omitempty"`
	Alias   string `json:"alias,omitempty"`
}
