// Package room keeps a node's rooms: those that it owns, and its links to those of other nodes.
//
// A room's history is in package timeline. This package decides what goes into it, and carries it
// between nodes. Inside a transaction a room has one role, which role.go chooses:
//
//   - An [owner] appends to the log. Its [deliverer] keeps a numbered queue of offers for each member
//     node, this one included: deliveries to take, and deliveries to stop.
//   - A [frozenOwner] is being copied to the next owner. It answers questions, and can't append.
//   - A [replica] is a link. It caches the newest part of the timeline, and its [replicator] polls the
//     owner and pushes to it. While it is being given the room, a [stagedCopy] grows beside its cache.
//
// Some parts of a room are this node's own in every role. The [outbox] queues the posts and memos
// (receipts, member changes, approvals, withdrawals, leaving) that can't go straight into the timeline,
// and each is safe to repeat. The [intake] takes an offer in the transaction that moves this node's
// place in the queue, which is why no message reaches an inbox twice. [localSessions] says which
// sessions the room may wake, and [readMarks] how far each member here has read.
//
// A [Guest] is a member with no node. Its [pass] is the owner's alone, and does not go with the room.
//
// All stored state changes inside the store's single writer, so the only locks here guard the set of
// replicators and what each keeps in memory. None is held while anything else is called.
package room

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/files"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/node/work"
	"dshnode/room/timeline"
)

// Peers is how rooms reach other nodes.
type Peers interface {
	peercall.Fetcher
	Call(ctx context.Context, peerID, method string, req, resp any) error
	Handle(method string, h peercall.Handler)
	Peer(id string) (api.Peer, bool)
}

// Sessions is how rooms reach this node's sessions, always inside the room's transaction.
type Sessions interface {
	Session(tx *store.Tx, id string) (api.Session, bool)
	// Accept takes a wake into an inbox, or rejects it, and says which through Rooms.Report.
	Accept(tx *store.Tx, w api.Wake)
	// Drop calls off a delivery if its turn has not started, and reports whether it is unfinished here.
	Drop(tx *store.Tx, room string, seq uint64, session, why string) bool
	// Interrupt is Drop that also stops a turn which has started.
	Interrupt(tx *store.Tx, room string, seq uint64, session, why string) bool
	// Erase removes the text of a message, or those of a room, from all that the sessions keep. posted
	// is the message as it was, if the room still had it.
	Erase(tx *store.Tx, what api.Erasure, posted api.Message)
	// Spoke is told that a session has posted in the room with the id to.
	Spoke(tx *store.Tx, session, to string)
	// Current returns the wake of the session's running turn.
	Current(tx *store.Tx, session string) (api.Wake, bool)
}

// Config is what rooms need. Every field is required, unless it may be nil.
type Config struct {
	Store       *store.Store
	Approvals   *approval.Book
	Files       *files.Store
	Peers       Peers
	Sessions    Sessions
	Gate        Gate
	Self        api.NodeRef
	CacheSize   int
	WakeBudget  int
	DeliveryTTL time.Duration
	Log         zerolog.Logger
	// Sign signs with this node's key.
	Sign  func(data []byte) ([]byte, error)
	Check timeline.Checker
	// Audit adds an entry to the node's audit log.
	Audit func(*store.Tx, api.AuditEntry)
	// Lost, which may be nil, reports whether a node is taken for lost.
	Lost func(tx *store.Tx, node string) bool
	// Barred, which may be nil, reports whether a wake comes from a node that is taken for lost, or was when it wrote that or since.
	Barred func(*store.Tx, api.Wake) bool
	// Mentioned, which may be nil, is told of each mention of the node's person. It must not block.
	Mentioned func(api.Wake)
	// Refused, which may be nil, is told of each queued post that the owner will not take.
	Refused func(*store.Tx, api.InboxItem)
	// Stalled, which may be nil, is told of work that the node's person must hear has stopped.
	Stalled func(*store.Tx, api.StallReport)
}

const (
	// patience is how long a user's request waits for an owner that sends nothing.
	patience = 5 * time.Second
	// retryPause separates attempts after a failure that no event will announce the end of.
	retryPause = time.Second
)

// Rooms is all of one node's rooms.
type Rooms struct {
	cfg         Config
	jobs        *work.Jobs[job]
	replicators *replicatorSet
	transfers   transferRunner
	expirer     expirer
	abandoned   []invitation // those that the previous run never heard back about
	answers     peercall.Throttle
	followers   sync.Map // follower → the seq that its last poll had reached
}

// New opens the node's rooms, and registers their calls and approvals. Nothing runs until Run.
func New(cfg Config) (*Rooms, error) {
	rs := &Rooms{cfg: cfg}
	rs.replicators = &replicatorSet{rs: rs, due: work.NewSignal(), byRoom: map[string]*replicator{}}
	rs.transfers = transferRunner{rs, work.NewSignal()}
	rs.expirer = expirer{rs, work.NewSignal()}
	rs.jobs = work.NewJobs(jobTable, rs.resume)
	err := cfg.Store.View(func(tx *store.Tx) error {
		rs.abandoned = store.All[invitation](tx, invitations)
		for _, r := range rs.all(tx) {
			if _, linked := r.asReplica(); linked {
				rs.replicators.ensure(r.record)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	peerServer{rs}.register()
	cfg.Approvals.Handle(askedInvite, rs.aboutSession(localSessions.inviteAnswered))
	cfg.Approvals.Handle(askedAdd, rs.aboutSession(localSessions.addAnswered))
	cfg.Approvals.Handle(askedBudget, rs.budgetAnswered)
	cfg.Approvals.Handle(askedTransfer, transferAnswered)
	cfg.Approvals.Observe(rs.showApproval)
	return rs, nil
}

// Run follows linked rooms, finishes bulk changes and expires deliveries and passes, until ctx ends.
func (rs *Rooms) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { rs.jobs.Run(ctx, rs.cfg.Store, rs.cfg.Log) })
	wg.Go(func() { rs.expirer.run(ctx) })
	wg.Go(func() { rs.transfers.run(ctx) })
	wg.Go(func() { rs.sendWelcomes(ctx) })
	for _, in := range rs.abandoned {
		wg.Go(func() {
			work.Retry(ctx, rs.cfg.Log, "undo an invitation", func() error { return rs.settleInvitation(in, "") })
		})
	}
	rs.replicators.run(ctx)
}

// asPeer is this node as the sender of a memo to itself.
func (rs *Rooms) asPeer() api.Peer { return api.Peer{ID: rs.cfg.Self.ID, Name: rs.cfg.Self.Name} }

func (rs *Rooms) watch(id string) *store.Watcher {
	return rs.cfg.Store.Watch(api.Change{Topic: api.TopicRoom, ID: id})
}
