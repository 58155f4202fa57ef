package lost

import (
	"context"
	"fmt"
	"slices"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/audit"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/weave"
)

const (
	methodReport = "lost.report"
	askHandler   = "lost.ask"

	reports = store.Key("n/lost/report/") // peer, node → heard

	// One peer may report so many nodes while it is paired, and so many of them may wait for the person.
	maxReports = 64
	maxAsking  = 8
)

// report says that a node is lost. Its answer is an api.Hearing.
type report struct {
	ID   string      `json:"id"`
	Node api.NodeRef `json:"node"`
}

// heard is a peer's latest report of one node, which is acted on once.
type heard struct {
	ID       string      `json:"id"`
	Node     api.NodeRef `json:"node"`               // under this node's name for it, if it has one
	Approval string      `json:"approval,omitempty"` // while that is open
}

// serveReport does the same whether or not this node knows the lost one, so its answer tells the peer nothing of that.
func (b *Book) serveReport(_ context.Context, caller api.Peer, r report) (api.Hearing, error) {
	name, err := naming.Clean("node name", r.Node.Name)
	if err != nil || r.ID == "" || len(r.ID) > api.MaxName || !weave.IsNodeID(r.Node.ID) || r.Node.ID == b.self.ID || r.Node.ID == caller.ID {
		return "", api.Errorf(api.Invalid, "the report of a lost node is malformed")
	}
	return store.Write(b.cfg.Store, func(tx *store.Tx) (api.Hearing, error) {
		from, paired := b.cfg.Weave.Peer(caller.ID)
		if !paired || Is(tx, from.ID) { // of two nodes that report each other, the first is believed
			return "", api.Errorf(api.Forbidden, "the nodes are not paired")
		}
		key := reports.Str(from.ID).Str(r.Node.ID)
		h, _ := store.Get[heard](tx, key)
		if h.ID != r.ID {
			if err := checkLimits(tx, from.ID, h); err != nil {
				return "", err
			}
			h.ID = r.ID
			if err := b.hear(tx, from, api.NodeRef{ID: r.Node.ID, Name: name}, &h); err != nil {
				return "", err
			}
			tx.Put(key, h)
		}
		switch {
		case Is(tx, r.Node.ID):
			return api.HearingSuspended, nil
		case h.Approval != "":
			return api.HearingAsking, nil
		}
		return api.HearingDeclined, nil
	})
}

// checkLimits refuses a new report by a peer, which would take the place of earlier, unless that is zero.
func checkLimits(tx *store.Tx, peer string, earlier heard) error {
	all := store.All[heard](tx, reports.Str(peer))
	if earlier.ID == "" && len(all) >= maxReports {
		return api.Errorf(api.Limit, "this node has reported the limit of %d lost nodes there", maxReports)
	}
	if asking := slices.DeleteFunc(all, func(h heard) bool { return h.Approval == "" }); earlier.Approval == "" && len(asking) >= maxAsking {
		return api.Errorf(api.Limit, "the limit of %d reports of lost nodes already waits for the person there", maxAsking)
	}
	return nil
}

// hear acts on a new report, and notes in h what came of it.
func (b *Book) hear(tx *store.Tx, from api.Peer, said api.NodeRef, h *heard) (err error) {
	node, relation := b.recognise(tx, said)
	switch h.Node = node; {
	case Is(tx, node.ID):
	case from.Has(api.GrantManage) || from.IntroducedBy.ID != "":
		b.cfg.Announce(tx, b.item(b.suspend(tx, node, from.Ref())))
		h.Approval = "" // suspending has cancelled any
	case h.Approval == "":
		// The capability names nobody, since it is told to this node's managers, and to theirs.
		h.Approval, err = b.cfg.Approvals.Ask(tx, approval.Record{
			Approval: api.Approval{
				Kind: api.AskLost, Requester: from.Name, Capability: "suspend a node that it reports lost",
				Detail: fmt.Sprintf("the lost node is %s (%s); %s; if you allow this, it gets no connection and nothing that it wrote "+
					"starts a turn here, until you confirm it", node.Name, node.ID, relation),
			},
			Peer: from.ID, Against: node.ID, Handler: askHandler,
		}, b.cfg.AskFor)
	}
	return err
}

// recognise returns a node under this one's own name for it, since a report could give a good node a bad name, and says how
// this one knows it.
func (b *Book) recognise(tx *store.Tx, said api.NodeRef) (_ api.NodeRef, relation string) {
	if p, paired := b.cfg.Weave.Peer(said.ID); paired {
		return p.Ref(), "it is a peer of this node"
	}
	for _, n := range b.cfg.Rooms.Nodes(tx) {
		if n.ID == said.ID {
			return n, "it is in a room with this node"
		}
	}
	return said, "this node does not know it"
}

func (b *Book) suspend(tx *store.Tx, node, by api.NodeRef) loss {
	b.cfg.Weave.Suspend(tx, node.ID)
	audit.Append(tx, api.AuditEntry{Kind: api.AuditPair, Action: "suspended", By: by.Party(), To: node.Party()})
	return b.bar(tx, node, by)
}

func (b *Book) answered(tx *store.Tx, r approval.Record) error {
	key := reports.Str(r.Peer).Str(r.Against)
	h, ok := store.Get[heard](tx, key)
	if !ok { // its peer is being unpaired, or damage took the row
		return nil
	}
	if r.State == api.ApprovalCancelled && !Is(tx, r.Against) {
		tx.Delete(key) // nobody has decided, so the peer's next call asks again
		return nil
	}
	h.Approval = ""
	tx.Put(key, h)
	if r.State == api.ApprovalAllowed {
		b.suspend(tx, h.Node, api.NodeRef{ID: r.Peer, Name: r.Requester})
	}
	return nil
}
