package room

import (
	"context"
	"sync"
	"time"

	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/node/work"
	"dshnode/room/timeline"
)

// transferRunner does the parts of a transfer that call other nodes.
type transferRunner struct {
	rs  *Rooms
	due work.Signal // some room may have such work
}

// run keeps one goroutine at work on each room that is being given away, or whose links have
// to be told of its owner. Each takes its next step from the store, so a restart resumes it.
func (tr transferRunner) run(ctx context.Context) {
	var (
		wg   sync.WaitGroup
		busy sync.Map
	)
	defer wg.Wait()
	tr.due.Raise()
	for tr.due.Wait(ctx) {
		work.Retry(ctx, tr.rs.cfg.Log, "list the rooms that are moving", func() error {
			return tr.rs.cfg.Store.View(func(tx *store.Tx) error {
				for _, r := range tr.rs.all(tx) {
					for _, task := range []struct {
						name string
						due  bool
						run  func(context.Context, string)
					}{{"give", r.transferring() || r.Transfer != nil && r.Transfer.Untold, tr.give}, {"announce", r.Announce, tr.announce}} {
						if key := task.name + r.ID; task.due {
							if _, running := busy.LoadOrStore(key, nil); !running {
								wg.Go(func() { task.run(ctx, r.ID); busy.Delete(key); tr.due.Raise() })
							}
						}
					}
				}
				return nil
			})
		})
	}
}

// announce tells each node in a room who owns it, as that node comes within reach. A link that was
// away during a transfer then needs nothing from the old owner. A restored owner learns this way if
// it has given the room away since.
func (tr transferRunner) announce(ctx context.Context, id string) {
	peers := tr.rs.cfg.Store.Watch(api.Change{Topic: api.TopicPeer})
	defer peers.Close()
	for {
		var (
			req    = handoverRequest{Room: id}
			untold []string
		)
		err := tr.rs.update(id, func(r room) error {
			for key, s := range store.Scan[memberNode](r.tx, store.Range{Prefix: r.key(memberNodes)}) {
				if node, _ := key.CutStr(); !s.Told && node != r.self() && r.Announce {
					untold = append(untold, node)
				}
			}
			if req.Handovers = r.handovers(); len(untold) == 0 {
				r.amend(func(rec *record) { rec.Announce = false })
			}
			return nil
		})
		if api.CodeOf(err) == api.NotFound || err == nil && len(untold) == 0 {
			return
		}
		var again <-chan time.Time
		for _, node := range untold {
			if tr.rs.inReach(node) {
				err, again = tr.announceTo(ctx, node, req), time.After(retryPause)
			}
		}
		if err != nil {
			again = time.After(retryPause)
		}
		select {
		case <-ctx.Done():
			return
		case <-peers.C:
		case <-again:
		}
	}
}

func (tr transferRunner) announceTo(ctx context.Context, node string, req handoverRequest) error {
	ctx, cancel := peercall.WhileMoving(ctx, tr.rs.cfg.Peers, node, patience)
	defer cancel()
	var theirs []timeline.Handover
	if err := tr.rs.cfg.Peers.Call(ctx, node, methodHandover, req, &theirs); err != nil && !api.Final(err) {
		return err
	}
	return tr.rs.update(req.Room, func(r room) error {
		o, owned := r.asOwned()
		if n, ok := o.memberNode(node); owned && ok && r.learnHandovers(theirs) != nil {
			n.Told = true
			o.putMemberNode(node, n)
		}
		return nil
	})
}
