package room

import (
	"sync"
	"time"
)

const (
	floodGap   = 20 * time.Millisecond // a longer silence ends a run of pushes
	floodAfter = 100 * time.Millisecond
)

// echoPause holds back each poll of a link that is flooding its room, so that its posts come back in
// batches. Storing each, only to drop it from the cache a moment later, would halve the posters' speed.
func echoPause(someoneReads bool) time.Duration {
	if someoneReads {
		return 5 * time.Millisecond
	}
	return 200 * time.Millisecond
}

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

// reset is for a link whose sessions are being woken, which must not wait.
func (p *pace) reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.first = p.last
}

func (p *pace) flooding() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.last) <= floodGap && p.last.Sub(p.first) >= floodAfter
}
