package lobby

import (
	"net/netip"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"dshnode/node/api"
	"dshnode/weave/address"
)

// Each limit on connections leaves peers a part of one that they share with guests.
const (
	maxSeats        = 512 // of 2,048 inbound connections
	maxSeatsPerPass = 128
	maxSeatsPerIP   = 96 // of 128
	maxSeatsToOwner = 64 // of the 96 circuits that a relay has for one peer
	// unusedStay is how long a connection may keep a seat without opening a stream.
	unusedStay = 15 * time.Second
)

// seat is the place of one job's connection. A guest's connection without one counts as a stranger's, and is only told why.
type seat struct {
	guest peer.ID
	from  netip.Prefix
	since time.Time
	to    peer.ID // the owner that its first stream named
}

// Seat gives a new connection a seat, if it is of an open pass and one is free. Leave frees it.
func (l *Lobby) Seat(conn network.Conn) bool {
	s := &seat{guest: conn.RemotePeer(), from: neighbourhood(address.IP(conn.RemoteMultiaddr())), since: time.Now()}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.until(s).IsZero() || len(l.seats) >= maxSeats ||
		l.count(func(other *seat) bool { return other.guest == s.guest }) >= maxSeatsPerPass ||
		s.from.IsValid() && l.count(func(other *seat) bool { return other.from == s.from }) >= maxSeatsPerIP {
		return false
	}
	l.seats[conn] = s
	l.recheck.Raise()
	return true
}

// Seated reports whether a connection has a seat.
func (l *Lobby) Seated(conn network.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.seats[conn] != nil
}

// Leave frees the seat of a connection that has closed, if it had one.
func (l *Lobby) Leave(conn network.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.seats, conn)
}

// neighbourhood returns the addresses that the host's limits count together with ip. Loopback has no such limit.
func neighbourhood(ip netip.Addr) netip.Prefix {
	const v6Prefix = 56
	if ip.IsLoopback() {
		return netip.Prefix{}
	}
	prefix, _ := ip.Prefix(min(ip.BitLen(), v6Prefix)) // in range for every address
	return prefix
}

// count needs Lobby.mu.
func (l *Lobby) count(chosen func(*seat) bool) (n int) {
	for _, s := range l.seats {
		if chosen(s) {
			n++
		}
	}
	return n
}

// until returns when a seat must be given up, or zero if that is now. It needs Lobby.mu.
func (l *Lobby) until(s *seat) time.Time {
	if s.to != "" {
		if r := l.passes[s.to][s.guest]; r.open() {
			return r.ExpiresAt
		}
	} else if end := s.since.Add(unusedStay); time.Now().Before(end) {
		for _, guests := range l.passes {
			if guests[s.guest].open() {
				return end
			}
		}
	}
	return time.Time{}
}

// unseatEnded returns the connections to close, and how soon there may be more.
func (l *Lobby) unseatEnded() (ended []network.Conn, pause time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	pause = recheckEvery
	for conn, s := range l.seats {
		if until := l.until(s); until.IsZero() {
			delete(l.seats, conn)
			ended = append(ended, conn)
		} else {
			pause = min(pause, time.Until(until))
		}
	}
	return ended, pause
}

// allow says whether a connection may have a stream to an owner. Through this node as a relay it gets only one, so that
// counting seats counts circuits.
func (l *Lobby) allow(conn network.Conn, to peer.ID) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	r, known := l.passes[to][conn.RemotePeer()]
	s, relayed := l.seats[conn], to != l.cfg.Self
	switch refusal := r.refusal(); {
	case !known:
		return api.Errorf(api.Forbidden, "this pass doesn't lead to that node")
	case refusal != nil:
		return refusal
	case s != nil && s.to != "" && (relayed || s.to != to):
		return api.Errorf(api.Forbidden, "this connection is already in use; make another")
	case s == nil, relayed && l.count(func(other *seat) bool { return other.to == to }) >= maxSeatsToOwner:
		return api.Errorf(api.Busy, "every place for a guest is taken; try again")
	}
	if s.to == "" {
		s.to = to
		l.recheck.Raise()
	}
	return nil
}
