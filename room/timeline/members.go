package timeline

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
)

const (
	// maxDepartures bounds the nodes that a room remembers by name after they have gone.
	maxDepartures = 64
	// UnknownNode stands for the others. No node has this id, so nobody trusts it.
	UnknownNode = "forgotten"
)

// NodeCounts is how many members each node has. Every turn asks which nodes are in its room, and must not
// read all the members to learn that.
type NodeCounts map[string]int

// Departures has the seq at which each node's last member went.
type Departures map[string]uint64

// Member returns the member with this id.
func (v View) Member(id string) (Member, bool) {
	return store.Get[Member](v.tx, v.key(members).Str(id))
}

// Renamed gives a member from an old message the alias that it has now, since another may have taken over the one that it had.
func (v View) Renamed(m api.Member) api.Member {
	if now, present := v.Member(m.ID); present {
		m.Alias = now.Alias
	}
	return m
}

// Members returns them all, in the order of their ids.
func (v View) Members() []Member { return store.All[Member](v.tx, v.key(members)) }

// MembersStarting yields those whose ids begin with prefix.
func (v View) MembersStarting(prefix string) iter.Seq[Member] {
	return func(yield func(Member) bool) {
		for id := range store.Starting(v.tx, v.key(members), prefix) {
			if m, _ := v.Member(id); !yield(m) {
				return
			}
		}
	}
}

// ByAlias returns the member whose alias folds to the same as this one.
func (v View) ByAlias(alias string) (Member, bool) {
	if v.whole {
		id, ok := store.Get[string](v.tx, v.key(aliases)+NameKey(alias))
		if !ok {
			return Member{}, false
		}
		return v.Member(id)
	}
	m, err := naming.MatchName(v.Members(), alias, "member", "")
	return m, err == nil
}

// Nodes returns the nodes that have members, with their names. A guest is no node.
func (v View) Nodes() []api.NodeRef {
	var nodes []api.NodeRef
	for _, m := range v.Members() {
		if m.Kind != api.KindGuest && !slices.ContainsFunc(nodes, func(n api.NodeRef) bool { return n.ID == m.Node.ID }) {
			nodes = append(nodes, m.Node)
		}
	}
	return nodes
}

// NodeCounts counts the members by node.
func (v View) NodeCounts() NodeCounts {
	c := NodeCounts{}
	v.tx.Get(v.key(nodeCounts), &c)
	return c
}

// Departures returns when nodes last left the room.
func (v View) Departures() Departures {
	d := Departures{}
	v.tx.Get(v.key(departures), &d)
	return d
}

// recount counts one member for the node to and no longer for the node from, at the event seq. The empty
// id stands for not being in the room.
func (w writer) recount(from, to string, seq uint64) {
	if from == to {
		return
	}
	c := w.NodeCounts()
	c[from]--
	c[to]++
	if from != "" && c[from] <= 0 {
		w.tx.Put(w.key(departures), w.Departures().with(from, seq))
	}
	maps.DeleteFunc(c, func(node string, n int) bool { return node == "" || n <= 0 })
	w.tx.Put(w.key(nodeCounts), c)
}

func (d Departures) with(node string, seq uint64) Departures {
	if d[node] = seq; len(d) > maxDepartures {
		delete(d, UnknownNode)
		oldest := slices.MinFunc(slices.Collect(maps.Keys(d)), func(a, b string) int { return cmp.Compare(d[a], d[b]) })
		d[UnknownNode] = d[oldest]
		delete(d, oldest)
	}
	return d
}
