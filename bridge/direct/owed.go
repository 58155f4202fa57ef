package direct

import (
	"context"
	"slices"
	"sync"
	"time"

	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/node/work"
)

const (
	// owedRows holds what askers have yet to be told. A send is never queued, since its sender hears at once that it
	// failed. But nobody would hear that of an automatic answer or a notice.
	owedRows = store.Key("b/owed/") // the asker's node, a delivery's number, its revision → owed

	// owedRetry separates the attempts to reach a peer that seems to be online.
	owedRetry = 5 * time.Second
)

// owed is an answer, with its author, or a notice. Each is safe to send again.
type owed struct {
	Answer *Request   `json:"answer,omitempty"`
	From   api.Member `json:"from,omitzero"`
	Notice *notice    `json:"notice,omitempty"`
	Until  time.Time  `json:"until"`
}

// owe stores something for the sender of d.
func (ds *Sends) owe(tx *store.Tx, d *inbox.Delivery, o owed) {
	node := d.Wake.From.Node.ID
	if _, paired := ds.cfg.Peers.Peer(node); paired || node == ds.cfg.Self.ID {
		o.Until = time.Now().Add(ds.cfg.DeliveryTTL)
		tx.Put(owedRows.Str(node).Num(d.Number).Num(d.Rev), o)
		tx.OnCommit(ds.owing.Raise)
	}
}

// AnswerOwed is the detail of a delivery whose answer was given to AnswerLater.
const AnswerOwed = "the answer is on its way, and arrives when the sender's node can be reached"

// AnswerLater keeps an automatic answer to d that could not be sent, until its asker's node can be reached.
func (ds *Sends) AnswerLater(tx *store.Tx, d *inbox.Delivery, from api.Member, req Request) {
	req.KeptSince = time.Now().UnixMicro()
	ds.owe(tx, d, owed{Answer: &req, From: from})
}

// Run sends what is owed, until ctx ends. Each node has a goroutine of its own, so a slow one delays no other.
func (ds *Sends) Run(ctx context.Context) {
	var (
		wg   sync.WaitGroup
		busy sync.Map // node → nothing
	)
	defer wg.Wait()
	wg.Go(func() {
		peers := ds.cfg.Store.Watch(api.Change{Topic: api.TopicPeer})
		defer peers.Close()
		for peers.Wait(ctx) == nil {
			peers.Take()
			ds.owing.Raise()
		}
	})
	for {
		var again <-chan time.Time
		for _, node := range ds.creditors() {
			again = time.After(owedRetry)
			if _, running := busy.LoadOrStore(node, nil); !running {
				wg.Go(func() {
					emptied := ds.pay(ctx, node)
					if busy.Delete(node); emptied {
						ds.owing.Raise() // more may have come while it counted as busy
					}
				})
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ds.owing:
		case <-again:
		}
	}
}

// Flush waits until the peers that are online have what they are owed, or ctx ends. It is for a node that stops.
func (ds *Sends) Flush(ctx context.Context) {
	const pause = 10 * time.Millisecond
	online := func(node string) bool { peer, _ := ds.cfg.Peers.Peer(node); return peer.State == api.Online }
	for ctx.Err() == nil && slices.ContainsFunc(ds.creditors(), online) {
		work.Sleep(ctx, pause)
	}
}

// creditors returns the nodes that are owed something.
func (ds *Sends) creditors() (nodes []string) {
	if err := ds.cfg.Store.View(func(tx *store.Tx) error {
		for from, more := store.Key(""), true; more; {
			more = false
			for key := range store.Keys(tx, store.Range{Prefix: owedRows, From: from}) {
				node, _ := key.CutStr()
				nodes, from, more = append(nodes, node), store.Key("").Str(node).Num(^uint64(0)), true
				break
			}
		}
		return nil
	}); err != nil {
		ds.cfg.Log.Error().Err(err).Msg("could not read what askers are owed")
	}
	return nodes
}

// pay sends a node what it is owed, in order, and reports whether that was all.
func (ds *Sends) pay(ctx context.Context, node string) bool {
	for ctx.Err() == nil {
		var (
			key  store.Key
			next owed
		)
		err := ds.cfg.Store.View(func(tx *store.Tx) error {
			for key, next = range store.Scan[owed](tx, store.Range{Prefix: owedRows.Str(node)}) {
				break
			}
			return nil
		})
		if err != nil || key == "" {
			return err == nil
		}
		if node != ds.cfg.Self.ID && !ds.sendOwed(ctx, node, next) {
			return false
		}
		if !ds.cfg.Writer.Persist(ctx, func(tx *store.Tx) error {
			tx.Delete(owedRows.Str(node) + key)
			if node != ds.cfg.Self.ID {
				return nil
			}
			return ds.takeNotice(tx, *next.Notice, true, next.Notice.quote(tx, received(node, next.Notice.Message)))
		}) {
			return false
		}
	}
	return false
}

// sendOwed reports whether o is settled: the peer has taken it or refused it for good, or it is no longer wanted.
func (ds *Sends) sendOwed(ctx context.Context, node string, o owed) bool {
	peer, paired := ds.cfg.Peers.Peer(node)
	var err error
	switch {
	case !paired || time.Now().After(o.Until):
	case peer.State != api.Online:
		return false
	case o.Answer != nil:
		_, err = ds.sendAs(ctx, func(*store.Tx) (api.Member, error) { return o.From, nil }, peer, *o.Answer)
	default:
		ctx, cancel := peercall.WhileMoving(ctx, ds.cfg.Peers, node, sendPatience)
		defer cancel()
		err = ds.cfg.Peers.Call(ctx, node, methodNotice, o.Notice, &struct{}{})
	}
	return err == nil || api.Final(err)
}
