package growth_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"dshnode/node/api"
	"dshnode/testnet/procs"
)

var text = strings.Repeat("0123456789abcdef", 16)

// cluster is an owner, the nodes that it has paired with, and the room in which work is measured.
type cluster struct {
	b     *testing.B
	owner *procs.Node
	links []*procs.Node
	room  string
}

func newCluster(b *testing.B, links int) *cluster {
	c := &cluster{b: b, owner: procs.Loopback(b, "owner")}
	for i := range links {
		link := procs.Loopback(b, fmt.Sprint("link", i))
		c.owner.Pair(link)
		c.links = append(c.links, link)
	}
	return c
}

func (c *cluster) processes() []*procs.Node { return append([]*procs.Node{c.owner}, c.links...) }

func (c *cluster) must(err error) {
	c.b.Helper()
	if err != nil {
		c.b.Fatal(err)
	}
}

// each calls fn with 0 to n-1, that many at once.
func (c *cluster) each(n, atOnce int, fn func(i int) error) {
	c.b.Helper()
	var (
		g    errgroup.Group
		next atomic.Int64
	)
	for range atOnce {
		g.Go(func() (err error) {
			for i := int(next.Add(1)); i <= n && err == nil; i = int(next.Add(1)) {
				err = fn(i - 1)
			}
			return err
		})
	}
	c.must(g.Wait())
}

// newRoom makes a room that every link is in.
func (c *cluster) newRoom(name string) (id string, err error) {
	room, err := c.owner.Client.CreateRoom(c.b.Context(), name)
	for _, link := range c.links {
		if err == nil {
			_, err = c.owner.Client.Invite(c.b.Context(), room.ID, api.Invitation{Peer: link.ID})
		}
	}
	return room.ID, err
}

// addSessions puts new sessions of a node in the room. Their program ends at once, and their turns with it.
func (c *cluster) addSessions(on *procs.Node, count int) {
	ctx, dir := c.b.Context(), c.b.TempDir()
	c.each(count, 16, func(i int) error {
		s, err := on.Client.NewSession(ctx, api.NewSession{Title: fmt.Sprint("worker ", i), Workspace: dir, Command: []string{"true"}})
		if err != nil {
			return err
		}
		invitation := api.Invitation{Session: s.ID}
		if on != c.owner {
			invitation.Peer = on.ID
		}
		_, err = c.owner.Client.Invite(ctx, c.room, invitation)
		return err
	})
}

func (c *cluster) post(from *procs.Node, room string, p api.Post) (api.Message, error) {
	p.Text = text
	m, err := from.Client.Post(c.b.Context(), room, p)
	if err == nil && m.State != api.Committed {
		err = fmt.Errorf("a post on %s is %s", from.Name, m.State)
	}
	return m, err
}

// posts is a round of posts, that many at once.
func (c *cluster) posts(from *procs.Node, n, atOnce int) (units int) {
	c.each(n, atOnce, func(int) error { _, err := c.post(from, c.room, api.Post{}); return err })
	return n
}

// wakeAll mentions `all` on the owner and, as `send --wait` does, follows its deliveries until they are done.
func (c *cluster) wakeAll(sessions int) {
	c.b.Helper()
	m, err := c.post(c.owner, c.room, api.Post{Mentions: []string{"all"}})
	c.must(err)
	o, err := c.owner.Client.Wait(c.b.Context(), c.room, m.ID, nil)
	c.must(err)
	if !o.OK || len(o.Message.Deliveries) != sessions {
		c.b.Fatalf("want %d deliveries done, and have %+v", sessions, o.Message.Deliveries)
	}
}

// awaitOnline waits until a link follows each of the rooms. It asks for them one by one, since
// asking for the list again and again would itself cost the square of its length.
func (c *cluster) awaitOnline(link *procs.Node, rooms ...string) {
	c.b.Helper()
	for _, id := range rooms {
		procs.Await(c.b, func() error {
			room, err := link.Client.Room(c.b.Context(), id)
			if err == nil && room.State != api.Online {
				err = fmt.Errorf("on %s, room %q is %s: %s", link.Name, room.Name, room.State, room.Detail)
			}
			return err
		})
	}
}

// settle waits until a node has finished what it does after a start, such as checking its tables.
func settle(b *testing.B, n *procs.Node) {
	b.Helper()
	window := scaled(100*time.Millisecond, 20*time.Millisecond)
	procs.Await(b, func() error {
		before := n.Usage().CPU
		time.Sleep(window)
		if used := n.Usage().CPU - before; used > window/20 {
			return fmt.Errorf("%s is busy: it used %v of CPU in %v", n.Name, used, window)
		}
		return nil
	})
}

// startUp is the work of starting a node, until it answers, after end has ended it.
func startUp[S side](name string, node func(S) *procs.Node, end func(S)) work[S] {
	return work[S]{name: name, rounds: 15, before: end, starts: node, do: func(s S) int { node(s).Start(); return 1 }}
}
