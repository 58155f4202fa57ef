package node

import (
	"fmt"

	"dshnode/node/api"
)

// health is the one list of what can be wrong with a node. Conditions are checked when somebody
// asks, so a warning can't outlive its cause.
type health []condition

type condition struct {
	name    string          // starts each of its warnings
	check   func() []string // what is wrong now, and what to do about it
	private bool            // its warnings name things that an agent may not see
}

func (h health) warnings(who api.Caller) []string {
	all := []string{}
	for _, c := range h {
		if c.private && who.IsAgent() {
			continue
		}
		for _, warning := range c.check() {
			all = append(all, c.name+": "+warning)
		}
	}
	return all
}

func diskWarnings(writable func() error) func() []string {
	return func() []string {
		if err := writable(); err != nil {
			return []string{err.Error()}
		}
		return nil
	}
}

func peerWarnings(peers func() []api.Peer) func() []string {
	return func() (warnings []string) {
		for _, p := range peers() {
			if p.State == api.PeerIncompatible {
				warnings = append(warnings, fmt.Sprintf(
					"%s runs a version that can't talk to this node; upgrade the older of the two", p.Name))
			}
		}
		return warnings
	}
}
