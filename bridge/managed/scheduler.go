package managed

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"dshnode/engine"
	"dshnode/node/work"
)

// scheduler gives sessions their turns: one at a time each, a bounded number in all, and in
// rotation, so that a long inbox starves nobody. It also picks the idle agents to close. A session
// has a goroutine only while there is work for it, and one with no agent and no message costs nothing.
//
// Its lock is taken inside updates, so no update may be started under it.
type scheduler struct {
	limit       int
	maxIdle     int
	idleTimeout time.Duration
	changed     work.Signal

	mu        sync.Mutex
	taken     int                   // places, of limit
	returning []*worker             // gave up their places and want them back; they go before ready
	ready     []string              // waiting for a place, first come first
	wanted    map[string]bool       // in ready, or to join it when its worker ends
	resets    map[string]bool       // to be reset before any other work, which takes no place
	workers   map[string]*worker    // at most one a session, which keeps its agent to itself
	agents    map[string]*openAgent // by session
}

// worker is the goroutine that runs a session's turn, or closes its agent.
type worker struct {
	stop   context.CancelCauseFunc
	placed bool
	back   work.Signal     // raised when it is given a place again
	heirs  []chan struct{} // have seized the session, and follow it in this order
}

type openAgent struct {
	engine.Agent
	used time.Time // when its last worker ended
}

func newScheduler(cfg Config) *scheduler {
	return &scheduler{
		limit: cfg.MaxTurns, maxIdle: cfg.MaxIdleAgents, idleTimeout: cfg.IdleTimeout, changed: work.NewSignal(),
		wanted: map[string]bool{}, resets: map[string]bool{}, workers: map[string]*worker{}, agents: map[string]*openAgent{},
	}
}

// request makes sure that work starts for the session at some time after now.
func (s *scheduler) request(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.wanted[id] && s.workers[id] == nil {
		s.ready = append(s.ready, id)
		s.changed.Raise()
	}
	s.wanted[id] = true
}

// requestReset makes sure that the session's next worker resets it.
func (s *scheduler) requestReset(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.resets[id] = true
	s.changed.Raise()
}

// run calls work or reset for each request, and closeAgent for each agent that should be closed, until node ends.
// It returns when all have. work's second context also ends on stop.
func (s *scheduler) run(node context.Context, work func(node, ctx context.Context, id string),
	reset func(node context.Context, id string), closeAgent func(id string),
) {
	var wg sync.WaitGroup
	defer wg.Wait()
	start := func(id string, do func(context.Context)) *worker {
		ctx, stop := context.WithCancelCause(node)
		s.workers[id] = &worker{stop: stop}
		wg.Go(func() {
			defer stop(nil)
			do(ctx)
			s.done(id)
		})
		return s.workers[id]
	}
	for node.Err() == nil {
		s.mu.Lock()
		for id := range s.resets {
			if s.workers[id] == nil {
				delete(s.resets, id)
				s.unready(id)
				start(id, func(context.Context) { reset(node, id) })
			}
		}
		for len(s.returning) > 0 && s.taken < s.limit {
			s.place(s.returning[0])
			s.returning[0].back.Raise()
			s.returning = s.returning[1:]
		}
		for len(s.ready) > 0 && s.taken < s.limit {
			id := s.ready[0]
			s.ready = s.ready[1:]
			delete(s.wanted, id)
			s.place(start(id, func(ctx context.Context) { work(node, ctx, id) }))
		}
		stale, due := s.stale()
		for _, id := range stale {
			s.unready(id)
			start(id, func(context.Context) { closeAgent(id) })
		}
		s.mu.Unlock()
		select {
		case <-node.Done():
		case <-s.changed:
		case <-due:
		}
	}
}

// unready takes a session out of the line, which it joins again when the worker that is starting ends.
func (s *scheduler) unready(id string) {
	if s.wanted[id] {
		s.ready = slices.DeleteFunc(s.ready, func(other string) bool { return other == id })
	}
}

// stale returns the agents to close now, and a channel that fires when the next is due. An agent
// with a message waiting never times out, and is the last to go when there are too many.
func (s *scheduler) stale() (ids []string, due <-chan time.Time) {
	var idle, awaited []string
	for id := range s.agents {
		switch {
		case s.workers[id] != nil:
		case s.wanted[id]:
			awaited = append(awaited, id)
		default:
			idle = append(idle, id)
		}
	}
	longestIdle := func(x, y string) int { return s.agents[x].used.Compare(s.agents[y].used) }
	slices.SortFunc(idle, longestIdle)
	// Of the awaited, the one that ran last has the longest wait before it.
	slices.SortFunc(awaited, func(x, y string) int { return longestIdle(y, x) })
	all := slices.Concat(idle, awaited)
	n := max(0, len(all)-s.maxIdle)
	for ; n < len(idle); n++ {
		if left := s.idleTimeout - time.Since(s.agents[idle[n]].used); left > 0 {
			return all[:n], time.After(left)
		}
	}
	return all[:n], nil
}

func (s *scheduler) place(w *worker) {
	w.placed = true
	s.taken++
}

func (s *scheduler) unplace(w *worker) {
	if w.placed {
		w.placed = false
		s.taken--
	}
	s.changed.Raise()
}

func (s *scheduler) done(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unplace(s.workers[id])
	if heirs := s.workers[id].heirs; len(heirs) > 0 {
		s.grant(id, heirs)
		return
	}
	delete(s.workers, id)
	if a := s.agents[id]; a != nil {
		a.used = time.Now()
	}
	if s.wanted[id] {
		s.ready = append(s.ready, id)
	}
}

// seize makes the caller the session's next worker, which takes no place. The channel is closed once it is, and
// the caller must then call done.
func (s *scheduler) seize(id string) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	granted := make(chan struct{})
	if w := s.workers[id]; w != nil {
		w.heirs = append(w.heirs, granted)
	} else {
		s.unready(id)
		s.grant(id, []chan struct{}{granted})
	}
	return granted
}

func (s *scheduler) grant(id string, heirs []chan struct{}) {
	s.workers[id] = &worker{stop: func(error) {}, heirs: heirs[1:]}
	close(heirs[0])
}

// releasePlace lets another session have the place of this one's running turn.
func (s *scheduler) releasePlace(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unplace(s.workers[id])
}

// regainPlace returns once the turn has a place again, and calls waiting first if none is free. When ctx
// ends it takes one beyond the limit, since a turn must be free to end.
func (s *scheduler) regainPlace(ctx context.Context, id string, waiting func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.workers[id]
	if ctx.Err() == nil && s.taken+len(s.returning) >= s.limit {
		w.back = work.NewSignal()
		s.returning = append(s.returning, w)
		s.mu.Unlock()
		waiting()
		select {
		case <-w.back:
		case <-ctx.Done():
		}
		s.mu.Lock()
		s.returning = slices.DeleteFunc(s.returning, func(other *worker) bool { return other == w })
	}
	if !w.placed {
		s.place(w)
	}
}

func (s *scheduler) stop(id string, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.workers[id]; w != nil {
		w.stop(cause)
	}
}

// crowded reports whether the session would have to wait for a place.
func (s *scheduler) crowded(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.workers[id]
	return (w == nil || !w.placed) && s.taken+len(s.returning)+len(s.ready) >= s.limit
}

// agent returns the session's open agent, or nil.
func (s *scheduler) agent(id string) engine.Agent {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.agents[id]; a != nil {
		return a.Agent
	}
	return nil
}

// setAgent records the session's open agent, or with nil that it has none.
func (s *scheduler) setAgent(id string, agent engine.Agent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if agent == nil {
		delete(s.agents, id)
	} else {
		s.agents[id] = &openAgent{Agent: agent}
	}
}

// withAgents leaves out a session that is seized, whose worker closes its agent.
func (s *scheduler) withAgents() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(s.agents)), func(id string) bool { return s.workers[id] != nil })
}
