// Package approval keeps the questions that only a person may answer, and the wake budgets that
// raise some of them.
//
// An approval ends exactly once, in the same transaction as its consequences. No answer in time
// means no. The node's person may decide, and so may the person of a peer with the grant approve.
// Keeping agents out is the node's rule, not this package's.
package approval

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const (
	records = store.Key("a/all/")  // id → Record, kept after it ends so that a late answer is told
	open    = store.Key("a/open/") // id → the peer that asked, or ""
	counts  = store.Key("a/peer/") // peer → how many of its questions are open
	ended   = store.Key("a/end/")  // when it ended, id → the id

	// MaxPerPeer bounds the open approvals that one peer can cause.
	MaxPerPeer = 100
	// maxSleep bounds the wait for the next expiry: timers stand still while a laptop sleeps.
	maxSleep = time.Minute
)

// Record is an approval with what its asker needs in order to act on the answer.
type Record struct {
	api.Approval
	Seed    string `json:"seed"`              // from which its id is derived
	Decider string `json:"decider,omitempty"` // the id of the node that DecidedBy names
	Peer    string `json:"peer,omitempty"`    // the peer that caused it, if one did
	Against string `json:"against,omitempty"` // a node that it is about, which neither sees nor decides it, whatever its grants
	Handler string `json:"handler,omitempty"` // the name under which its Handler is registered
	Subject string `json:"subject,omitempty"` // for the handler: what it is about
	Reason  string `json:"reason,omitempty"`  // with which it was denied
}

// Handler acts on an approval that has ended, in the transaction that ends it. An error leaves the
// approval open.
type Handler func(*store.Tx, Record) error

// Book is a node's approvals. Register handlers and observers before it is used.
type Book struct {
	store     *store.Store
	self      api.NodeRef
	log       zerolog.Logger
	handlers  map[string]Handler
	observers []func(*store.Tx, Record)
}

// New returns the book of the node self.
func New(s *store.Store, self api.NodeRef, log zerolog.Logger) *Book {
	return &Book{store: s, self: self, log: log, handlers: map[string]Handler{}}
}

// Handle registers what happens when an approval with this Record.Handler ends, however it ends.
func (b *Book) Handle(name string, h Handler) { b.handlers[name] = h }

// Observe has fn called whenever any approval opens or ends, in that transaction.
func (b *Book) Observe(fn func(*store.Tx, Record)) { b.observers = append(b.observers, fn) }

// Ask opens the approval r for ttl, and returns its id.
func (b *Book) Ask(tx *store.Tx, r Record, ttl time.Duration) (string, error) {
	if r.Peer != "" {
		n, _ := store.Get[int](tx, counts.Str(r.Peer))
		if n >= MaxPerPeer {
			return "", api.Errorf(api.Limit,
				"%s already has the limit of %d open approvals from this node; its person must answer some first",
				b.self.Name, MaxPerPeer)
		}
		tx.Put(counts.Str(r.Peer), n+1)
	}
	r.Seed = rand.Text()
	r.ID, r.Node, r.State = idOf(b.self.ID, r.Seed), b.self, api.ApprovalOpen
	r.Asked = time.Now().UTC()
	r.ExpiresAt = r.Asked.Add(ttl)
	tx.Put(open.Str(r.ID), r.Peer)
	b.save(tx, r)
	return r.ID, nil
}

// List returns the approvals that can still be answered, oldest first.
func (b *Book) List() ([]api.Approval, error) {
	return store.Read(b.store, func(tx *store.Tx) ([]api.Approval, error) {
		list := []api.Approval{}
		for _, r := range b.Open(tx) {
			if time.Now().Before(r.ExpiresAt) {
				list = append(list, r.Approval)
			}
		}
		return list, nil
	})
}

func (b *Book) find(id string) (Record, error) {
	return store.Read(b.store, func(tx *store.Tx) (r Record, err error) {
		if !api.ApprovalID.Valid(id) || !tx.Get(records.Str(id), &r) {
			err = errUnknown(id)
		}
		return r, err
	})
}

// Open returns the records of the open approvals, oldest first.
func (b *Book) Open(tx *store.Tx) []Record {
	var list []Record
	for id := range store.Keys(tx, store.Range{Prefix: open}) {
		r, _ := store.Get[Record](tx, records+id)
		list = append(list, r)
	}
	slices.SortFunc(list, func(x, y Record) int { return x.Asked.Compare(y.Asked) })
	return list
}

// Load returns an approval's record, or the zero one.
func Load(tx *store.Tx, id string) Record {
	r, _ := store.Get[Record](tx, records.Str(id))
	return r
}

// Against returns the id of the node from which an approval is hidden, if there is one.
func Against(tx *store.Tx, id string) string { return Load(tx, id).Against }

// Decide answers an approval. The first answer wins.
func (b *Book) Decide(id string, d Decision) (api.Approval, error) {
	id = usertext.Fold(id)
	return store.Write(b.store, func(tx *store.Tx) (api.Approval, error) {
		var r Record
		if !api.ApprovalID.Valid(id) || !tx.Get(records.Str(id), &r) {
			return r.Approval, errUnknown(id)
		}
		if r.State == api.ApprovalOpen && !time.Now().Before(r.ExpiresAt) {
			r.State = api.ApprovalExpired
		}
		switch {
		case r.DecidedBy != "":
			return r.Approval, api.Errorf(api.Conflict, "approval %s was already %s by %s", id, r.State, r.DecidedBy)
		case r.State != api.ApprovalOpen:
			return r.Approval, api.Errorf(api.Conflict, "approval %s is %s, and can no longer be answered", id, r.State)
		}
		if err := d.check(r); err != nil {
			return r.Approval, err
		}
		if !d.Always || d.Rule != "" {
			r.Rule = strings.TrimSpace(d.Rule)
		}
		if r.Rule == "" {
			r.RuleFor = ""
		}
		r.State, r.DecidedBy, r.Decider, r.Reason = verdict(d.Allow), d.By, d.ByID, strings.TrimSpace(d.Reason)
		return r.Approval, b.end(tx, r)
	})
}

func verdict(allow bool) api.ApprovalState {
	if allow {
		return api.ApprovalAllowed
	}
	return api.ApprovalDenied
}

// Cancel ends an approval whose subject has gone. It does nothing if the approval is not open.
func (b *Book) Cancel(tx *store.Tx, id string) {
	if r, _ := store.Get[Record](tx, records.Str(id)); r.State == api.ApprovalOpen {
		r.State = api.ApprovalCancelled
		tx.Fail(b.end(tx, r))
	}
}

// CancelPeer cancels every open approval that a peer caused.
func (b *Book) CancelPeer(tx *store.Tx, peer string) {
	for key, asker := range store.Scan[string](tx, store.Range{Prefix: open}) {
		if id, _ := key.CutStr(); asker == peer {
			b.Cancel(tx, id)
		}
	}
}

// Wait blocks until the approval has ended, and returns it.
func (b *Book) Wait(ctx context.Context, id string) (Record, error) {
	w := b.store.Watch(api.Change{Topic: api.TopicApproval, ID: id})
	defer w.Close()
	for {
		r, err := b.find(id)
		if err != nil || r.State != api.ApprovalOpen {
			return r, err
		}
		if err := w.Wait(ctx); err != nil {
			return r, err
		}
	}
}

// Run expires approvals until ctx ends.
func (b *Book) Run(ctx context.Context) {
	w := b.store.Watch(api.Change{Topic: api.TopicApproval})
	defer w.Close()
	for {
		w.Take()
		select {
		case <-ctx.Done():
			return
		case <-w.C:
		case <-time.After(b.expire()):
		}
	}
}

// expire ends the approvals that are due, and returns how long to wait for the next.
func (b *Book) expire() time.Duration {
	sleep := maxSleep
	list, err := store.Read(b.store, func(tx *store.Tx) ([]Record, error) { return b.Open(tx), nil })
	for _, a := range list {
		if left := time.Until(a.ExpiresAt); left > 0 {
			sleep = min(sleep, left)
			continue
		}
		if failed := b.store.Update(func(tx *store.Tx) error {
			r, _ := store.Get[Record](tx, records.Str(a.ID))
			if r.State != api.ApprovalOpen {
				return nil
			}
			r.State = api.ApprovalExpired
			return b.end(tx, r)
		}); failed != nil {
			err = failed
		}
	}
	if err != nil {
		b.log.Error().Err(err).Msg("could not expire approvals")
	}
	return sleep
}

func (b *Book) end(tx *store.Tx, r Record) error {
	tx.Delete(open.Str(r.ID))
	listAsEnded(tx, r.ID)
	if r.Peer != "" {
		n, _ := store.Get[int](tx, counts.Str(r.Peer))
		tx.Put(counts.Str(r.Peer), n-1)
	}
	b.save(tx, r)
	if h := b.handlers[r.Handler]; h != nil {
		return h(tx, r)
	}
	return nil
}

func (b *Book) save(tx *store.Tx, r Record) {
	stored := r
	if r.State != api.ApprovalOpen {
		stored = r.remains()
	}
	tx.Put(records.Str(r.ID), stored)
	tx.Notify(api.TopicApproval, r.ID)
	for _, observe := range b.observers {
		observe(tx, r)
	}
}

func errUnknown(id string) error {
	return api.Errorf(api.NotFound, "there is no approval %q; see `dshnode approval list`", usertext.Excerpt(id, api.MaxName))
}
