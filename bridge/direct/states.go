package direct

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/node/store"
)

const (
	methodStates = "bridge.states"

	statesPatience = 2 * time.Second
	maxStates      = 1000 // message ids in one call
)

// unsureRow is a row of the log whose present state only a peer knows.
type unsureRow struct {
	index    int
	delivery *inbox.Delivery
}

type statesRequest struct {
	Messages []string `json:"messages"`
}

// mayChange includes the endings that a retry reopens, and the one that the end of a program's turn replaces.
func mayChange(s api.DeliveryState) bool {
	return s.Open() || s == api.Failed || s == api.Interrupted || s == api.Handed
}

// serveStates tells a peer how its own direct messages stand. It leaves out those it doesn't know.
func (ds *Sends) serveStates(_ context.Context, peer api.Peer, req statesRequest) (map[string]api.Sent, error) {
	if len(req.Messages) > maxStates {
		return nil, api.Errorf(api.Limit, "one call may ask about at most %d messages", maxStates)
	}
	return store.Read(ds.cfg.Store, func(tx *store.Tx) (map[string]api.Sent, error) {
		states := map[string]api.Sent{}
		for _, id := range req.Messages {
			if s, ok := received(peer.ID, id).Load(tx); ok {
				states[id] = s.Current(tx)
			}
		}
		return states, nil
	})
}

// Refresh asks peers, briefly, what has become of the messages that we sent them. It updates rows, each of which
// describes the delivery at the same index. Where a peer doesn't say, the row says that we don't know.
func (ds *Sends) Refresh(rows []api.LoggedDelivery, deliveries []*inbox.Delivery) {
	byPeer := map[string][]unsureRow{}
	for i, d := range deliveries {
		if d.Remote != nil && mayChange(d.State) {
			byPeer[d.Remote.Peer.ID] = append(byPeer[d.Remote.Peer.ID], unsureRow{i, d})
		}
	}
	var wg sync.WaitGroup
	for peer, list := range byPeer {
		wg.Go(func() {
			ctx, cancel := peercall.WhileMoving(context.Background(), ds.cfg.Peers, peer, statesPatience)
			defer cancel()
			for part := range slices.Chunk(list, maxStates) {
				ds.askStates(ctx, peer, part, rows)
			}
		})
	}
	wg.Wait()
}

func (ds *Sends) askStates(ctx context.Context, peerID string, list []unsureRow, rows []api.LoggedDelivery) {
	var req statesRequest
	for _, q := range list {
		req.Messages = append(req.Messages, q.delivery.Wake.MessageID)
	}
	var states map[string]api.Sent
	why := "can't be asked now"
	peer, _ := ds.cfg.Peers.Peer(peerID)
	if peer.State == api.Online && ds.cfg.Peers.Call(ctx, peerID, methodStates, req, &states) == nil {
		why = "has no record of it"
	} else if away := peer.Absence(); away != "" {
		why += ": " + away
	}
	news := map[uint64]api.Sent{}
	for _, q := range list {
		row := &rows[q.index]
		if now := states[row.ID]; wellFormed(now, peer) {
			if now.State != row.State {
				news[q.delivery.Number] = now
			}
			row.To, row.State, row.Delivered, row.Detail = now.To, now.State, now.Delivered, inbox.CleanDetail(now.Detail)
		} else if row.State != api.Pending {
			row.Detail = fmt.Sprintf("%s last reported it %s, and %s", row.Peer, row.State, why)
			if row.State.Open() {
				row.State = api.Pending
			}
		}
	}
	if len(news) == 0 {
		return
	}
	if err := ds.cfg.Store.Update(func(tx *store.Tx) error {
		for number, now := range news {
			ds.recordState(tx, number, now)
		}
		return nil
	}); err != nil {
		ds.cfg.Log.Warn().Err(err).Msg("could not log what a peer reported")
	}
}

// recordState records what a peer says of a message that we sent it.
func (ds *Sends) recordState(tx *store.Tx, number uint64, now api.Sent) {
	if d, ok := inbox.Load(tx, number); ok && mayChange(d.State) {
		d.To, d.Delivered = now.To, now.Delivered
		ds.cfg.Inboxes.Set(tx, d, now.State, now.Detail)
	}
}
