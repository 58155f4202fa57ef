package work

import (
	"cmp"
	"context"
	"time"

	"github.com/rs/zerolog"

	"dshnode/node/api"
	"dshnode/node/store"
)

// retryPause is how long stored work waits after a failure, such as a full disk.
const retryPause = time.Second

// Retry runs step until it succeeds or ctx ends, and logs its first failure. what completes "could not".
func Retry(ctx context.Context, log zerolog.Logger, what string, step func() error) {
	for logged := false; ; logged = true {
		err := step()
		if err == nil || ctx.Err() != nil || api.CodeOf(err) == api.Stopping {
			return
		}
		if !logged {
			log.Error().Err(err).Msgf("could not %s; will keep trying", what)
		}
		if !Sleep(ctx, retryPause) {
			return
		}
	}
}

// Follow does step as Retry does, and then again each time that it is due, until ctx ends. While step says that it is
// waiting, each change that news sees makes it due too.
func Follow(ctx context.Context, log zerolog.Logger, what string, due <-chan struct{}, news *store.Watcher, step func() (waiting bool, _ error)) {
	for ctx.Err() == nil {
		news.Take()
		var waiting bool
		Retry(ctx, log, what, func() (err error) {
			waiting, err = step()
			return err
		})
		changed := news.C
		if !waiting {
			changed = nil
		}
		select {
		case <-due:
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// Job is a change that may be too large for one transaction.
type Job interface {
	// Key names it within its table. Postponing another of that name replaces it.
	Key() store.Key
}

// Jobs stores the jobs of one table until their last batch is done, and so goes on with them after a restart.
type Jobs[J Job] struct {
	table  store.Key
	resume func(*store.Tx, J)
	due    Signal
}

// NewJobs returns the jobs in a table. resume does as much of one as fits into a transaction, and then
// calls Finish or Postpone. If it calls neither, the job waits for the next Wake.
func NewJobs[J Job](table store.Key, resume func(*store.Tx, J)) *Jobs[J] {
	return &Jobs[J]{table: table, resume: resume, due: NewSignal()}
}

// Postpone stores the rest of a job, for Run.
func (js *Jobs[J]) Postpone(tx *store.Tx, job J) {
	tx.Put(js.table+job.Key(), job)
	tx.OnCommit(js.Wake)
}

// Finish forgets a job, if it was stored.
func (js *Jobs[J]) Finish(tx *store.Tx, job J) {
	if key := js.table + job.Key(); tx.Has(key) {
		tx.Delete(key)
	}
}

// Any reports whether a job whose key begins with prefix is unfinished.
func (js *Jobs[J]) Any(tx *store.Tx, prefix store.Key) bool {
	for range store.Keys(tx, store.Range{Prefix: js.table + prefix}) {
		return true
	}
	return false
}

// Wake has Run look at every job again.
func (js *Jobs[J]) Wake() { js.due.Raise() }

// Resume goes on with the jobs in turn within one transaction, and reports whether that finished them all.
func (js *Jobs[J]) Resume(tx *store.Tx) (done bool) {
	for _, job := range store.All[J](tx, js.table) {
		if js.resume(tx, job); tx.Has(js.table + job.Key()) {
			return false
		}
	}
	return true
}

// Run gives each job a transaction in turn, until ctx ends.
func (js *Jobs[J]) Run(ctx context.Context, s *store.Store, log zerolog.Logger) {
	for js.Wake(); js.due.Wait(ctx); {
		Retry(ctx, log, "finish a large change", func() error { return js.round(ctx, s) })
	}
}

func (js *Jobs[J]) round(ctx context.Context, s *store.Store) error {
	list, err := store.Read(s, func(tx *store.Tx) ([]J, error) { return store.All[J](tx, js.table), nil })
	for _, listed := range list {
		if ctx.Err() != nil {
			break
		}
		err = cmp.Or(err, s.Update(func(tx *store.Tx) error {
			if job, ok := store.Get[J](tx, js.table+listed.Key()); ok { // it may have been finished or replaced since
				js.resume(tx, job)
			}
			return nil
		}))
	}
	return err
}
