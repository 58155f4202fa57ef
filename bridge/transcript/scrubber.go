package transcript

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/bridge/internal/durable"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/work"
)

const (
	scrubs = store.Key("b/scrub/") // a random word → scrub, until it is done

	scrubDelay = 100 * time.Millisecond // lets erasures gather, since each pass reads every transcript
	scrubRetry = 5 * time.Second
)

// scrub is an erasure that has yet to reach the transcripts, and the engines' own conversations.
type scrub struct {
	api.Erasure
	Text   string `json:"text,omitempty"`   // the message's, until the first pass
	Author string `json:"author,omitempty"` // if that is one of this node's sessions
	Passed bool   `json:"passed,omitzero"`  // only running turns are left
}

// ScrubberConfig is what a Scrubber needs.
type ScrubberConfig struct {
	Store  *store.Store
	Writer *durable.Writer
	// WakeOf returns the wake of the delivery with this number, which is running.
	WakeOf func(tx *store.Tx, delivery uint64) api.Wake
	// Forget erases from the conversation that a session's engine keeps, and reports whether it found anything.
	Forget func(catalog.Session, []api.Erasure) (found bool, err error)
}

// Scrubber removes, in the background, what sessions have repeated of erased messages.
type Scrubber struct {
	cfg     ScrubberConfig
	due     work.Signal
	taken   sync.Map              // the keys of the scrubs that a goroutine is working on
	passing sync.Mutex            // lets one pass run at a time
	failure atomic.Pointer[error] // of the last pass
}

// NewScrubber returns a scrubber, which does nothing until it is Run.
func NewScrubber(cfg ScrubberConfig) *Scrubber { return &Scrubber{cfg: cfg, due: work.NewSignal()} }

// Add stores an erasure for Run. text is that of the erased message, if it is known, and author the session
// that wrote it, if that is one of this node's.
func (sc *Scrubber) Add(tx *store.Tx, what api.Erasure, text, author string) {
	tx.Put(scrubs.Str(rand.Text()), scrub{Erasure: what, Text: text, Author: author})
	tx.OnCommit(sc.due.Raise)
	if author != "" {
		catalog.ChangeActivity(tx, author, func(a *catalog.Activity) { a.Unquoted = a.Entries })
	}
}

// Unscrubbed reports whether an erasure has yet to be through every transcript once.
func Unscrubbed(tx *store.Tx) bool {
	for _, s := range store.Scan[scrub](tx, store.Range{Prefix: scrubs}) {
		if !s.Passed {
			return true
		}
	}
	return false
}

// Erasing reports whether a transcript or a conversation may still have an erased text and, if the last
// attempt to change that failed, why.
func (sc *Scrubber) Erasing() (pending bool, obstacle error) {
	obstacle = sc.cfg.Store.View(func(tx *store.Tx) error {
		for range store.Keys(tx, store.Range{Prefix: scrubs}) {
			pending = true
			break
		}
		return nil
	})
	if failure := sc.failure.Load(); pending && failure != nil {
		obstacle = *failure
	}
	return pending, obstacle
}

// BetweenPasses runs fn while no engine's conversation is being rewritten.
func (sc *Scrubber) BetweenPasses(fn func() error) error {
	sc.passing.Lock()
	defer sc.passing.Unlock()
	return fn()
}

// Run scrubs until ctx ends.
func (sc *Scrubber) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for {
		batch := map[store.Key]scrub{}
		_ = sc.cfg.Store.View(func(tx *store.Tx) error { // a store that can't be read is reported elsewhere
			for key, s := range store.Scan[scrub](tx, store.Range{Prefix: scrubs}) {
				if _, taken := sc.taken.LoadOrStore(key, nil); !taken {
					batch[key] = s
				}
			}
			return nil
		})
		if len(batch) > 0 {
			wg.Go(func() { sc.scrubAll(ctx, batch) })
		}
		select {
		case <-ctx.Done():
			return
		case <-sc.due:
		}
		work.Sleep(ctx, scrubDelay)
	}
}

// scrubAll goes through every session, and again through those whose turn was running and may have added
// more, once that has ended.
func (sc *Scrubber) scrubAll(ctx context.Context, batch map[store.Key]scrub) {
	list := slices.Collect(maps.Values(batch))
	var left []catalog.Session
	if !sc.cfg.Writer.Persist(ctx, func(tx *store.Tx) error { left = catalog.All(tx); return nil }) {
		return
	}
	for len(left) > 0 {
		busy, err := sc.scrubPass(ctx, left, list)
		if ctx.Err() != nil {
			return
		}
		if sc.failure.Store(&err); err != nil {
			work.Sleep(ctx, scrubRetry)
			continue
		}
		if left = slices.DeleteFunc(left, func(s catalog.Session) bool { return busy[s.ID] == 0 }); len(left) == 0 {
			break
		}
		for key, s := range batch { // a turn may take hours, and the text must not wait for it here
			sc.cfg.Writer.Persist(ctx, func(tx *store.Tx) error {
				tx.Erase()
				tx.Put(scrubs+key, scrub{Erasure: s.Erasure, Passed: true})
				return nil
			})
		}
		sc.awaitTurns(ctx, busy)
	}
	for keys := range slices.Chunk(slices.Collect(maps.Keys(batch)), 1000) {
		sc.cfg.Writer.Persist(ctx, func(tx *store.Tx) error {
			tx.Erase()
			for _, key := range keys {
				tx.Delete(scrubs + key)
				tx.OnCommit(func() { sc.taken.Delete(key) })
			}
			return nil
		})
	}
}

// scrubPass scrubs each session once. It returns, by session, the running turns that have seen what was
// erased, and so may repeat it.
func (sc *Scrubber) scrubPass(ctx context.Context, of []catalog.Session, list []scrub) (busy map[string]uint64, failed error) {
	sc.passing.Lock()
	defer sc.passing.Unlock()
	what := make([]api.Erasure, len(list))
	for i, s := range list {
		what[i] = s.Erasure
	}
	busy = map[string]uint64{}
	for _, s := range of {
		var (
			running uint64
			knows   bool
		)
		err := sc.cfg.Store.View(func(tx *store.Tx) error {
			if running = catalog.ActivityOf(tx, s.ID).Running; running != 0 {
				knows = slices.ContainsFunc(list, func(x scrub) bool { return x.Author == s.ID || x.woke(sc.cfg.WakeOf(tx, running)) })
			}
			return nil
		})
		inLog, logErr := sc.scrubTranscript(ctx, s.ID, list)
		var inConversation bool
		if err == nil {
			inConversation, err = sc.cfg.Forget(s, what)
		}
		if inConversation { // a prompt goes whole, with any brief that it had
			err = errors.Join(err, sc.cfg.Store.Update(func(tx *store.Tx) error { tx.Erase(); catalog.NoteForgetting(tx, s.ID); return nil }))
		}
		if failed = errors.Join(failed, logErr, err); running != 0 && (knows || inLog || inConversation) {
			busy[s.ID] = running
		}
	}
	return busy, failed
}

func (s scrub) woke(w api.Wake) bool { return w.Room != nil && slices.Contains(w.Carries(), s.ID()) }

// awaitTurns returns once one of these turns has ended.
func (sc *Scrubber) awaitTurns(ctx context.Context, running map[string]uint64) {
	w := sc.cfg.Store.Watch(api.Change{Topic: api.TopicSession})
	defer w.Close()
	for {
		ended := false
		err := sc.cfg.Store.View(func(tx *store.Tx) error {
			for id, number := range running {
				ended = ended || catalog.ActivityOf(tx, id).Running != number
			}
			return nil
		})
		if ended || err != nil || w.Wait(ctx) != nil {
			return
		}
	}
}
