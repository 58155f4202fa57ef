// Package bridge owns a node's sessions: their catalog, their durable inboxes, their turns and
// their transcripts.
//
// It promises that a message it has accepted is not lost, that a session runs one turn at a time in
// the order of its inbox, that a turn is recorded as running before it starts and runs again only
// when a person retries it, and that every change of a delivery's state is stored together with its
// cause. All that matters is in the store, under "b/".
//
// This package joins the parts, each of which imports only those above it:
//
//   - worktree, catalog, message, prompt, trust: the sessions' checkouts and records, the stored messages, what a model reads, and what confines it
//   - transcript, rule, copies: what sessions have said, what they may do unasked, and their copies of files
//   - inbox: deliveries, their queues and their states
//   - direct: messages that go through no room
//   - managed, attached: the two kinds of session, which take messages out of their inboxes
//   - deletion: takes a session out of all of those
//
// Rooms may call back into the bridge, so no row is carried across a call to Rooms: it is saved
// before, or read again after.
package bridge

import (
	"cmp"
	"context"
	"crypto/rand"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"dshnode/bridge/attached"
	"dshnode/bridge/catalog"
	"dshnode/bridge/copies"
	"dshnode/bridge/deletion"
	"dshnode/bridge/direct"
	"dshnode/bridge/inbox"
	"dshnode/bridge/internal/durable"
	"dshnode/bridge/managed"
	"dshnode/bridge/message"
	"dshnode/bridge/rule"
	"dshnode/bridge/transcript"
	"dshnode/bridge/trust"
	"dshnode/bridge/worktree"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/files"
	"dshnode/node/peercall"
	"dshnode/node/store"
)

// Config is what a bridge needs. A setting that is zero takes its default.
type Config struct {
	Store     *store.Store
	Approvals *approval.Book
	Files     *files.Store
	Peers     direct.Peers
	Self      api.NodeRef
	Home      string
	Env       []string // the base environment of agents
	Switch    *engine.Switch
	// Tools returns the node's tools for the session that a token belongs to. It may be nil.
	Tools func(token string) []engine.Tool
	// Executable is the dshnode program, which serves the same tools over MCP. It may be empty.
	Executable string
	// UserServers are the MCP servers that every session on a model gets besides the node's.
	UserServers []engine.UserServer
	// Audit is told of each direct message and each change of a rule, in its transaction. It may be nil.
	Audit func(*store.Tx, api.AuditEntry)
	// Stalled is told of each direct send whose bad ending the node's person must hear of. It may be nil.
	Stalled func(*store.Tx, api.StallReport)
	// Paused is told when a usage limit or its own limit of tokens pauses a session, in that transaction. It may be nil.
	Paused func(*store.Tx, api.Session)
	// Forget deletes what the rest of the node keeps of a deleted session, and reports whether it has finished. It may be nil.
	Forget func(tx *store.Tx, session string) bool

	KeepAnswers        bool          // post no model's final answer
	RecentMessages     int           // deliveries in the log
	DedupeCapacity     int           // direct sends whose keys are remembered
	MaxMessagesPerRead int           // deliveries in one read of the log
	WakeBudget         int           // wakes that two sessions may cause each other unasked
	MaxTurns           int           // turns that run at once, across the node
	MaxIdleAgents      int           // agents that stay open between turns
	ApprovalTTL        time.Duration // how long a permission prompt waits for its answer
	IdleTimeout        time.Duration // how long an agent stays open with nothing to do
	DeliveryTTL        time.Duration // how long a held message, or the right to answer, lasts
	SilenceTimeout     time.Duration // how long a turn or a resume may show no sign of life

	Log zerolog.Logger
}

// Rooms is what the bridge tells and asks the node's rooms, always inside its own transaction.
type Rooms interface {
	inbox.Rooms
	trust.Rooms
	managed.Rooms
	attached.Rooms
	deletion.Rooms
	// FetchFiles makes sure that a message's files are on this node. An error that is not api.Final may pass.
	FetchFiles(ctx context.Context, room string, b api.Bundle, only ...api.File) error
	// Archived is told when a session is archived or brought back.
	Archived(tx *store.Tx, session string, archived bool)
	// Companions returns, in order, the ids of the sessions that share a room with a peer.
	Companions(tx *store.Tx, peer string) []string
}

// Bridge is a node's sessions. Its methods are what concerns sessions of both kinds, or several of its parts.
type Bridge struct {
	Managed  *managed.Sessions
	Attached *attached.Sessions
	Direct   *direct.Sends
	Deleter  *deletion.Deleter
	Engines  *managed.Engines
	Rules    *rule.Book
	Scrubber *transcript.Scrubber
	Trust    *trust.Checker

	cfg       Config
	rooms     *struct{ Rooms } // shared with the parts, and filled in by Connect
	writer    *durable.Writer
	copies    *copies.Store
	inboxes   *inbox.Inboxes
	worktrees *worktree.Maker

	reject     durable.Job // rejectWaiting, for a session
	dropBarred durable.Job // dropAllBarred
	eraseMany  durable.Job // the quotes of "ROOM MESSAGE", or all texts and quotes of "ROOM "
}

// runner is what differs between managed and attached sessions.
type runner interface {
	inbox.Runner
	// State returns how a session stands that is not archived.
	State(tx *store.Tx, s catalog.Session) api.SessionState
	// Cancel ends a session's running delivery, at once or soon after tx.
	Cancel(tx *store.Tx, s catalog.Session) error
	// Confiners returns the untrusted origins of what a session is working on.
	Confiners(tx *store.Tx, session string) []trust.Origin
}

func (b *Bridge) runnerOf(s catalog.Session) runner {
	if s.Attached() {
		return b.Attached
	}
	return b.Managed
}

// New returns a bridge that answers peers and approvals. Call Connect and Recover, and then Run.
func New(cfg Config) (*Bridge, error) {
	if err := cfg.fillDefaults(); err != nil {
		return nil, err
	}
	b := &Bridge{cfg: cfg, rooms: &struct{ Rooms }{}, writer: durable.New(cfg.Store, cfg.Log)}
	b.reject = b.writer.Define("reject", b.rejectWaiting)
	b.dropBarred = b.writer.Define("barred", b.dropAllBarred)
	b.eraseMany = b.writer.Define("unquote", func(tx *store.Tx, subject string) bool {
		room, messageID, _ := strings.Cut(subject, " ")
		return message.EraseMany(tx, room, messageID)
	})
	b.copies = copies.New(copies.Config{
		Dir: filepath.Join(cfg.Home, copiesDir), Store: cfg.Store, Files: cfg.Files, Needed: b.filesNeeded, Log: cfg.Log,
		Fetch: func(ctx context.Context, room string, of api.Bundle) error { return b.rooms.FetchFiles(ctx, room, of) },
	})
	b.worktrees = &worktree.Maker{Home: cfg.Home, Env: cfg.Env, Store: cfg.Store}
	b.Trust = &trust.Checker{Self: cfg.Self, Peers: cfg.Peers, Rooms: b.rooms}
	b.Rules = rule.NewBook(rule.Config{Store: cfg.Store, Self: cfg.Self, PassOpen: b.Trust.PassOpen, Audit: cfg.Audit})
	b.Engines = managed.NewEngines(managed.EnginesConfig{
		Store: cfg.Store, Switch: cfg.Switch, Home: cfg.Home, FilesDir: b.FilesDir, Env: cfg.Env,
		Tools: cfg.Tools, Executable: cfg.Executable, UserServers: cfg.UserServers,
	})
	b.inboxes = inbox.New(inbox.Config{
		Self: cfg.Self, Store: cfg.Store, Writer: b.writer, Files: cfg.Files, Copies: b.copies,
		Approvals: cfg.Approvals, Trust: b.Trust, Rooms: b.rooms, Peers: cfg.Peers,
		Halt:           func(tx *store.Tx, id string, h inbox.Halt) { b.Managed.Halt(tx, id, h) },
		RunnerOf:       func(s catalog.Session) inbox.Runner { return b.runnerOf(s) },
		EndedBadly:     func(tx *store.Tx, d *inbox.Delivery) { b.Direct.EndedBadly(tx, d) },
		RecentMessages: cfg.RecentMessages, DedupeCapacity: cfg.DedupeCapacity,
	})
	b.Direct = direct.New(direct.Config{
		Store: cfg.Store, Writer: b.writer, Approvals: cfg.Approvals, Inboxes: b.inboxes, Files: cfg.Files, Peers: cfg.Peers, Self: cfg.Self,
		Companions: func(tx *store.Tx, peer string) []string { return b.rooms.Companions(tx, peer) },
		WorkingOn:  b.workingOn, Spoke: b.Spoke, Stalled: cfg.Stalled, Audit: cfg.Audit,
		WakeBudget: cfg.WakeBudget, DeliveryTTL: cfg.DeliveryTTL, Log: cfg.Log,
	})
	b.Managed = managed.New(managed.Config{
		Store: cfg.Store, Writer: b.writer, Approvals: cfg.Approvals, Inboxes: b.inboxes, Direct: b.Direct, Trust: b.Trust,
		Rules: b.Rules, Engines: b.Engines, Rooms: b.rooms, Peers: cfg.Peers, Self: cfg.Self, Limited: b.limited,
		Copies: b.copies, Readable: b.filesReadable, SurveyCheckouts: b.surveyCheckouts, Exhausted: b.exhausted,
		KeepAnswers: cfg.KeepAnswers, MaxTurns: cfg.MaxTurns, MaxIdleAgents: cfg.MaxIdleAgents, ApprovalTTL: cfg.ApprovalTTL,
		IdleTimeout: cfg.IdleTimeout, SilenceTimeout: cfg.SilenceTimeout, Log: cfg.Log,
	})
	b.Attached = attached.New(attached.Config{
		Self: cfg.Self.ID, Store: cfg.Store, Writer: b.writer, Approvals: cfg.Approvals, ApprovalTTL: cfg.ApprovalTTL, Inboxes: b.inboxes,
		Trust: b.Trust, Rooms: b.rooms, Describe: b.describe, Log: cfg.Log,
		Archive: func(tx *store.Tx, s catalog.Session, archived bool) { b.archive(tx, s, archived) },
	})
	b.Scrubber = transcript.NewScrubber(transcript.ScrubberConfig{
		Store: cfg.Store, Writer: b.writer, Forget: b.Engines.Forget,
		WakeOf: func(tx *store.Tx, delivery uint64) api.Wake { return inbox.MustLoad(tx, delivery).Wake },
	})
	b.Deleter = deletion.New(deletion.Config{
		Store: cfg.Store, Approvals: cfg.Approvals, Inboxes: b.inboxes, Direct: b.Direct, Managed: b.Managed, Attached: b.Attached,
		Engines: b.Engines, Rules: b.Rules, Copies: b.copies, Scrubber: b.Scrubber, Worktrees: b.worktrees, Rooms: b.rooms,
		Elsewhere: cfg.Forget, Log: cfg.Log,
	})
	peers := &catalogServer{store: cfg.Store, self: cfg.Self, rooms: b.rooms, describe: b.outline, salt: rand.Text()}
	cfg.Peers.Handle(methodCatalog, new(peercall.Throttle).Around(peercall.Serve(peers.serveCatalog)))
	cfg.Peers.Handle(methodFind, peercall.Serve(peers.serveFind))
	return b, nil
}

func (cfg *Config) fillDefaults() error {
	cfg.RecentMessages = cmp.Or(cfg.RecentMessages, 1000)
	cfg.DedupeCapacity = cmp.Or(cfg.DedupeCapacity, 10_000)
	cfg.MaxMessagesPerRead = cmp.Or(cfg.MaxMessagesPerRead, 100)
	cfg.WakeBudget = cmp.Or(cfg.WakeBudget, 50)
	cfg.MaxTurns = cmp.Or(cfg.MaxTurns, 8)
	cfg.DeliveryTTL = cmp.Or(cfg.DeliveryTTL, 7*24*time.Hour)
	cfg.SilenceTimeout = cmp.Or(cfg.SilenceTimeout, 30*time.Minute)
	cfg.MaxIdleAgents = cmp.Or(cfg.MaxIdleAgents, 16)
	cfg.ApprovalTTL = cmp.Or(cfg.ApprovalTTL, 24*time.Hour)
	cfg.IdleTimeout = cmp.Or(cfg.IdleTimeout, 10*time.Minute)
	if min(cfg.RecentMessages, cfg.DedupeCapacity, cfg.MaxMessagesPerRead, cfg.WakeBudget, cfg.MaxTurns, cfg.MaxIdleAgents) < 0 ||
		min(cfg.DeliveryTTL, cfg.SilenceTimeout, cfg.ApprovalTTL, cfg.IdleTimeout) < 0 {
		return api.Errorf(api.Invalid, "a setting of the bridge is negative; use zero for its default")
	}
	return nil
}

// Connect gives the bridge the node's rooms, which are made after it.
func (b *Bridge) Connect(rooms Rooms) { b.rooms.Rooms = rooms }

// Recover picks up the sessions where the node last stopped.
func (b *Bridge) Recover() error {
	if err := cmp.Or(b.worktrees.UndoUnclaimed(context.Background()), b.Attached.Recover()); err != nil {
		return err
	}
	if err := b.Managed.Recover(); err != nil {
		return err
	}
	drained, err := store.Read(b.cfg.Store, func(tx *store.Tx) ([]string, error) { return inbox.Drained(tx), nil })
	if err == nil && len(drained) > 0 {
		err = b.changeEach(drained, b.inboxes.HoldChanged)
	}
	if api.CodeOf(err) == api.DiskFull { // the details are only out of date
		return nil
	}
	return err
}

// Run runs turns until ctx ends. Then it interrupts those that are running, closes every agent and
// returns. Keep the store open until it has.
func (b *Bridge) Run(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { b.surveyCheckouts(ctx) })
	for _, run := range []func(context.Context){b.writer.Run, b.copies.Run, b.inboxes.Run, b.Scrubber.Run, b.Deleter.Run, b.Direct.Run, b.Attached.Run, b.Managed.Run} {
		wg.Go(func() { run(ctx) })
	}
	wg.Wait()
}

// Unpaired forgets what a peer was owed and drops its held messages. Those already in an inbox are
// dropped when their turn comes.
func (b *Bridge) Unpaired(tx *store.Tx, peer api.Peer) error {
	b.cfg.Approvals.CancelPeer(tx, peer.ID)
	b.Rules.Unscope(tx, peer.ID)
	b.Direct.Unpaired(tx, peer.ID)
	return nil
}
