package room

import "maps"

// census counts a room's members by node. Every turn asks which nodes are in its room, and must not
// read all the members to learn that.
type census map[string]int

func (r room) census() census {
	c := census{}
	r.tx.Get(r.key(censuses), &c)
	return c
}

// recount moves one member from a node to another. The empty id stands for not being in the room.
func (r room) recount(from, to string) {
	if from == to {
		return
	}
	c := r.census()
	c[from]--
	c[to]++
	maps.DeleteFunc(c, func(node string, n int) bool { return node == "" || n <= 0 })
	r.tx.Put(r.key(censuses), c)
}

// takeCensus counts afresh, when a link has been given all the members.
func (r room) takeCensus(all []member) {
	c := census{}
	for _, m := range all {
		c[m.Node.ID]++
	}
	r.tx.Put(r.key(censuses), c)
}
