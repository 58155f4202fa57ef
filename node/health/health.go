// Package health is the one list of what can be wrong with a node, which status, the doctor and the page all
// show. A condition is checked when somebody asks, so a warning can't outlive its cause.
package health

import (
	"fmt"
	"os"
	"strings"

	"dshnode/node/api"
	"dshnode/node/store"
)

// FixRestart is the advice for whatever a restart mends.
const FixRestart = "restart the node: `dshnode down`, then `dshnode up --detach`"

// Conditions are all that a node watches.
type Conditions []Condition

// Condition is one thing that can be wrong.
type Condition struct {
	Name    string          // starts each of its warnings
	Check   func() []string // what is wrong now, and what to do about it
	Private bool            // its warnings name things that an agent may not see
	// Fix is what the doctor adds to a warning. It is empty if the doctor tries the same thing
	// itself, and so has more to say.
	Fix string
}

// Warnings returns what is wrong now, as far as who may know.
func (all Conditions) Warnings(who api.Caller) []string {
	warnings := []string{}
	for _, c := range all {
		if c.Private && who.IsAgent() {
			continue
		}
		for _, warning := range c.Check() {
			warnings = append(warnings, c.Name+": "+warning)
		}
	}
	return warnings
}

// Checks returns the warnings as the doctor lists them.
func (all Conditions) Checks() (checks []api.Check) {
	for _, c := range all {
		if c.Fix == "" {
			continue
		}
		for _, warning := range c.Check() {
			checks = append(checks, api.Check{Name: c.Name}.Warn(warning, c.Fix))
		}
	}
	return checks
}

// Program notices an upgrade. The file of a running program can't be written, so whatever
// installs another puts a new file in its place.
func Program(path string) func() []string {
	started, unknown := os.Stat(path)
	return func() []string {
		if unknown != nil {
			return nil
		}
		switch now, err := os.Stat(path); {
		case err != nil:
			return []string{"the node's program " + path + " is gone, so agents' programs can't start the tools; restart the node"}
		case !os.SameFile(started, now):
			return []string{"the running node is older than its program " + path + "; restart the node"}
		}
		return nil
	}
}

// Disk says why the store takes no writes.
func Disk(writable func() error) func() []string {
	return func() []string {
		if err := writable(); err != nil {
			return []string{err.Error()}
		}
		return nil
	}
}

// Erasing says that some part has yet to erase a text, and what hinders it.
func Erasing(parts ...func() (pending bool, obstacle error)) func() []string {
	const warning = "pending; what was withdrawn or deleted has not yet left every file of the home"
	return func() (warnings []string) {
		for _, erasing := range parts {
			if pending, obstacle := erasing(); pending && obstacle != nil {
				return []string{warning + ": " + obstacle.Error()}
			} else if pending {
				warnings = []string{warning}
			}
		}
		return warnings
	}
}

// Incompatible names the peers that run another protocol.
func Incompatible(peers func() []api.Peer) func() []string {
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

// Unconfirmed names the peers that a restore has cut off.
func Unconfirmed(peers func() []api.Peer) func() []string {
	return func() (warnings []string) {
		for _, p := range peers() {
			if p.Unconfirmed && !p.Suspended {
				warnings = append(warnings, p.Name+" gets no connection until you confirm that it is still a peer; "+
					"check its grants in `dshnode peer list`, then run `dshnode peer confirm`")
			}
		}
		return warnings
	}
}

// Suspended names the peers that have been reported lost.
func Suspended(peers func() []api.Peer) func() []string {
	return func() (warnings []string) {
		for _, p := range peers() {
			if p.Suspended {
				warnings = append(warnings, p.Name+" was reported lost, and gets no connection until you confirm it; see `dshnode inbox`")
			}
		}
		return warnings
	}
}

// Repaired names the damaged stores that a repair has left in dir.
func Repaired(dir string) func() []string {
	return func() (warnings []string) {
		for _, aside := range store.Asides(dir) {
			warnings = append(warnings, "the damaged store in "+aside+" still holds old texts, withdrawn ones too")
		}
		return warnings
	}
}

// Draining says what a node that is about to stop waits for.
func Draining(drain func() (*api.Drain, error)) func() []string {
	const named = 5
	return func() []string {
		switch d, _ := drain(); {
		case d == nil:
			return nil
		case len(d.Running) == 0:
			return []string{"the node starts no new turn, and stops when its last posts have left"}
		case len(d.Running) > named:
			return []string{fmt.Sprintf("the node starts no new turn, and stops when %d running turns have ended", len(d.Running))}
		default:
			return []string{"the node starts no new turn, and stops after the turns of " + strings.Join(d.Running, ", ")}
		}
	}
}
