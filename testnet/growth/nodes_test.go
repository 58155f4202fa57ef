package growth_test

import (
	"fmt"
	"testing"
	"time"

	"dshnode/node/api"
	"dshnode/testnet/procs"
)

// newCrowd makes a room of that many nodes, with a session on the first link.
func newCrowd(b *testing.B, nodes int) *cluster {
	c := newCluster(b, nodes-1)
	var err error
	c.room, err = c.newRoom("crowd")
	c.must(err)
	c.addSessions(c.links[0], 1)
	return c
}

// spread posts on the owner, and reads the message from the cache of every link.
func (c *cluster) spread() (nodes int) {
	m, err := c.post(c.owner, c.room, api.Post{})
	c.must(err)
	before := m.Seq - 1
	c.each(len(c.links), len(c.links), func(i int) error {
		page, err := c.links[i].Client.Read(c.b.Context(), c.room, api.Read{After: &before, Wait: time.Minute})
		if err == nil && (len(page.Messages) != 1 || page.Messages[0].ID != m.ID) {
			err = fmt.Errorf("%s shows %+v, and not %s", c.links[i].Name, page, m.ID)
		}
		return err
	})
	return len(c.processes())
}

func (c *cluster) allOnline() (nodes int) {
	for _, link := range c.links {
		c.awaitOnline(link, c.room)
	}
	return len(c.processes())
}

// Every node stores each message and each receipt, and all share this machine's cores and disk. So
// the unit of work is one node's part.
func BenchmarkNodes(b *testing.B) {
	type row = work[*cluster]
	stopOwner := func(c *cluster) { c.allOnline(); c.owner.Stop() }
	for b.Loop() {
		c := compare(b, scaled(5, 2), "nodes in a room", newCrowd)
		c.row(row{name: "A post, until every node has it, per node", rounds: 201, do: (*cluster).spread})
		c.row(row{name: "A mention, until `done`, per node", rounds: 101, before: func(c *cluster) { c.spread() },
			do: func(c *cluster) int { c.wakeAll(1); return len(c.processes()) }})
		c.row(startUp("A link's start-up", func(c *cluster) *procs.Node { return c.links[0] }, func(c *cluster) { c.allOnline(); c.links[0].Stop() }))
		c.row(startUp("The owner's start-up", func(c *cluster) *procs.Node { return c.owner }, stopOwner))
		c.row(row{name: "The same until all are online, per node", rounds: 7, before: stopOwner, do: func(c *cluster) int { c.owner.Start(); return c.allOnline() }})
	}
}
