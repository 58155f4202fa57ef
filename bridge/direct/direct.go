// Package direct owns the messages that go straight to a session or a person, on this node or on a peer, and not
// through a room.
//
// A send that is repeated with its key is taken once. A peer without the grant wake may only answer what it was
// sent; anything else of its is held for approval. So is what two agents send each other beyond their wake budget.
// When a delivery ends badly, its sender's node is told, however long that node is away. A message with files is
// taken only once its recipient's node has pulled and synced them.
package direct

import (
	"cmp"
	"context"
	"time"

	"github.com/rs/zerolog"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/bridge/internal/durable"
	"dshnode/bridge/message"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/files"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/node/work"
)

// Config is what direct sends need of the rest of the bridge.
type Config struct {
	Store     *store.Store
	Writer    *durable.Writer
	Approvals *approval.Book
	Inboxes   *inbox.Inboxes
	Files     *files.Store
	Peers     Peers
	Self      api.NodeRef
	// Companions says which sessions a peer with no grant may name by a prefix.
	Companions catalog.Companions
	// WorkingOn returns the message that a session is working on, which its sends may answer.
	WorkingOn func(tx *store.Tx, session string) (message.Ref, bool)
	// Spoke is told that a session has written to the member with the id to.
	Spoke func(tx *store.Tx, session, to string)
	// Stalled is told of each bad ending that the node's person must hear of. It may be nil.
	Stalled func(*store.Tx, api.StallReport)
	// Audit is told of each direct message, in its transaction. It may be nil.
	Audit func(*store.Tx, api.AuditEntry)

	WakeBudget  int           // wakes that two sessions may cause each other unasked
	DeliveryTTL time.Duration // how long a held message, or the right to answer, lasts

	Log zerolog.Logger
}

// Peers is how paired nodes are reached.
type Peers interface {
	peercall.Fetcher
	Call(ctx context.Context, peerID, method string, req, resp any) error
	Handle(method string, h peercall.Handler)
	// Peer must not block: it is called inside updates.
	Peer(id string) (api.Peer, bool)
	FindPeer(ref string) (api.Peer, error)
}

// Sends sends and takes a node's direct messages.
type Sends struct {
	cfg          Config
	release      durable.Job // releaseHeld, for a budget
	forgetRights durable.Job // of a former peer to answer
	offers       offers
	owing        work.Signal // there may be something to send of what is owed
}

// New returns the direct sends of a node. It answers peers and approvals from then on.
func New(cfg Config) *Sends {
	ds := &Sends{cfg: cfg, owing: work.NewSignal()}
	ds.release = cfg.Writer.Define("release", func(tx *store.Tx, budget string) bool { return ds.releaseHeld(tx, approval.Budget(budget)) })
	ds.forgetRights = cfg.Writer.Define("forget", func(tx *store.Tx, peer string) bool { return tx.DeleteAll(rights.Str(peer)) })
	cfg.Peers.Handle(methodSend, peercall.Serve(ds.serveSend))
	cfg.Peers.HandleFetch(methodFile, peercall.Offer(ds.serveFile))
	cfg.Peers.Handle(methodNotice, peercall.Serve(ds.serveNotice))
	cfg.Peers.Handle(methodStates, peercall.Serve(ds.serveStates))
	cfg.Approvals.Handle(sendHandler, ds.sendDecided)
	cfg.Approvals.Handle(budgetHandler, ds.budgetDecided)
	return ds
}

// Send puts a message straight into a session's inbox, here or on a peer. A message that is held or
// rejected is not an error: the answer's state says so.
func (ds *Sends) Send(ctx context.Context, who api.Caller, s api.Send) (api.Sent, error) {
	req := Request{To: s.To, Mode: s.Mode, Content: s.Content(), Key: s.Key, Now: s.Now, ForGuest: who.Threads != "", ofTurn: who.IsAgent() && !who.OnBehalf}
	if err := cmp.Or(req.validate(), ctx.Err()); err != nil {
		return api.Sent{}, err
	}
	peer := api.Peer{ID: ds.cfg.Self.ID}
	if s.Peer != "" {
		var err error
		if peer, err = ds.cfg.Peers.FindPeer(s.Peer); err != nil {
			return api.Sent{}, err
		}
	}
	if len(s.Uploads) > 0 {
		return ds.sendFiles(ctx, who, peer, req, s.Uploads)
	}
	return ds.send(ctx, who, peer, req)
}

// send sends to a peer or, if that has this node's id, here.
func (ds *Sends) send(ctx context.Context, who api.Caller, peer api.Peer, req Request) (api.Sent, error) {
	if peer.ID != ds.cfg.Self.ID {
		return ds.SendToPeer(ctx, who, peer, req)
	}
	return store.Write(ds.cfg.Store, func(tx *store.Tx) (api.Sent, error) { return ds.SendHere(tx, who, req) })
}

// SendHere sends to a session of this node, or to its person. With an error, nothing has been written.
func (ds *Sends) SendHere(tx *store.Tx, who api.Caller, req Request) (api.Sent, error) {
	from, err := catalog.Author(tx, ds.cfg.Self, who)
	if err != nil {
		return api.Sent{}, err
	}
	ds.thread(tx, who.Session, ds.cfg.Self.ID, &req)
	sent, err := ds.receive(tx, from, true, req)
	if err == nil {
		ds.noteSpoken(tx, from, req, sent)
	}
	return sent, err
}

// noteSpoken tells the sessions of an agent's own message, which may stand in the place of its final answer.
func (ds *Sends) noteSpoken(tx *store.Tx, from api.Member, req Request, sent api.Sent) {
	if req.ofTurn && sent.State != api.Rejected {
		ds.cfg.Spoke(tx, from.ID, sent.To)
	}
}

// audit records a new direct delivery with its first state.
func (ds *Sends) audit(tx *store.Tx, d *inbox.Delivery) {
	if ds.cfg.Audit == nil {
		return
	}
	to := ds.cfg.Self.Party()
	if d.Remote != nil {
		to = api.Party{ID: d.To, Name: d.Remote.ToName, Node: d.Remote.Peer}
	} else if s, ok := catalog.Load(tx, d.To); ok {
		to.ID, to.Name = s.ID, s.Title
	}
	ds.cfg.Audit(tx, api.AuditEntry{Kind: api.AuditSend, Action: string(d.State), By: d.Wake.From.Party(), To: to, Ref: d.Wake.MessageID})
}
