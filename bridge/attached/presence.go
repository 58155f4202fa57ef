package attached

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/work"
)

// presences says which connections keep which sessions open, and which wake them. reconcile copies that into
// the store. The lock is taken inside updates, so no update may be started under it.
type presences struct {
	changed work.Signal // there are sessions to reconcile

	mu          sync.Mutex
	open        map[string]*presence
	keepers     map[string]map[*presence]bool // by session: those that keep it open
	wakers      map[string]*presence          // by session
	expected    map[string]bool               // open when the node last stopped, and given time to return
	toReconcile map[string]bool               // have lost a keeper
}

// presence is one connection from a program.
type presence struct {
	program  api.Program
	process  string
	sessions map[string]bool // true for one that it follows: it keeps whichever is its process's latest
	notices  map[api.Notice]bool
	noticed  work.Signal
}

func newPresences() *presences {
	return &presences{
		changed: work.NewSignal(), open: map[string]*presence{}, keepers: map[string]map[*presence]bool{},
		wakers: map[string]*presence{}, expected: map[string]bool{}, toReconcile: map[string]bool{},
	}
}

// Attend is one presence. It passes notices to send until ctx ends or send fails, and then lets go of
// the sessions that were attached with it.
func (as *Sessions) Attend(ctx context.Context, send func(api.Notice) error) {
	id, p := as.presences.add()
	defer as.presences.remove(id)
	err := send(api.Notice{Kind: api.NoticeHello, Presence: id})
	for err == nil {
		select {
		case <-ctx.Done():
			return
		case <-p.noticed:
		}
		for _, n := range as.presences.take(p) {
			due := true
			if err == nil && n.Kind == api.NoticeMail {
				due, err = store.Read(as.cfg.Store, func(tx *store.Tx) (bool, error) { return as.claimable(tx, n.Session), nil })
			}
			if err == nil && due {
				err = send(n)
			}
		}
	}
}

func (ps *presences) add() (string, *presence) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	id := rand.Text()
	ps.open[id] = &presence{sessions: map[string]bool{}, notices: map[api.Notice]bool{}, noticed: work.NewSignal()}
	return id, ps.open[id]
}

func (ps *presences) remove(id string) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.open[id]
	delete(ps.open, id)
	for session := range p.sessions {
		ps.leave(p, session)
	}
}

func (ps *presences) join(p *presence, session string, follows bool) {
	if ps.keepers[session] == nil {
		ps.keepers[session] = map[*presence]bool{}
	}
	ps.keepers[session][p], p.sessions[session] = true, follows
}

func (ps *presences) leave(p *presence, session string) {
	delete(p.sessions, session)
	if delete(ps.keepers[session], p); len(ps.keepers[session]) == 0 {
		delete(ps.keepers, session)
	}
	if ps.wakers[session] == p {
		delete(ps.wakers, session)
	}
	delete(ps.expected, session)
	ps.toReconcile[session] = true
	ps.changed.Raise()
}

// attach has the presence that a names, if any, keep the session open, if there is one.
func (ps *presences) attach(session string, a api.AttachRequest) error {
	if a.Presence == "" {
		return nil
	}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.open[a.Presence]
	if p == nil {
		return api.Errorf(api.NotFound, "that presence has ended; open another with POST /v1/presences, and attach again")
	}
	p.program, p.process = a.Program, a.Process
	if session == "" {
		return nil
	}
	ps.join(p, session, a.Follows)
	if old := ps.wakers[session]; a.Wakes && old != p {
		old.tell(api.NoticeReplaced, session)
		ps.wakers[session] = p
	}
	return nil
}

// switchConversation is for a process that has gone from one session to another, and reports whether that changed
// anything. A process with following presences has one conversation at a time: they go with it, and its
// other presences leave the old session, whose mail would reach the wrong conversation.
func (ps *presences) switchConversation(a api.AttachRequest, from, to string) (changed bool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	own := slices.DeleteFunc(slices.Collect(maps.Keys(ps.keepers[from])), func(p *presence) bool { return p.process != a.Process })
	if !slices.ContainsFunc(own, func(p *presence) bool { return p.sessions[from] }) {
		return false
	}
	for _, p := range own {
		follows, wakes := p.sessions[from], ps.wakers[from] == p
		ps.leave(p, from)
		if follows {
			ps.join(p, to, true)
		}
		if wakes && follows && ps.wakers[to] == nil {
			ps.wakers[to] = p
		} else if wakes {
			p.tell(api.NoticeReplaced, from)
		}
	}
	return true
}

// tell never blocks, and repeats are merged, so a program that has stopped reading costs little.
func (p *presence) tell(kind api.NoticeKind, session string) {
	if p != nil {
		p.notices[api.Notice{Kind: kind, Session: session}] = true
		p.noticed.Raise()
	}
}

func (ps *presences) take(p *presence) []api.Notice {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	defer clear(p.notices)
	return slices.Collect(maps.Keys(p.notices))
}

// tellOfMail tells a session's waker to look for mail.
func (ps *presences) tellOfMail(session string) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.wakers[session].tell(api.NoticeMail, session)
}

// of reports whether a presence keeps the session open, whether one wakes it, and whether one is expected back.
func (ps *presences) of(session string) (kept, woken, expected bool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return len(ps.keepers[session]) > 0, ps.wakers[session] != nil, ps.expected[session]
}

// processes returns the processes that have a presence, each with its program.
func (ps *presences) processes() map[string]api.Program {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	all := map[string]api.Program{}
	for _, p := range ps.open {
		all[p.process] = p.program
	}
	return all
}

func (ps *presences) expect(session string) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.expected[session] = true
}

func (ps *presences) stopExpecting() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	maps.Copy(ps.toReconcile, ps.expected)
	clear(ps.expected)
	ps.changed.Raise()
}

func (ps *presences) takeToReconcile() []string {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	defer clear(ps.toReconcile)
	return slices.Collect(maps.Keys(ps.toReconcile))
}
