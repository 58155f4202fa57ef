package api

import (
	"slices"
	"strings"
)

// maxThreads bounds Threads. The oldest are forgotten.
const maxThreads = 100

// Thread is a guest's post, and all that comes of it.
type Thread struct {
	Post string `json:"post"` // the id of its first message
	// Guest is zero if a guest's work has left its thread, or if a node that was never woken there says that it is
	// a guest's. The thread then begins with that message, and no rule covers it.
	Guest NodeRef `json:"guest,omitzero"`
}

// Threads is a set of threads: the ids of their first messages, newest first, with spaces between. It is a string so
// that what has one can be compared.
type Threads string

// Only returns the set that has just this thread. That of the zero Thread is empty.
func (t Thread) Only() Threads { return Threads(t.Post) }

// Posts returns the ids.
func (ts Threads) Posts() []string { return strings.Fields(string(ts)) }

// Newest returns the first id, or "".
func (ts Threads) Newest() string {
	post, _, _ := strings.Cut(string(ts), " ")
	return post
}

// Has reports whether the thread that begins with post is one of them.
func (ts Threads) Has(post string) bool { return slices.Contains(ts.Posts(), post) }

// Admit reports whether someone who is confined to them may read the thread that begins with post. The empty set confines nobody.
func (ts Threads) Admit(post string) bool { return ts == "" || ts.Has(post) }

// And returns them, followed by those of older that they lack.
func (ts Threads) And(older Threads) Threads {
	all := ts.Posts()
	for _, post := range older.Posts() {
		if len(all) < maxThreads && !slices.Contains(all, post) {
			all = append(all, post)
		}
	}
	return Threads(strings.Join(all, " "))
}

// Check refuses a set that this node could not have made.
func (ts Threads) Check() error {
	if ts != Threads("").And(ts) || slices.ContainsFunc(ts.Posts(), func(post string) bool { return !MessageID.Valid(post) }) {
		return Errorf(Invalid, "the list of guests' threads is malformed")
	}
	return nil
}
