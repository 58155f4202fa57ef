// Package audit is the node-wide log of pairings, grants, direct sends, approvals and remote management. No
// entry has a message's text, and none is ever deleted.
package audit

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
)

const (
	// Rows is the log's table.
	Rows    = store.Key("n/audit/")    // seq → api.AuditEntry
	headKey = store.Key("n/audithead") // → the last seq

	// A page ends at this many entries, or once it has looked at this many.
	pageEntries = 200
	pageScan    = 10_000
)

// Append adds an entry. Any part of the node calls it in the transaction that does
// the thing, so the log has exactly what was done.
func Append(tx *store.Tx, e api.AuditEntry) {
	head, _ := store.Get[uint64](tx, headKey)
	e.Seq, e.At = head+1, time.Now().UTC()
	tx.Put(Rows.Num(e.Seq), e)
	tx.Put(headKey, e.Seq)
}

// Observer records what other parts tell it, in their transactions.
type Observer struct {
	Self    api.NodeRef
	Peer    func(id string) (api.Peer, bool)
	Session func(tx *store.Tx, id string) (api.Session, bool)
}

// Trust records a pairing, and the grants that came or went. What an introduction did is its manager's doing.
func (o Observer) Trust(tx *store.Tx, c api.TrustChange) {
	record := func(kind api.AuditKind, action string, grants []api.Grant) {
		Append(tx, api.AuditEntry{
			Kind: kind, Action: action, By: cmp.Or(c.Introducer, o.Self).Party(), To: c.Peer.Party(), Detail: strings.Trim(fmt.Sprint(grants), "[]"),
		})
	}
	switch {
	case c.Paired && c.Introducer.ID != "":
		record(api.AuditPair, api.ActionIntroduced, nil)
	case c.Paired:
		record(api.AuditPair, "paired", nil)
	}
	if c.Confirmed {
		record(api.AuditPair, "confirmed", nil)
	}
	if len(c.Given) > 0 {
		record(api.AuditGrant, "allowed", c.Given)
	}
	if len(c.Taken) > 0 {
		record(api.AuditGrant, "denied", c.Taken)
	}
}

// Unpairing records the end of a pairing.
func Unpairing(tx *store.Tx, peer api.Peer, by api.NodeRef) {
	Append(tx, api.AuditEntry{Kind: api.AuditPair, Action: "unpaired", By: by.Party(), To: peer.Ref().Party()})
}

// Approval records that one has opened or ended. It leaves out the detail, which may quote a message or a command.
func (o Observer) Approval(tx *store.Tx, a approval.Record) {
	e := api.AuditEntry{Kind: api.AuditApproval, Action: string(a.State), To: a.Node.Party(), Ref: a.ID, Detail: a.Capability}
	if s, ok := o.Session(tx, a.Session); ok {
		e.To = api.Party{ID: s.ID, Name: s.Title, Node: a.Node}
	}
	if a.State != api.ApprovalOpen {
		e.By = cmp.Or(api.NodeRef{ID: a.Decider, Name: a.DecidedBy}, a.Node).Party()
	} else if peer, ok := o.Peer(a.Peer); ok {
		e.By = api.Party{Name: a.Requester, Node: peer.Ref()}
	} else {
		e.By = api.Party{Name: a.Requester, Node: a.Node}
	}
	Append(tx, e)
}

// Read returns a page of the entries that a query selects.
func Read(s *store.Store, q api.AuditQuery) (api.AuditPage, error) {
	return store.Read(s, func(tx *store.Tx) (api.AuditPage, error) {
		page := api.AuditPage{Entries: []api.AuditEntry{}, Cursor: q.After}
		if page.Head, _ = store.Get[uint64](tx, headKey); q.After >= page.Head {
			return page, nil
		}
		for _, e := range store.Scan[api.AuditEntry](tx, store.Range{Prefix: Rows, From: store.Key("").Num(q.After + 1)}) {
			if page.More = len(page.Entries) == pageEntries || page.Cursor-q.After == pageScan; page.More {
				break
			}
			if page.Cursor = e.Seq; q.Matches(e) {
				page.Entries = append(page.Entries, e)
			}
		}
		return page, nil
	})
}

// Repair keeps the next entry from replacing one that a damaged store still has.
func Repair(tx *store.Tx) {
	head, _ := store.Get[uint64](tx, headKey)
	tx.Put(headKey, max(head, store.LastNum(tx, Rows)))
}
