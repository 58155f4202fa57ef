package weave

import (
	"context"
	"time"

	"dshnode/node/api"
)

// ServeRelay makes this node a relay for its peers, or stops that. It lasts across restarts.
func (w *Weave) ServeRelay(bool) error { return api.Errorf(api.Invalid, "this build has no relay") }

// UseRelay has a peer relay for this node, and returns once it does. With "" none is used.
func (w *Weave) UseRelay(context.Context, string) (api.Relay, error) {
	return api.Relay{}, api.Errorf(api.Invalid, "this build has no relay")
}

// Relay says whether this node serves as a relay, and which it uses.
func (w *Weave) Relay() api.Relay { return api.Relay{} }

// Probe tries a peer now, and returns it with the time that an answer took.
func (w *Weave) Probe(context.Context, string) (api.Peer, time.Duration, error) {
	return api.Peer{}, 0, api.Errorf(api.Invalid, "this build has no probe")
}

// Warnings lists what is wrong with the network and needs a person.
func (w *Weave) Warnings() []string { return nil }
