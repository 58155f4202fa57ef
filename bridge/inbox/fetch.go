package inbox

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"dshnode/bridge/catalog"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
	"dshnode/node/work"
)

// A fetch that fails for a reason which may pass is tried again after a pause, which grows.
const (
	firstFetchPause = 250 * time.Millisecond
	lastFetchPause  = 5 * time.Second
	fetchGlance     = time.Second // between two looks at whether bytes move again
)

// fetchers is the sessions whose inboxes may lack files. Each has a goroutine only for as long as that is so. A delivery
// stays in its inbox meanwhile, so it takes no place among the running turns, and all that ends a waiting one ends it.
type fetchers struct {
	due work.Signal

	mu      sync.Mutex
	wanted  map[string]bool
	running map[string]bool
}

func newFetchers() *fetchers {
	return &fetchers{due: work.NewSignal(), wanted: map[string]bool{}, running: map[string]bool{}}
}

// request makes sure that the session's inbox is looked at some time after now. It never blocks.
func (fs *fetchers) request(session string) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.wanted[session] = true
	fs.due.Raise()
}

// start returns the sessions that are wanted and have no goroutine. The caller gives each one, which calls done.
func (fs *fetchers) start() (sessions []string) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for session := range fs.wanted {
		if !fs.running[session] {
			delete(fs.wanted, session)
			fs.running[session], sessions = true, append(sessions, session)
		}
	}
	return sessions
}

func (fs *fetchers) done(session string) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	delete(fs.running, session)
	fs.due.Raise()
}

// Run gets sessions the files of their next messages, until ctx ends.
func (in *Inboxes) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	_ = in.cfg.Store.View(func(tx *store.Tx) error { // a store that can't be read is reported elsewhere
		for s := range catalog.From(tx, "") {
			if len(upcoming(tx, s.ID)) > 0 {
				in.fetchers.request(s.ID)
			}
		}
		return nil
	})
	for in.fetchers.due.Wait(ctx) {
		for _, session := range in.fetchers.start() {
			wg.Go(func() {
				defer in.fetchers.done(session)
				in.fetchAll(ctx, session)
			})
		}
	}
}

func (in *Inboxes) fetchAll(ctx context.Context, session string) {
	for ctx.Err() == nil {
		var d *Delivery
		err := in.cfg.Store.View(func(tx *store.Tx) error {
			if d = in.nextToFetch(tx, session); d == nil {
				in.runnerOf(tx, session).Wake(session) // what kept it waiting may have left the inbox
			}
			return nil
		})
		if err != nil || d == nil {
			return
		}
		err = in.fetch(ctx, d)
		if ctx.Err() == nil {
			in.cfg.Writer.Persist(ctx, func(tx *store.Tx) error { in.fetched(tx, d.Number, err); return nil })
		}
	}
}

// nextToFetch returns the first delivery that lacks files, or says that it does, or nil.
func (in *Inboxes) nextToFetch(tx *store.Tx, session string) *Delivery {
	if in.WhyOnHold(tx, session) != "" {
		return nil
	}
	for _, d := range upcoming(tx, session) {
		if in.lacksFiles(tx, d) || d.Fetching != "" && in.WhyDropped(tx, d) == "" {
			return d
		}
	}
	return nil
}

// fetch gets a delivery's files. It returns nil once it has, or another delivery is next, and otherwise why it never will.
func (in *Inboxes) fetch(ctx context.Context, d *Delivery) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	changes := in.cfg.Store.Watch(api.Change{Topic: api.TopicSession, ID: d.To})
	wg.Go(func() {
		defer stop()
		defer changes.Close()
		for in.isNextToFetch(d) && changes.Wait(ctx) == nil {
			changes.Take()
		}
	})
	in.explainFetch(ctx, d, whyFetching(d))
	for pause := firstFetchPause; ; pause = min(2*pause, lastFetchPause) {
		err := in.tryFetch(ctx, d)
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil, api.Final(err), api.CodeOf(err) == api.DiskFull:
			return err
		}
		in.explainFetch(ctx, d, whyNotFetched(err))
		work.Sleep(ctx, pause)
	}
}

func (in *Inboxes) isNextToFetch(d *Delivery) bool {
	is, _ := store.Read(in.cfg.Store, func(tx *store.Tx) (bool, error) {
		next := in.nextToFetch(tx, d.To)
		return next != nil && next.Number == d.Number, nil
	})
	return is
}

// tryFetch makes one attempt. The detail says again that it is fetching only once bytes move, since a room keeps every detail.
func (in *Inboxes) tryFetch(ctx context.Context, d *Delivery) error {
	result := make(chan error, 1)
	go func() {
		_, err := in.cfg.Copies.Make(ctx, d.To, d.Files())
		result <- err
	}()
	for last := int64(-1); ; {
		select {
		case err := <-result:
			return err
		case <-time.After(fetchGlance):
		}
		var done int64
		for _, ref := range d.Files().Refs() {
			if p := in.cfg.Files.Progress(ref); p != nil {
				done += p.Done
			}
		}
		if last >= 0 && done > last {
			in.explainFetch(ctx, d, whyFetching(d))
		}
		last = done
	}
}

func whyFetching(d *Delivery) string {
	all := d.Files().Files()
	size := humanize.IBytes(uint64(max(0, api.TotalSize(all))))
	if len(all) == 1 {
		return fmt.Sprintf("fetching 1 file (%s)", size)
	}
	return fmt.Sprintf("fetching %d files (%s)", len(all), size)
}

func whyNotFetched(err error) string {
	if code := api.CodeOf(err); code == api.Unreachable || code == api.Unanswered {
		return "waiting to fetch its files: the room's owner can't be reached; it goes on by itself when the owner is back"
	}
	return "waiting to fetch its files: the room's owner can't give them now; it is tried again by itself"
}

// waiting returns a delivery if it is in its session's inbox.
func waiting(tx *store.Tx, number uint64) (*Delivery, bool) {
	d, ok := Load(tx, number)
	return d, ok && d.State == api.Delivered && d.Leader == 0 && catalog.ActivityOf(tx, d.To).Running != number
}

// explainFetch gives a delivery that still waits this detail.
func (in *Inboxes) explainFetch(ctx context.Context, d *Delivery, why string) {
	if d.Fetching == why || ctx.Err() != nil {
		return
	}
	d.Fetching = why
	in.cfg.Writer.Persist(ctx, func(tx *store.Tx) error {
		if now, ok := waiting(tx, d.Number); ok {
			now.Fetching = why
			now.save(tx)
			in.ExplainWait(tx, now, "")
		}
		return nil
	})
}

// fetched records the end of a fetch. With an error, the delivery fails without a turn and can be retried.
func (in *Inboxes) fetched(tx *store.Tx, number uint64, err error) {
	d, ok := waiting(tx, number)
	if !ok {
		return
	}
	in.RequestTurn(tx, d.To)
	q := Of(d.To)
	if err == nil || in.WhyDropped(tx, d) != "" { // which its runner acts on
		d.Fetching = ""
		d.save(tx)
		in.ExplainWait(tx, d, in.runnerOf(tx, d.To).WhyWaiting(tx, d.To, q.Front(tx) != number))
		return
	}
	const mostOfReason = api.MaxDetail / 2
	end := Ending{State: api.Failed, Detail: "its files could not be fetched: " + usertext.Excerpt(err.Error(), mostOfReason) + RetryAdvice}
	if q.Remove(tx, d.Slot); d.Suspension != nil {
		in.EndSuspended(tx, d, end)
	} else {
		in.Conclude(tx, d, end)
	}
}
