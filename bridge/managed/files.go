package managed

import (
	"context"
	"errors"
	"sync"

	"dshnode/bridge/copies"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/store"
)

// errFilesAstray ends a turn whose folder of files may have more, or less, than it should.
var errFilesAstray = errors.New("the session's copies of files could not be moved")

func filesAstray(err error) error {
	return &engine.Failure{
		Reason: "its node could not put the session's files in order; `dshnode session log` there says why",
		Err:    errors.Join(errFilesAstray, err),
	}
}

// showFiles leaves in a session's folder only the copies that its running turn may read, and reports whether that is all.
func (ms *Sessions) showFiles(id string) (all bool, _ error) {
	only, err := store.Read(ms.cfg.Store, func(tx *store.Tx) (string, error) { return ms.cfg.Readable(tx, id), nil })
	if err == nil {
		err = ms.cfg.Copies.Show(id, only)
	}
	if err != nil {
		return false, filesAstray(err)
	}
	return only == copies.All, nil
}

// confineFiles shows a turn the copies that it may read, and keeps that true until stop is called. A stranger who joins
// its room, or a grant that is taken away, confines a turn that is running, and nothing frees it again.
func (ms *Sessions) confineFiles(ctx context.Context, w api.Wake) (stop func(), _ error) {
	causes := []api.Change{{Topic: api.TopicPeer}}
	if w.Room != nil {
		causes = append(causes, api.Change{Topic: api.TopicRoom, ID: w.Room.ID})
	}
	changes := ms.cfg.Store.Watch(causes...)
	all, err := ms.showFiles(w.Session)
	if !all {
		changes.Close()
		return func() {}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		defer changes.Close()
		for changes.Wait(ctx) == nil {
			changes.Take()
			all, err := ms.showFiles(w.Session)
			if err != nil {
				ms.scheduler.stop(w.Session, err)
			}
			if !all {
				return
			}
		}
	})
	return func() { cancel(); wg.Wait() }, nil
}
