package managed

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/bridge/transcript"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
	"dshnode/node/work"
)

const (
	// flushDelay gathers output, so that a chatty turn costs a few syncs a second and a short one none.
	flushDelay = 200 * time.Millisecond
	// firstNotice is the silence that is first reported. Each later report waits twice as long,
	// because a room keeps every one for ever.
	firstNotice = time.Minute
	saveRetry   = time.Second

	// maxTurnOutput bounds what one turn adds to a transcript, and lets all of it fit into the
	// transaction that ends the turn.
	maxTurnOutput = 1 << 20
)

// monitor watches one turn: it saves its output, reports its silence, and stops it after too much.
type monitor struct {
	sessions *Sessions
	session  string
	spoke    work.Signal
	saved    api.Tokens // what the store has of usage; only watch uses it

	mu      sync.Mutex
	last    time.Time // the latest sign of life
	left    int       // of maxTurnOutput; negative once output is being left out
	pending []transcript.Entry
	usage   api.Tokens
	waiting bool // the turn waits for a person, which is not silence
}

func newMonitor(ms *Sessions, session string, used api.Tokens) *monitor {
	return &monitor{sessions: ms, session: session, spoke: work.NewSignal(), last: time.Now(), left: maxTurnOutput, usage: used, saved: used}
}

// record implements engine.Turn.Record.
func (m *monitor) record(kind api.EntryKind, name, text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.last = time.Now()
	m.spoke.Raise()
	if kind == "" || m.left < 0 {
		return
	}
	e := transcript.NewEntry(kind, name, text)
	room := m.left - transcript.EntryCost - len(e.Name)
	if m.left = room - len(e.Text); m.left >= 0 {
		m.pending = append(m.pending, e)
		return
	}
	if room > 0 {
		e.Text = usertext.Excerpt(e.Text, room)
		m.pending = append(m.pending, e)
	}
	m.pending = append(m.pending, transcript.NewEntry(api.EntryNotice, "", "this turn's output has reached the limit of 1 MiB; the rest is not recorded"))
}

// spend implements engine.Turn.Spent.
func (m *monitor) spend(t api.Tokens) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.usage = m.usage.Plus(t.Plausible())
	m.spoke.Raise()
}

func (m *monitor) spent() api.Tokens {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.usage
}

// setWaiting stops the count of silence while the turn waits for a person, and then starts it afresh.
func (m *monitor) setWaiting(waiting bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.waiting, m.last = waiting, time.Now()
}

func (m *monitor) unsaved() []transcript.Entry {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clip(m.pending)
}

func (m *monitor) silence() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.waiting {
		return 0
	}
	return time.Since(m.last)
}

// watch runs until over is closed.
func (m *monitor) watch(over <-chan struct{}) {
	timeout := m.sessions.cfg.SilenceTimeout
	first := max(1, min(firstNotice, timeout/2))
	var reported time.Duration
	for sleep := first; m.pause(over, sleep); {
		silence := m.silence()
		if silence >= timeout {
			m.sessions.scheduler.stop(m.session, errSilent)
			return
		}
		passed, next := time.Duration(0), first
		for next <= silence {
			passed, next = next, 2*next
		}
		sleep = min(next, timeout) - silence
		if m.save(passed, passed != reported) {
			reported = passed
		} else {
			sleep = min(sleep, saveRetry)
		}
	}
}

// pause waits for sleep to pass or for output to gather, and reports whether the turn goes on.
func (m *monitor) pause(over <-chan struct{}, sleep time.Duration) bool {
	spoke, wake := m.spoke, time.After(sleep)
	for {
		select {
		case <-over:
			return false
		case <-wake:
			return true
		case <-spoke:
			spoke, wake = nil, time.After(flushDelay)
		}
	}
}

// save stores the pending output, the tokens used and, if report is set, how long the turn has been silent.
func (m *monitor) save(silence time.Duration, report bool) bool {
	ms, output, usage := m.sessions, m.unsaved(), m.spent()
	if len(output) == 0 && usage == m.saved && !report {
		return true
	}
	var detail string
	if silence > 0 {
		detail = fmt.Sprintf("silent for over %s; it is stopped after %s of silence, or by `dshnode session cancel` on its node",
			span(silence), span(ms.cfg.SilenceTimeout))
	}
	if err := ms.cfg.Store.Update(func(tx *store.Tx) error {
		transcript.Append(tx, m.session, output...)
		if usage != m.saved {
			ms.charge(tx, m.session, m.spent())
		}
		if report && catalog.ActivityOf(tx, m.session).Asking == "" {
			ms.cfg.Inboxes.ExplainTurn(tx, m.session, detail)
		}
		return nil
	}); err != nil {
		ms.cfg.Log.Warn().Err(err).Str("session", m.session).Msg("could not store a turn's progress")
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pending, m.saved = m.pending[len(output):], usage
	return true
}
