package timeline

import (
	"slices"

	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
)

const (
	// MaxMatches is more than an error lists.
	MaxMatches = 16
	// maxSifted bounds the messages that are read to find the tasks among them.
	maxSifted = 1000
)

// Shorthand names a message by its seq, or by a prefix of its id.
type Shorthand struct {
	Seq    uint64 `json:"seq,omitempty"`
	Prefix string `json:"prefix,omitempty"`
	// Task asks for a task. A prefix then counts only offers, and the seq of any step means that step's task.
	Task bool `json:"task,omitempty"`
	// Threads, if it is set, is where the message or the task's offer must be.
	Threads api.Threads `json:"threads,omitempty"`
}

// ParseShorthand reads what a user has typed. A whole id is no shorthand.
func ParseShorthand(ref string, task bool) (Shorthand, bool) {
	if ref == "" || api.MessageID.Valid(ref) {
		return Shorthand{}, false
	}
	if seq, ok := naming.Number(ref); ok {
		return Shorthand{Seq: seq, Task: task}, true
	}
	prefix, ok := naming.Prefix(ref)
	return Shorthand{Prefix: prefix, Task: task}, ok
}

// Matches returns the first ids that s could mean in this view.
func (v View) Matches(s Shorthand) (ids []string, _ error) {
	if s.Seq != 0 {
		switch m, ok := v.Message(s.Seq); {
		case ok && !s.Task:
			ids = []string{m.ID}
		case ok && m.Task != nil:
			ids = []string{m.Task.ID}
		}
		return slices.DeleteFunc(ids, func(id string) bool { return !v.admits(s.Threads, id) }), nil
	}
	prefix, ok := naming.Prefix(s.Prefix)
	if !ok {
		return nil, NoSuchMessage(s.Prefix)
	}
	sifted := 0
	for id := range store.Starting(v.tx, v.key(messageIDs), prefix) {
		if sifted++; sifted > maxSifted {
			return nil, api.Errorf(api.Ambiguous, "too many ids in the room start with %q; give more of the task's", prefix)
		}
		if (!s.Task || v.isOffer(id)) && v.admits(s.Threads, id) {
			ids = append(ids, id)
		}
		if len(ids) == MaxMatches {
			break
		}
	}
	return ids, nil
}

func (v View) isOffer(id string) bool {
	m, _ := v.MessageByID(id)
	return m.Task != nil && m.Task.Action == api.Offer
}

// Covers reports whether this view has every message that s could mean, up to its head.
func (v View) Covers(s Shorthand) bool {
	h := v.Head()
	switch {
	case v.whole:
		return true
	case s.Seq != 0:
		_, cached := v.Header(s.Seq)
		return cached || h.Floor < s.Seq && s.Seq <= h.Seq
	}
	return h.Seq != 0 && uint64(h.Cached) == h.Messages
}
