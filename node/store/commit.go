package store

import (
	"fmt"
	"maps"
	"time"

	"dshnode/node/api"
)

const (
	maxGroup = 512 // updates that share one sync
	// Badger refuses a transaction past 15% of a memtable, and counts each row as at least a
	// skip-list node. A batch's size charges rowCost a row, so one bound covers both of its limits.
	maxBatch = memTableSize * 14 / 100
	rowCost  = 100
)

type update struct {
	fn    func(*Tx) error
	hooks []func()
	err   error
	done  chan struct{}
}

// batch is writes that are not yet in Badger. A nil value deletes.
type batch struct {
	rows map[Key][]byte
	size int
}

func (b *batch) put(k Key, v []byte) {
	if b.rows == nil {
		b.rows = map[Key][]byte{}
	}
	if old, ok := b.rows[k]; ok {
		b.size -= len(k) + len(old) + rowCost
	}
	b.rows[k] = v
	b.size += len(k) + len(v) + rowCost
}

// Update runs fn once, on the writer's goroutine, and returns when its writes are synced. If fn
// returns an error nothing is written. Every other update waits for fn, so it must not block: no
// network, no channel, no Update, and no lock that is held around an Update.
func (s *Store) Update(fn func(*Tx) error) error {
	u := &update{fn: fn, done: make(chan struct{})}
	select {
	case s.queue <- u:
	case <-s.closing:
		return errStopping()
	}
	select {
	case <-u.done:
	case <-s.closed:
		select {
		case <-u.done:
		default:
			return errStopping()
		}
	}
	return u.err
}

// write commits whatever is waiting. There is no timer: a lone writer never waits for company.
func (s *Store) write() {
	defer close(s.closed)
	for {
		select {
		case <-s.closing:
			return
		case u := <-s.queue:
			g := &group{store: s}
			g.run(u)
			for n := 1; n < maxGroup && len(s.queue) > 0; n++ {
				g.run(<-s.queue)
			}
			_ = g.commit() // each update is given the error
		}
	}
}

// group is the updates that will share the next sync. Even one that failed or wrote nothing waits
// for it, because its answer may rest on writes of the group that are not yet durable.
type group struct {
	store   *Store
	batch   batch
	updates []*update
}

func (g *group) run(u *update) {
	tx := &Tx{store: g.store, version: g.store.versions.newest, group: &g.batch} // only we change it
	u.err = tx.finish(u.fn(tx))
	if u.err == nil && tx.own.size > maxBatch {
		u.err = api.Errorf(api.Limit, "the change is too large to store at once (%d bytes)", tx.own.size)
	}
	if u.err == nil && g.batch.size+tx.own.size > maxBatch {
		u.err = g.commit()
	}
	if u.err == nil {
		u.hooks = tx.hooks
		if g.batch.rows == nil {
			g.batch = tx.own
		} else {
			maps.Copy(g.batch.rows, tx.own.rows)
			g.batch.size += tx.own.size
		}
	}
	g.updates = append(g.updates, u)
}

func (g *group) commit() error {
	err := g.store.sync(g.batch, len(g.updates))
	for _, u := range g.updates {
		if err != nil {
			u.err = err
		} else {
			for _, hook := range u.hooks {
				hook()
			}
		}
		close(u.done)
	}
	g.batch, g.updates = batch{}, nil
	return err
}

func (s *Store) sync(b batch, updates int) error {
	if len(b.rows) == 0 {
		return nil
	}
	if err := s.Health(); err != nil {
		return err
	}
	s.reserve.hold()
	began := time.Now()
	txn := s.db.NewTransactionAt(s.versions.newest, true)
	defer txn.Discard()
	for k, v := range b.rows {
		var err error
		if v == nil {
			err = txn.Delete([]byte(k))
		} else {
			err = txn.Set([]byte(k), v)
		}
		if err != nil {
			return fmt.Errorf("write to the store: %w", err)
		}
	}
	err := txn.CommitAt(s.versions.newest+1, nil)
	if err == nil {
		err = s.wal.adopt()
	}
	if err != nil {
		// Badger may have the rows in memory, and the kernel won't try a failed page again. So a later
		// commit would show this one, and rest on it.
		broken := api.Errorf(api.Internal, "the store could not be synced, and takes no more writes; check the disk, and restart the node: %v", err)
		s.broken.Store(&broken)
		return api.Errorf(api.Unanswered, "the change may or may not have been stored: %v", broken)
	}
	s.db.SetDiscardTs(s.versions.publish(b.rows))
	if s.meter != nil {
		s.meter.Synced(updates, time.Since(began))
	}
	return nil
}
