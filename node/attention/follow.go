package attention

import (
	"context"
	"slices"
	"sync"

	"dshnode/node/api"
)

// copies holds what each managed peer last shared, so that a list asks nobody.
type copies struct {
	mu     sync.Mutex
	byPeer map[string]api.Inbox
}

func (c *copies) of(peer string) api.Inbox {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byPeer[peer]
}

// replace returns the items that it had. With none it forgets the peer.
func (c *copies) replace(peer string, list api.Inbox) []api.InboxItem {
	c.mu.Lock()
	defer c.mu.Unlock()
	was := c.byPeer[peer]
	if c.byPeer[peer] = list; len(list.Items) == 0 {
		delete(c.byPeer, peer)
	}
	return was.Items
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
				in.copies.replace(id, api.Inbox{})
			}
		}
		for _, peer := range peers {
			if following[peer.ID] == nil {
				granted, cancel := context.WithCancel(ctx)
				done := make(chan struct{})
				following[peer.ID] = func() { cancel(); <-done }
				wg.Go(func() { defer close(done); in.newFollower(peer.ID).run(granted) })
			}
		}
		if w.Wait(ctx) != nil {
			return
		}
	}
}
