package trust

import "dshnode/node/api"

// Confine returns what a session may reach that works on mail from these untrusted origins, of which the newest is first. A
// guest's thread is narrower than its room, so the room's other mail doesn't widen it. A guest can read all of its own
// threads, so those don't stand in each other's way.
func Confine(all []Origin) (c api.Confinement) {
	if len(all) == 0 {
		return c
	}
	narrowest := all[0]
	for _, o := range all {
		if c.Threads == "" && o.Threads != "" {
			narrowest = o
		}
		c.Threads = c.Threads.And(o.Threads)
		c.Several = c.Several || !o.samePlace(all[0]) || o.Threads != "" && !o.Same(narrowest)
	}
	switch {
	case c.Several:
	case narrowest.Room != "":
		c.Room = narrowest.Room
	default:
		c.Sender = &narrowest.From
	}
	return c
}
