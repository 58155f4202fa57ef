package attention

import (
	"context"
	"slices"
	"sync"
	"time"

	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/node/usertext"
	"dshnode/node/work"
)

// lastPause is the longest wait before a peer whose call has failed is asked again.
const lastPause = time.Minute

// copies holds what each managed peer last shared, so that a list asks nobody.
type copies struct {
	mu     sync.Mutex
	byPeer map[string][]api.InboxItem
}

func (c *copies) of(peer string) []api.InboxItem {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byPeer[peer]
}

// replace returns the items that it had. With none it forgets the peer.
func (c *copies) replace(peer string, items []api.InboxItem) []api.InboxItem {
	c.mu.Lock()
	defer c.mu.Unlock()
	was := c.byPeer[peer]
	if c.byPeer[peer] = items; len(items) == 0 {
		delete(c.byPeer, peer)
	}
	return was
}

func (in *Inbox) managed() []api.Peer {
	return slices.DeleteFunc(in.cfg.Peers.Peers(), func(p api.Peer) bool { return !p.Gave(api.GrantManage) })
}

// elsewhere returns the facts of the items of managed peers. An absent one's stay, since they most likely still wait.
func (in *Inbox) elsewhere() (items []api.InboxItem) {
	for _, peer := range in.managed() {
		for _, it := range in.copies.of(peer.ID) {
			it.Node, it.To.Node, it.Stale = peer.Ref(), peer.Ref(), peer.Absence()
			items = append(items, it)
		}
	}
	return items
}

// FollowPeers follows what each managed peer shares, until ctx ends.
func (in *Inbox) FollowPeers(ctx context.Context) {
	w := in.cfg.Store.Watch(api.Change{Topic: api.TopicPeer})
	defer w.Close()
	var wg sync.WaitGroup
	defer wg.Wait()
	following := map[string]func(){} // stops a follower, and waits for it
	for {
		w.Take()
		peers := in.managed()
		for id, stop := range following {
			if !slices.ContainsFunc(peers, func(p api.Peer) bool { return p.ID == id }) {
				stop()
				delete(following, id)
				in.copies.replace(id, nil)
			}
		}
		for _, peer := range peers {
			if following[peer.ID] == nil {
				granted, cancel := context.WithCancel(ctx)
				done := make(chan struct{})
				following[peer.ID] = func() { cancel(); <-done }
				wg.Go(func() { defer close(done); in.follow(granted, peer.ID) })
			}
		}
		if w.Wait(ctx) != nil {
			return
		}
	}
}

// follow keeps one call parked at a peer while it is online.
func (in *Inbox) follow(ctx context.Context, peerID string) {
	w := in.cfg.Store.Watch(api.Change{Topic: api.TopicPeer, ID: peerID})
	defer w.Close()
	for pause := time.Second; ctx.Err() == nil; {
		w.Take()
		var again <-chan time.Time
		if peer, _ := in.cfg.Peers.Peer(peerID); peer.State == api.Online {
			err := in.mirror(ctx, peer)
			in.cfg.Log.Debug().Err(err).Str("peer", peerID).Msg("stopped following a peer's inbox")
			again, pause = time.After(pause), min(2*pause, lastPause)
		}
		select {
		case <-ctx.Done():
		case <-again:
		case <-w.C:
			pause = time.Second
		}
	}
}

// mirror keeps the copy of a peer's items current, and announces the new ones, until a call fails.
func (in *Inbox) mirror(ctx context.Context, peer api.Peer) error {
	for since := uint64(0); ctx.Err() == nil; work.Sleep(ctx, rest) {
		var sent api.Inbox
		if err := in.cfg.Peers.Call(ctx, peer.ID, MethodWatch, Watch{Since: since}, &sent); err != nil {
			return err
		}
		peer, _ = in.cfg.Peers.Peer(peer.ID) // it may have been renamed meanwhile
		if len(sent.Items) > maxPerKind*len(api.InboxKinds()) {
			return peercall.Malformed(peer)
		}
		items := vet(peer, sent.Items)
		was := in.copies.replace(peer.ID, items)
		in.cfg.Store.Notify(api.TopicInbox, "")
		for _, it := range items {
			if !slices.ContainsFunc(was, func(old api.InboxItem) bool { return old.ID == it.ID && old.Since.Equal(it.Since) }) {
				in.cfg.Tell(in.advised(it, in.cfg.Self))
			}
		}
		since = sent.Cursor
	}
	return ctx.Err()
}

// vet builds anew the items that this node can show. Whatever a peer says, they are about sessions of its own.
func vet(peer api.Peer, sent []api.InboxItem) (items []api.InboxItem) {
	fitsJSON := func(t time.Time) bool { return t.UTC().Year() > 0 && t.UTC().Year() <= 9999 }
	for _, it := range sent {
		sound := it.Kind == api.InboxPaused && api.SessionID.Valid(it.To.ID) && it.MaxTokens >= 0 && fitsJSON(it.Since) && fitsJSON(it.Until)
		if sound && !slices.ContainsFunc(items, func(other api.InboxItem) bool { return other.To.ID == it.To.ID }) {
			items = append(items, describe(api.InboxItem{
				Kind: it.Kind, Node: peer.Ref(), To: member(peer.Ref(), it.To.ID, usertext.InertExcerpt(it.To.Alias, 4*api.MaxName)),
				Since: it.Since.UTC(), Until: it.Until.UTC(), Detail: usertext.InertExcerpt(it.Detail, api.MaxDetail), MaxTokens: it.MaxTokens,
			}))
		}
	}
	return items
}
