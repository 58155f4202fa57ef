package bridge

import (
	"context"
	"maps"
	"slices"
	"sync"

	"dshnode/engine"
)

// signal wakes one goroutine. Raising it never blocks, and raises that come together count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// scheduler gives sessions their turns: one at a time each, a bounded number in all, and in
// rotation, so that a long inbox starves nobody. A session has a goroutine only while it works.
//
// Its lock is taken inside updates, and so is never held around one.
type scheduler struct {
	limit   int
	changed signal

	mu      sync.Mutex
	ready   []string                           // waiting for a place, first come first
	wanted  map[string]bool                    // in ready, or to join it when its work ends
	working map[string]context.CancelCauseFunc // at most limit
	agents  map[string]engine.Agent            // the sessions that are not cold
}

func newScheduler(limit int) *scheduler {
	return &scheduler{
		limit: limit, changed: newSignal(),
		wanted: map[string]bool{}, working: map[string]context.CancelCauseFunc{}, agents: map[string]engine.Agent{},
	}
}

// request makes sure that work starts for the session at some time after now.
func (s *scheduler) request(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.wanted[id] && s.working[id] == nil {
		s.ready = append(s.ready, id)
		s.changed.raise()
	}
	s.wanted[id] = true
}

// run calls work for each request until node ends, and returns when all work has. work's second
// context also ends on stop.
func (s *scheduler) run(node context.Context, work func(node, ctx context.Context, id string)) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for node.Err() == nil {
		s.mu.Lock()
		for len(s.ready) > 0 && len(s.working) < s.limit {
			id := s.ready[0]
			s.ready = s.ready[1:]
			delete(s.wanted, id)
			ctx, stop := context.WithCancelCause(node)
			s.working[id] = stop
			wg.Go(func() {
				defer stop(nil)
				work(node, ctx, id)
				s.done(id)
			})
		}
		s.mu.Unlock()
		select {
		case <-node.Done():
		case <-s.changed:
		}
	}
}

func (s *scheduler) done(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.working, id)
	if s.wanted[id] {
		s.ready = append(s.ready, id)
	}
	s.changed.raise()
}

func (s *scheduler) stop(id string, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stop := s.working[id]; stop != nil {
		stop(cause)
	}
}

// crowded reports whether the session would have to wait for a place.
func (s *scheduler) crowded(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.working[id] == nil && len(s.working)+len(s.ready) >= s.limit
}

// agent returns the session's open agent, or nil if it is cold.
func (s *scheduler) agent(id string) engine.Agent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.agents[id]
}

// seat records the session's open agent, or with nil that it has none.
func (s *scheduler) seat(id string, agent engine.Agent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if agent == nil {
		delete(s.agents, id)
	} else {
		s.agents[id] = agent
	}
}

func (s *scheduler) warm() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.agents))
}
