package weave

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"dshnode/node/api"
	"dshnode/node/store"
)

const (
	// ticketMemory is how long a ticket's record is kept past its expiry, to say what became of it.
	ticketMemory = 24 * time.Hour

	wrongTicketsPerSecond, wrongTicketBurst = 1, 16
)

// issued is the issuer's record of a ticket.
type issued struct {
	ID        string
	Digest    []byte // of the secret, which is not kept
	Grants    []api.Grant
	ExpiresAt time.Time
	UsedBy    string
	Cancelled bool

	// An introduction's ticket is good only for the node For, and only while the manager By could make it again.
	For string
	By  api.NodeRef

	Room        string // the id of the room that its redeemer joins
	RoomRefusal string // why that could not be, when the ticket was used
}

// opening is what the gate needs to know of an unused ticket.
type opening struct {
	expires time.Time
	only    string // the id of the one node that it is for, or empty
}

// unspent reports whether nothing but time can have ended the ticket.
func (t issued) unspent() bool { return t.UsedBy == "" && !t.Cancelled }

func (t issued) view() api.OpenTicket {
	var holder record
	holder.setGrants(t.Grants, true)
	return api.OpenTicket{
		ID: t.ID, Grants: holder.Grants, ExpiresAt: t.ExpiresAt,
		Room: api.RoomRef{ID: t.Room}, Shares: t.Room != "" && !slices.Contains(t.Grants, api.GrantWake),
	}
}

// findTicket doesn't repeat a wrong id, which may be the ticket itself.
func findTicket(tx *store.Tx, id string) (t issued, err error) {
	if !ticketKind.Valid(id) || !tx.Get(ticketRows.Str(id), &t) {
		err = api.Errorf(api.NotFound, "this node has no ticket with that id; see `dshnode pair --list`")
	}
	return t, err
}

// ticketBook knows which of this node's tickets are unused, so that the gate needn't read the store.
type ticketBook struct {
	wrong *rate.Limiter // answers to tickets that aren't open

	mu   sync.RWMutex
	open map[string]opening // by the id of each unused ticket
}

func newTicketBook() *ticketBook {
	return &ticketBook{wrong: rate.NewLimiter(wrongTicketsPerSecond, wrongTicketBurst), open: map[string]opening{}}
}

func (b *ticketBook) load(tx *store.Tx) {
	for _, t := range store.All[issued](tx, ticketRows) {
		if t.unspent() {
			b.open[t.ID] = opening{t.ExpiresAt, t.For}
		}
	}
}

// add stores a new ticket.
func (b *ticketBook) add(tx *store.Tx, t issued) error {
	if b.sweep(tx) >= maxOpenTickets {
		return api.Errorf(api.Limit, "the limit of %d open tickets is reached; see `dshnode pair --list`, and cancel one", maxOpenTickets)
	}
	tx.Put(ticketRows.Str(t.ID), t)
	tx.OnCommit(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.open[t.ID] = opening{t.ExpiresAt, t.For}
	})
	tx.Notify(api.TopicPeer, "")
	return nil
}

// sweep deletes the tickets that are long over, and counts those that are open.
func (b *ticketBook) sweep(tx *store.Tx) (open int) {
	for _, t := range store.All[issued](tx, ticketRows) {
		switch over := time.Since(t.ExpiresAt); {
		case over > ticketMemory && !tx.Full():
			tx.Delete(ticketRows.Str(t.ID))
			b.close(tx, t.ID)
		case over < 0 && t.unspent():
			open++
		}
	}
	return open
}

func (b *ticketBook) close(tx *store.Tx, id string) {
	tx.OnCommit(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.open, id)
	})
	tx.Notify(api.TopicPeer, "")
}

// cancelFor ends the introductions to a node, so that none brings it back once it has been removed.
func (b *ticketBook) cancelFor(tx *store.Tx, node string) {
	for _, t := range store.All[issued](tx, ticketRows) {
		if t.For == node && t.unspent() && time.Now().Before(t.ExpiresAt) {
			b.cancel(tx, t)
		}
	}
}

func (b *ticketBook) cancel(tx *store.Tx, t issued) {
	t.Cancelled = true
	tx.Put(ticketRows.Str(t.ID), t)
	b.close(tx, t.ID)
}

// openTo reports whether the node with this id could redeem any ticket now.
func (b *ticketBook) openTo(node string) bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, t := range b.open {
		if time.Now().Before(t.expires) && (t.only == "" || t.only == node) {
			return true
		}
	}
	return false
}

func (b *ticketBook) unused(ticketID string) bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	_, ok := b.open[ticketID]
	return ok
}
