package room

import (
	"sync"
	"time"
)

const (
	// echoPause holds back each poll of a link that is flooding its room, so that its posts come back
	// in batches. A poll and a sync for each one would halve the poster's speed.
	echoPause = 5 * time.Millisecond

	floodGap   = 20 * time.Millisecond // a longer silence ends a run of pushes
	floodAfter = 100 * time.Millisecond
)

// pace tells a link that posts without a break from one that takes part in a conversation.
type pace struct {
	mu          sync.Mutex
	first, last time.Time // of the latest run of pushes
}

func (p *pace) pushed() {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if now.Sub(p.last) > floodGap {
		p.first = now
	}
	p.last = now
}

func (p *pace) flooding() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.last) <= floodGap && p.last.Sub(p.first) >= floodAfter
}
