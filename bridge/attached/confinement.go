package attached

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/bridge/trust"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
)

const (
	sources = store.Key("b/source/") // session → the sources of its mail since its user typed

	unconfineHandler = "bridge.unconfine"

	// attentionSpan is how long a message is taken to occupy a session whose program doesn't say.
	attentionSpan = 10 * time.Minute
	// maxSources bounds the sources of each kind, trusted or not, that are kept for a session.
	maxSources = 16
)

// source is an origin of mail that an attached session was handed.
type source struct {
	Origin trust.Origin `json:"origin"`
	At     time.Time    `json:"at"`
}

// sourcesOf returns a session's sources, newest first.
func sourcesOf(tx *store.Tx, id string) []source {
	all, _ := store.Get[[]source](tx, sources.Str(id))
	return all
}

// noteSource adds to a session's sources. Unlike a turn, later mail displaces none: the program may
// be working on all of it at once.
func (as *Sessions) noteSource(tx *store.Tx, d *inbox.Delivery) {
	kept, count := []source{{as.cfg.Trust.OriginOf(tx, d.Wake, d.TakenAt()), time.Now()}}, map[bool]int{}
	newest := kept[0].Origin
	if newest.Untrusted {
		as.WithdrawUnconfining(tx, d.To) // whoever has read it did not know of this mail
	}
	for _, s := range sourcesOf(tx, d.To) {
		s.Origin.Untrusted = as.cfg.Trust.Untrusted(tx, s.Origin)
		if o := s.Origin; o.Same(newest) {
			kept[0].Origin.Untrusted, kept[0].Origin.Threads = newest.Untrusted || o.Untrusted, newest.Threads.And(o.Threads)
		} else if count[o.Untrusted]++; count[o.Untrusted] < maxSources {
			kept = append(kept, s)
		}
	}
	tx.Put(sources.Str(d.To), kept)
}

// forgetTrusted drops the old sources that have never confined a session whose user's typing we
// don't see. Otherwise a room that is shared or deleted weeks later would confine it.
func (as *Sessions) forgetTrusted(tx *store.Tx, id string) {
	all := sourcesOf(tx, id)
	if statusOf(tx, id).ReportsTyping || catalog.ActivityOf(tx, id).Running != 0 {
		return
	}
	kept := slices.DeleteFunc(all, func(s source) bool { return time.Since(s.At) >= attentionSpan && !as.cfg.Trust.Untrusted(tx, s.Origin) })
	if len(kept) < len(all) {
		tx.Put(sources.Str(id), kept)
	}
}

// Confiners returns the untrusted origins of the mail that a session has had since its person last took it back.
func (as *Sessions) Confiners(tx *store.Tx, id string) (untrusted []trust.Origin) {
	for _, s := range sourcesOf(tx, id) {
		if as.cfg.Trust.Untrusted(tx, s.Origin) {
			untrusted = append(untrusted, s.Origin)
		}
	}
	return untrusted
}

// Typed records that an attached session's user has typed a prompt. What the session does next is
// for its user.
func (as *Sessions) Typed(ref string) error {
	return as.cfg.Store.Update(func(tx *store.Tx) error {
		s, err := find(tx, ref)
		if err == nil {
			as.unconfine(tx, s.ID)
		}
		return err
	})
}

// AskToUnconfine asks the person to end a confinement that has got in a session's way, and returns the
// approval's id. It is empty for a session that needs none: one whose next turn, or whose user's
// next prompt, ends its confinement.
func (as *Sessions) AskToUnconfine(session string) (string, error) {
	return store.Write(as.cfg.Store, func(tx *store.Tx) (string, error) {
		s, _ := catalog.Load(tx, session)
		st, confiners := statusOf(tx, session), as.Confiners(tx, session)
		switch {
		case !s.Attached() || st.ReportsTyping || len(confiners) == 0:
			return "", nil
		case st.Unconfining != "":
			return st.Unconfining, nil
		}
		var senders []string
		for _, o := range confiners {
			senders = append(senders, as.cfg.Inboxes.Label(o.From))
		}
		id, err := as.cfg.Approvals.Ask(tx, approval.Record{Handler: unconfineHandler, Approval: api.Approval{
			Kind: api.AskConfinement, Requester: s.Title, Session: s.ID, Capability: "end its confinement",
			Detail: fmt.Sprintf("The session is confined since it was handed mail from a shared room or a peer without the grant wake, "+
				"last from %s. Allowing this ends the confinement: it can then read all its rooms and post anywhere. "+
				"Allow it only when it has finished with that mail, and is working for you.", strings.Join(senders, "; ")),
		}}, as.cfg.ApprovalTTL)
		changeStatus(tx, s.ID, func(st *status) { st.Unconfining = id })
		return id, err
	})
}

func (as *Sessions) unconfiningDecided(tx *store.Tx, r approval.Record) error {
	changeStatus(tx, r.Session, func(st *status) { st.Unconfining = "" })
	if r.State == api.ApprovalAllowed {
		as.unconfine(tx, r.Session)
	}
	return nil
}

// WithdrawUnconfining cancels the approval that AskToUnconfine opened for a session, if it is still open.
func (as *Sessions) WithdrawUnconfining(tx *store.Tx, id string) {
	if open := statusOf(tx, id).Unconfining; open != "" {
		as.cfg.Approvals.Cancel(tx, open)
	}
}

// unconfine gives an attached session back to its user: it is not confined, and answers no message.
func (as *Sessions) unconfine(tx *store.Tx, id string) {
	if tx.Has(sources.Str(id)) {
		tx.Delete(sources.Str(id))
		changeHandover(tx, id, func(h *handover) { h.Over = true })
		as.WithdrawUnconfining(tx, id)
	}
}
