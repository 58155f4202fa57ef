package lobby

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"dshnode/node/api"
)

const (
	maxListings = api.MaxPasses + maxEnded
	maxGuestID  = 64 // bytes
)

// Listing is an owner's word to its relay about one pass.
type Listing struct {
	Guest string        `json:"guest"`
	Left  time.Duration `json:"left"` // and not a time, since the two clocks may differ
	Ended ending        `json:"ended,omitempty"`
}

// Listings returns what this node's relay should be told.
func (l *Lobby) Listings() (listings []Listing) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.passes[l.cfg.Self] {
		v := Listing{Guest: r.ID, Ended: r.Ended}
		if r.open() {
			v.Left = time.Until(r.ExpiresAt)
		}
		listings = append(listings, v)
	}
	slices.SortFunc(listings, func(a, b Listing) int { return cmp.Compare(b.Left, a.Left) }) // so that the cap spares the open ones
	return listings[:min(len(listings), maxListings)]
}

// TakeListings replaces all that a peer has listed, and ends the connections of the guests that it has left out.
func (l *Lobby) TakeListings(owner peer.ID, listings []Listing) error {
	if len(listings) > maxListings {
		return api.Errorf(api.Limit, "a relay takes up to %d passes of one owner", maxListings)
	}
	guests := map[peer.ID]record{}
	for _, v := range listings {
		id, err := peer.Decode(v.Guest[:min(len(v.Guest), maxGuestID)])
		if err != nil || len(v.Guest) > maxGuestID || !slices.Contains([]ending{"", dismissed, moved, restored}, v.Ended) {
			return api.Errorf(api.Invalid, "a pass in the list is malformed")
		}
		guests[id] = record{ID: v.Guest, ExpiresAt: time.Now().Add(v.Left), Ended: v.Ended}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.passes[owner] = guests
	l.recheck.Raise()
	return nil
}

// DropListings forgets those of the chosen peers, and ends their guests' connections. chosen must take no lock.
func (l *Lobby) DropListings(chosen func(owner peer.ID) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.passes, func(owner peer.ID, _ map[peer.ID]record) bool { return owner != l.cfg.Self && chosen(owner) })
	l.recheck.Raise()
}

// Carries reports whether owner has listed a guest whose pass is open.
func (l *Lobby) Carries(id, owner peer.ID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.passes[owner][id].open()
}
