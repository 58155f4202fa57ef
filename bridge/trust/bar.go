package trust

import (
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
)

const bars = store.Key("b/barred/") // node → when its bar was lifted, in Unix microseconds, or 0 while that stands

// Bar keeps all that a node has written, and will write, from starting a turn.
func Bar(tx *store.Tx, node string) { tx.Put(bars.Str(node), int64(0)) }

// Lift ends a node's bar, if it has one, for what it writes from now on.
func Lift(tx *store.Tx, node string) {
	if Barred(tx, node, time.Now()) {
		tx.Put(bars.Str(node), time.Now().UnixMicro())
	}
}

// Barred reports whether what a node wrote at some time is barred.
func Barred(tx *store.Tx, node string, wrote time.Time) bool {
	lifted, ok := store.Get[int64](tx, bars.Str(node))
	return ok && (lifted == 0 || wrote.UnixMicro() < lifted)
}

// Sources returns the ids of the nodes that a wake comes from.
func Sources(w api.Wake) []string {
	nodes := append([]string{w.From.Node.ID}, w.Behind...)
	if w.Resumes != nil {
		nodes = append(nodes, w.Resumes.Asker.Node.ID)
	}
	return nodes
}

// BarredWake reports whether a wake that this node took at the given time comes from a barred node. Only the node that kept
// a message could have touched it meanwhile, so for the others it counts from when it left.
func BarredWake(tx *store.Tx, w api.Wake, took time.Time) bool {
	began := since(w, took).At
	return slices.ContainsFunc(Sources(w), func(node string) bool { return Barred(tx, node, began) }) ||
		w.Kept.Node != "" && Barred(tx, w.Kept.Node, time.UnixMicro(w.Kept.Since))
}
