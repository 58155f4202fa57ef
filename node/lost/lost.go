// Package lost deals with a machine that has been lost or stolen. It cuts that node off, owes the news to the other
// peers until each has it, acts on such news from them, and lists what the lost node has left here.
//
// A thief can report a node lost as well as its owner can. So another node's word only ever suspends, the person here
// can always undo that, and a report that has been undone is not acted on again. The lost node is told nothing.
package lost

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/singleflight"

	"dshnode/bridge"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/audit"
	"dshnode/node/naming"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/room"
	"dshnode/weave"
)

const losses = store.Key("n/lost/node/") // node → loss, until it is confirmed or paired again

// loss is a node that this one takes for lost.
type loss struct {
	Node  api.NodeRef `json:"node"`
	By    api.NodeRef `json:"by"`
	Since time.Time   `json:"since"`
	// Report tells this loss of the node from any other. It is set, with Told, once this node's own person has said so.
	Report string                 `json:"report,omitempty"`
	Told   map[string]api.Hearing `json:"told,omitempty"` // by peer
}

func (l loss) save(tx *store.Tx) {
	tx.Put(losses.Str(l.Node.ID), l)
	tx.Notify(api.TopicPeer, l.Node.ID)
}

// Is reports whether a node is taken for lost.
func Is(tx *store.Tx, node string) bool { return tx.Has(losses.Str(node)) }

// Config is what a Book needs.
type Config struct {
	Store     *store.Store
	Weave     *weave.Weave
	Approvals *approval.Book
	Bridge    *bridge.Bridge
	Rooms     *room.Rooms
	AskFor    time.Duration // how long a report waits for the person
	// Announce is given the facts of an item when a peer's word alone has suspended a node.
	Announce func(*store.Tx, api.InboxItem)
	Log      zerolog.Logger
}

// Book keeps the nodes that are taken for lost.
type Book struct {
	cfg     Config
	self    api.NodeRef
	telling singleflight.Group // by report and peer
}

// New returns the node's book, which answers peers and approvals and follows pairings from then on. Run tells the peers.
func New(cfg Config) *Book {
	b := &Book{cfg: cfg, self: cfg.Weave.Self()}
	cfg.Weave.Handle(methodReport, peercall.Serve(b.serveReport))
	cfg.Approvals.Handle(askHandler, b.answered)
	cfg.Weave.OnTrust(func(tx *store.Tx, c api.TrustChange) {
		b.noteIntroduction(tx, c)
		if c.Paired || c.Confirmed {
			b.lift(tx, c.Peer.ID)
		}
	})
	cfg.Weave.OnIntroduction(b.checkIntroducible)
	cfg.Weave.OnUnpair(b.unpaired)
	return b
}

// checkIntroducible keeps a manager from pairing this node with a lost one, which would lift the bar.
func (b *Book) checkIntroducible(tx *store.Tx, node string) error {
	if l, known := store.Get[loss](tx, losses.Str(node)); known {
		return api.Errorf(api.Forbidden, "%s is taken for lost on %s, and no introduction ends that; its person can run `dshnode peer confirm %s`",
			l.Node.Name, b.self.Name, l.Node.ID)
	}
	return nil
}

// Declare is the person's word that a node is lost. It unpairs and bars that node, owes the news to every other peer, and
// waits a moment for those that can be reached. It may be repeated, to learn how that stands.
func (b *Book) Declare(ctx context.Context, ref string) (api.Loss, error) {
	node, err := store.Read(b.cfg.Store, func(tx *store.Tx) (api.NodeRef, error) { return b.find(tx, ref) })
	if err != nil {
		return api.Loss{}, err
	}
	var l loss
	if err := b.cfg.Weave.Abandon(node.ID, func(tx *store.Tx) {
		if l = b.bar(tx, node, b.self); l.Report == "" {
			l.By, l.Report, l.Told = b.self, rand.Text(), nil
			audit.Append(tx, api.AuditEntry{Kind: api.AuditPair, Action: "lost", By: b.self.Party(), To: node.Party()})
		}
		told := map[string]api.Hearing{}
		for _, p := range b.cfg.Weave.Peers() {
			if p.ID != node.ID {
				told[p.ID] = cmp.Or(l.Told[p.ID], api.HearingWaiting)
			}
		}
		l.Told = told
		l.save(tx)
	}); err != nil {
		return api.Loss{}, err
	}
	b.tellAll(ctx, l)
	return store.Read(b.cfg.Store, func(tx *store.Tx) (api.Loss, error) {
		now, ok := store.Get[loss](tx, losses.Str(node.ID))
		if !ok {
			return api.Loss{}, api.Errorf(api.Conflict, "%s has just been confirmed or paired again; if it is lost, say so again", node.Name)
		}
		return b.show(tx, now), nil
	})
}

// find looks among the peers and the lost nodes together, so that a repeat can't hit a new machine that has the old one's
// name. Failing that it looks in the rooms, since a node that is no peer can wake sessions through one. A whole id always
// does, since a peer that was only removed may have left passes and sessions.
func (b *Book) find(tx *store.Tx, ref string) (api.NodeRef, error) {
	known := b.cfg.Weave.Peers()
	for _, l := range store.All[loss](tx, losses) {
		if !slices.ContainsFunc(known, func(p api.Peer) bool { return p.ID == l.Node.ID }) {
			known = append(known, former(l.Node))
		}
	}
	const hint = "see `dshnode peer list`, or give a former peer's whole id, from `dshnode audit --kind pair --json`"
	found, err := naming.Match(known, ref, "peer", hint)
	if api.CodeOf(err) == api.NotFound {
		var others []api.Peer
		for _, n := range b.cfg.Rooms.Nodes(tx) {
			others = append(others, former(n))
		}
		found, err = naming.Match(others, ref, "peer", hint)
	}
	if id := strings.TrimSpace(ref); api.CodeOf(err) == api.NotFound && weave.IsNodeID(id) && id != b.self.ID {
		return api.NodeRef{ID: id, Name: id}, nil
	}
	return found.Ref(), err
}

// former shows a node that is not a peer in the shape of one.
func former(n api.NodeRef) api.Peer {
	return api.Peer{ID: n.ID, Name: n.Name, State: api.Offline, Grants: []api.Grant{}, Granted: []api.Grant{}}
}

// bar keeps what a node wrote from starting turns, and returns its loss, which may be an earlier one.
func (b *Book) bar(tx *store.Tx, node, by api.NodeRef) loss {
	l, known := store.Get[loss](tx, losses.Str(node.ID))
	if known {
		return l
	}
	l = loss{Node: node, By: by, Since: time.Now().UTC()}
	l.save(tx)
	b.cfg.Bridge.Bar(tx, node.ID)
	b.cfg.Rooms.CutOff(tx, node.ID)
	for _, r := range b.cfg.Approvals.Open(tx) {
		if r.Handler == askHandler && r.Against == node.ID {
			b.cfg.Approvals.Cancel(tx, r.ID)
		}
	}
	return l
}

// Confirm lets a peer connect again, after a restore or a report. Of a lost node that is no peer, it only lifts the bar.
func (b *Book) Confirm(ref string) (api.Peer, error) {
	p, noPeer := b.cfg.Weave.Confirm(ref)
	if api.CodeOf(noPeer) != api.NotFound {
		return p, noPeer
	}
	return store.Write(b.cfg.Store, func(tx *store.Tx) (api.Peer, error) {
		var all []api.Peer
		for _, l := range store.All[loss](tx, losses) {
			all = append(all, former(l.Node))
		}
		p, err := naming.Match(all, ref, "peer", "")
		if api.CodeOf(err) == api.NotFound {
			return p, noPeer
		} else if err != nil {
			return p, err
		}
		b.lift(tx, p.ID)
		audit.Append(tx, api.AuditEntry{Kind: api.AuditPair, Action: "confirmed", By: b.self.Party(), To: p.Ref().Party()})
		return p, nil
	})
}

func (b *Book) lift(tx *store.Tx, node string) {
	if Is(tx, node) {
		tx.Delete(losses.Str(node))
		b.cfg.Rooms.RevokePassesOf(tx, node)
		tx.Notify(api.TopicPeer, node)
	}
	b.cfg.Bridge.Lift(tx, node)
}

// unpaired forgets what a former peer was told, and what it has reported. The bars that it caused stay.
func (b *Book) unpaired(tx *store.Tx, peer api.Peer, _ api.NodeRef) error {
	for _, l := range store.All[loss](tx, losses) {
		if _, told := l.Told[peer.ID]; told {
			delete(l.Told, peer.ID)
			l.save(tx)
		}
	}
	tx.DeleteAll(reports.Str(peer.ID)) // maxReports fit one transaction
	tx.Delete(introductions.Str(peer.ID))
	return nil
}
