package room

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/node/usertext"
	"dshnode/room/timeline"
)

const (
	acrossBytes = 8 << 20 // ends an answer from all rooms
	acrossPages = 16      // of one room's search
	acrossWidth = 4       // one owner's rooms that are asked at once
)

// Across is a question to all of a caller's rooms.
type Across struct {
	Who   api.Caller
	Limit int // 0 means api.DefaultAcross
	// Only, if it is set, is the id of the one room that the caller may know of. An empty one admits none.
	Only *string
}

// AllTasks returns the tasks of all the rooms. An owner that does not answer is stood in for by the cache.
func (rs *Rooms) AllTasks(ctx context.Context, q Across, only api.TaskFilter) (api.AllTasks, error) {
	best := &ranking[api.RoomTask]{
		limit: cmp.Or(q.Limit, api.DefaultAcross),
		size:  func(t api.RoomTask) int { return timeline.TaskWireSize(t.Task) },
		order: func(a, b api.RoomTask) int {
			return cmp.Or(cmp.Compare(taskRank(a), taskRank(b)), offeredAt(b).Compare(offeredAt(a)), cmp.Compare(a.Room.ID, b.Room.ID), cmp.Compare(b.Seq, a.Seq))
		},
	}
	incomplete, err := rs.askAll(ctx, q, func(ctx context.Context, rec record) (cause string, err error) {
		seen := map[string]bool{} // a task may end between the two questions
		for _, filter := range []api.TaskFilter{api.OpenTasks, api.EndedTasks} {
			for page := (api.TaskPage{More: only == "" || only == filter}); page.More; {
				if page, err = rs.askTasks(ctx, q.Who, rec, timeline.TasksRequest{Before: page.Cursor, Only: filter}); err != nil {
					return "", err
				}
				var found []api.RoomTask
				for _, t := range page.Tasks {
					if !seen[t.ID] {
						seen[t.ID], found = true, append(found, api.RoomTask{Task: t, Room: rec.ref()})
					}
				}
				cause = cmp.Or(cause, page.Cause)
				if !best.add(found) {
					return cause, nil
				}
				page.More = page.More && len(found) > 0 && len(seen) <= best.limit // or an owner could keep this going
			}
		}
		return cause, nil
	})
	return api.AllTasks{Tasks: best.all(), Coverage: api.Coverage{More: best.cut != nil, Incomplete: incomplete}}, err
}

func taskRank(t api.RoomTask) int {
	switch {
	case t.Queued: // the newest of all, though it has no time yet
		return 0
	case t.State.Open():
		return 1
	}
	return 2
}

func offeredAt(t api.RoomTask) time.Time {
	if len(t.History) == 0 {
		return time.Time{}
	}
	return t.History[0].At
}

// SearchAll searches all the rooms. An owner that does not answer is stood in for by the cache.
func (rs *Rooms) SearchAll(ctx context.Context, q Across, words string) (api.AllHits, error) {
	if _, err := timeline.SearchWords(api.Search{Words: words}); err != nil {
		return api.AllHits{}, err
	}
	best := &ranking[api.RoomMessage]{
		limit: cmp.Or(q.Limit, api.DefaultAcross),
		size:  func(m api.RoomMessage) int { return timeline.WireSize(m.Message) },
		order: func(a, b api.RoomMessage) int {
			return cmp.Or(b.SentAt.Compare(a.SentAt), cmp.Compare(a.Room.ID, b.Room.ID), cmp.Compare(b.Seq, a.Seq))
		},
	}
	incomplete, err := rs.askAll(ctx, q, func(ctx context.Context, rec record) (cause string, _ error) {
		s := api.Search{Words: words, Limit: best.limit + 1, Threads: q.Who.Threads}
		for range acrossPages {
			page, err := searchQuery.ask(ctx, rs, rec, s)
			if err != nil && !rs.owns(rec) {
				cause = cmp.Or(cause, rs.whyStale(rec, err))
				page, err = searchQuery.here(rs, rec, s)
			}
			var found []api.RoomMessage
			for _, m := range page.Messages {
				found = append(found, api.RoomMessage{Message: withLists(m), Room: rec.ref()})
			}
			if err != nil || !best.add(found) || !page.More {
				return cause, err
			}
			s.Before = page.Cursor
		}
		return cmp.Or(cause, fmt.Sprintf("it was searched only back to #%d; search that room alone for the rest", s.Before)), nil
	})
	return api.AllHits{Messages: best.all(), Coverage: api.Coverage{More: best.cut != nil, Incomplete: incomplete}}, err
}

// askAll calls ask for each room that q covers, and returns those for which it gave a cause or an error. All owners are
// asked at once, and one that is silent is waited for once, however many rooms it has.
func (rs *Rooms) askAll(ctx context.Context, q Across, ask func(context.Context, record) (cause string, _ error)) ([]api.IncompleteRoom, error) {
	if q.Limit < 0 || q.Limit > api.MaxAcross {
		return nil, api.Errorf(api.Limit, "all rooms together give from 1 to %d results; ask for fewer, or name one room", api.MaxAcross)
	}
	byOwner := map[string][]record{}
	if err := rs.cfg.Store.View(func(tx *store.Tx) error {
		for _, r := range rs.all(tx) {
			if !r.Leaving && r.includes(q.Who) && (q.Only == nil || *q.Only == r.ID) {
				byOwner[r.Owner.ID] = append(byOwner[r.Owner.ID], r.record)
			}
		}
		return nil
	}); err != nil {
		return nil, err
	}
	var (
		owners     sync.WaitGroup
		mu         sync.Mutex
		incomplete = []api.IncompleteRoom{}
	)
	for owner, list := range byOwner {
		owners.Go(func() {
			moving, cancel := peercall.WhileMoving(ctx, rs.cfg.Peers, owner, patience) // this node's own rooms don't heed it
			defer cancel()
			var rooms errgroup.Group
			rooms.SetLimit(acrossWidth)
			for _, rec := range list {
				rooms.Go(func() error {
					if ctx.Err() != nil {
						return nil
					}
					cause, err := ask(moving, rec)
					if err != nil {
						cause = sanitize(err.Error())
					}
					if cause != "" {
						mu.Lock()
						defer mu.Unlock()
						incomplete = append(incomplete, api.IncompleteRoom{Room: rec.ref(), Cause: cause})
					}
					return nil
				})
			}
			_ = rooms.Wait() // none fails
		})
	}
	owners.Wait()
	slices.SortFunc(incomplete, func(a, b api.IncompleteRoom) int {
		return cmp.Or(cmp.Compare(usertext.Fold(a.Room.Name), usertext.Fold(b.Room.Name)), cmp.Compare(a.Room.ID, b.Room.ID))
	})
	return incomplete, ctx.Err()
}
