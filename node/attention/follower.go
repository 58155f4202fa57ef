package attention

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/node/work"
)

// lastPause is the longest wait before a peer whose call has failed is asked again.
const lastPause = time.Minute

// A peer can cause this many notifications at once, and then one at each interval. The rest are only listed.
const (
	announceBurst = 50
	announceEvery = 2 * time.Second
)

// follower keeps the copy of one managed peer's inbox, and has the peer clear what was dealt with here.
type follower struct {
	in       *Inbox
	peerID   string
	announce *rate.Limiter
}

func (in *Inbox) newFollower(peerID string) follower {
	return follower{in, peerID, rate.NewLimiter(rate.Every(announceEvery), announceBurst)}
}

func (f follower) peer() api.Peer {
	peer, _ := f.in.cfg.Peers.Peer(f.peerID)
	return peer
}

func (f follower) run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { f.keepClearing(ctx) })
	w := f.in.cfg.Store.Watch(api.Change{Topic: api.TopicPeer, ID: f.peerID})
	defer w.Close()
	for pause := time.Second; ctx.Err() == nil; {
		w.Take()
		if f.peer().State != api.Online {
			f.overhear(ctx)
			pause = time.Second
			continue
		}
		err := f.mirror(ctx)
		f.in.cfg.Log.Debug().Err(err).Str("peer", f.peerID).Msg("stopped following a peer's inbox")
		select {
		case <-ctx.Done():
		case <-time.After(pause):
			pause = min(2*pause, lastPause)
		case <-w.C:
			pause = time.Second
		}
	}
}

// mirror keeps one call parked at the peer, until it fails.
func (f follower) mirror(ctx context.Context) error {
	for since := uint64(0); ctx.Err() == nil; work.Sleep(ctx, rest) {
		var sent api.Inbox
		if err := f.in.cfg.Peers.Call(ctx, f.peerID, MethodWatch, Watch{Since: since}, &sent); err != nil {
			return err
		}
		if len(sent.Items) > maxShared {
			return peercall.Malformed(f.peer())
		}
		f.keep(vet(f.peer(), sent), f.peerID)
		since = sent.Cursor
	}
	return ctx.Err()
}

// overhear adds to the copy the mentions that the peer is missing in this node's own rooms, until it is online.
func (f follower) overhear(ctx context.Context) {
	w := f.in.cfg.Store.Watch(api.Change{Topic: api.TopicRoom}, api.Change{Topic: api.TopicPeer, ID: f.peerID})
	defer w.Close()
	for searched := map[string]uint64{}; ctx.Err() == nil; work.Sleep(ctx, rest) {
		w.Take()
		peer := f.peer()
		if peer.State == api.Online {
			return
		}
		if peer.Absence() != "" && peer.LastSeen != nil {
			missed, _ := store.Read(f.in.cfg.Store, func(tx *store.Tx) ([]api.InboxItem, error) { // a list reports a damaged store
				return f.in.cfg.Rooms.MentionsOf(tx, peer.ID, *peer.LastSeen, searched), nil
			})
			if list := f.in.copies.of(peer.ID); len(missed) > 0 {
				list.Items = slices.Concat(list.Items, missed)
				f.keep(vet(peer, list), "a room")
			}
		}
		if w.Wait(ctx) != nil {
			return
		}
	}
}

// keep replaces the copy, and announces what is new in it. The source is where that was heard.
func (f follower) keep(list api.Inbox, source string) {
	known := map[string]Occurrence{}
	for _, it := range f.in.copies.replace(f.peerID, list) {
		known[it.ID] = occurrenceOf(it)
	}
	f.in.cfg.Store.Notify(api.TopicInbox, "")
	fresh := slices.DeleteFunc(slices.Clone(list.Items), func(it api.InboxItem) bool { return known[it.ID].is(it) || !announceable(it) })
	if len(fresh) == 0 {
		return
	}
	s, _ := f.in.survey() // a list reports a damaged store
	for _, it := range fresh {
		waits := slices.ContainsFunc(s.twins[matterOf(it)], func(twin api.InboxItem) bool { return twin.Node.ID == f.peerID })
		byDesk := it.Kind == api.InboxApproval && f.peer().Gave(api.GrantApprove)
		if waits && !byDesk && f.announce.Allow() {
			f.in.tell(it, source)
		}
	}
}

// announceable leaves out what this node doesn't announce of its own either.
func announceable(it api.InboxItem) bool {
	return !it.ByHand && it.Kind != api.InboxDeed && (it.Kind != api.InboxMention || it.RoomID != "")
}

// keepClearing looks for what is owed at once after a dismissal, but only now and then for a busy room.
func (f follower) keepClearing(ctx context.Context) {
	urgent := f.in.cfg.Store.Watch(api.Change{Topic: api.TopicInbox}, api.Change{Topic: api.TopicPeer, ID: f.peerID})
	defer urgent.Close()
	rooms := f.in.cfg.Store.Watch(api.Change{Topic: api.TopicRoom})
	defer rooms.Close()
	for ; ctx.Err() == nil; work.Sleep(ctx, rest) {
		urgent.Take()
		rooms.Take()
		var again <-chan time.Time
		if f.peer().State == api.Online {
			if err := f.in.clearOn(ctx, f.peerID); err != nil {
				f.in.cfg.Log.Debug().Err(err).Str("peer", f.peerID).Msg("could not clear items of a peer's inbox")
				again = time.After(askEvery)
			}
		}
		select {
		case <-ctx.Done():
		case <-again:
		case <-urgent.C:
		case <-rooms.C:
			select {
			case <-ctx.Done():
			case <-urgent.C:
			case <-time.After(sweepEvery):
			}
		}
	}
}
