// Package node is one whole dshnode. It only wires: it opens the home, makes each part, introduces the parts to
// one another, and starts and stops them.
//
// It promises that one home has at most one running node, that a start which fails remembers
// nothing, and that Close leaves no goroutine, process or socket behind. It has no globals, so a
// process can run many nodes.
package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"dshnode/bridge"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/attention"
	"dshnode/node/client"
	"dshnode/node/config"
	"dshnode/node/files"
	"dshnode/node/guard"
	"dshnode/node/health"
	"dshnode/node/home"
	"dshnode/node/lost"
	"dshnode/node/metrics"
	"dshnode/node/notify"
	"dshnode/node/server"
	"dshnode/node/store"
	"dshnode/node/web"
	"dshnode/node/web/door"
	"dshnode/node/work"
	"dshnode/node/workers"
	"dshnode/room"
	"dshnode/weave"
)

// Node is a running node. Its methods are safe for concurrent use.
type Node struct {
	options Options
	config  config.Config
	started home.LastStart

	home      *home.Home
	socket    *home.Socket
	stamper   home.Stamper
	door      *door.Door // nil if the page is off
	store     *store.Store
	weave     *weave.Weave
	approvals *approval.Book
	desk      *approval.Desk
	engines   *engine.Switch
	bridge    *bridge.Bridge
	rooms     *room.Rooms
	guard     *guard.Guard
	workers   *workers.Workers
	losses    *lost.Book
	notifier  *notify.Notifier
	inbox     *attention.Inbox
	files     *files.Store
	metrics   *metrics.Counters
	health    health.Conditions
	server    *server.Server

	drains   work.Signal // raised by `down --drain`
	stranded error       // why it stopped by itself, if a restart would help

	life context.Context // ends when the node begins to stop
	stop context.CancelFunc
	// undo holds what Close must do, in the reverse order.
	undo []func() error
	// release does all of undo, once. After it, another node can start in the home.
	release func() error
}

// Start starts a node, which answers as soon as Start returns and runs until Close or `down`. ctx
// bounds the start alone.
func Start(ctx context.Context, o Options) (*Node, error) {
	n := &Node{options: o, metrics: metrics.New(), drains: work.NewSignal()}
	n.life, n.stop = context.WithCancel(context.WithoutCancel(ctx))
	n.release = sync.OnceValue(func() (err error) {
		n.stop()
		for _, undo := range slices.Backward(n.undo) {
			err = errors.Join(err, undo())
		}
		return err
	})
	if err := n.open(ctx); err != nil {
		return nil, errors.Join(err, n.release())
	}
	n.run()
	self := n.weave.Self()
	o.Log.Info().Str("id", self.ID).Str("name", self.Name).Str("listen", n.weave.Listen()).Msg("node started")
	return n, nil
}

// lastReports is how long a stopping node waits for its peers to hear how its turns ended.
const lastReports = 2 * time.Second

// run sets the parts going. Turns and requests end on the same signal, so a turn whose call to the
// API is refused because the node is stopping counts as interrupted, and not as failed. The network
// and the rooms outlast them, to report that.
func (n *Node) run() {
	var parts, network sync.WaitGroup
	connected, hangUp := context.WithCancel(context.WithoutCancel(n.life))
	network.Go(func() { n.weave.Run(connected) })
	network.Go(func() { n.rooms.Run(connected) })
	for _, run := range []func(context.Context){
		n.approvals.Run, n.files.Run, n.desk.Run, n.bridge.Run, n.guard.Run, n.workers.Run, n.notifier.Run, n.inbox.Run, n.stamper.Run,
		n.inbox.FollowPeers, n.losses.Run, n.servePage, n.watchHome, n.stopWhenDrained,
		func(ctx context.Context) { n.notifier.FollowPeers(ctx, n.store, n.desk, n.weave.Self().ID) },
	} {
		parts.Go(func() { run(n.life) })
	}
	n.onClose(func() error {
		parts.Wait()
		ctx, cancel := context.WithTimeout(connected, lastReports)
		defer cancel()
		n.rooms.Flush(ctx)
		hangUp()
		n.server.Drain()
		network.Wait()
		n.stamper.Renew()
		return n.stranded
	})
	n.server.Start(n.socket, n.stop)
}

// servePage gives the page the person's rights: the door lets nobody else in.
func (n *Node) servePage(ctx context.Context) {
	if n.door == nil {
		return
	}
	person := n.Client("")
	defer person.Close()
	n.door.Serve(ctx, web.New(person))
}

// watchHome stops a node that no command could reach any more.
func (n *Node) watchHome(ctx context.Context) {
	const every = 500 * time.Millisecond
	for tick := time.Tick(every); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-tick:
			if moved := n.store.InPlace(); moved != nil {
				// That is no failure, or a service manager would start a new node at the old path.
				n.options.Log.Error().Msg(moved.Error())
				n.stop()
			} else if n.socket.Lost() {
				n.stranded = fmt.Errorf("the socket in %s was deleted, so the node (pid %d) has stopped; start it again", n.home.Dir, os.Getpid())
				n.options.Log.Error().Msg(n.stranded.Error())
				n.stop()
			}
		}
	}
}

func (n *Node) onClose(undo func() error) { n.undo = append(n.undo, undo) }

func (n *Node) logOf(part string) zerolog.Logger {
	return n.options.Log.With().Str("part", part).Logger()
}

// Close stops the node and waits for it. Waiting requests end at once, and running turns become
// interrupted. It may be called more than once.
func (n *Node) Close() error {
	err := n.release()
	n.server.Close() // last, because the answer to `down` says that the home is free
	return err
}

// Done is closed when the node begins to stop, as it does when `down` asks. Close then waits for
// the end.
func (n *Node) Done() <-chan struct{} { return n.life.Done() }

// Status describes the node as its person sees it.
func (n *Node) Status() api.Status { return n.statusFor(api.Caller{}) }

func (n *Node) statusFor(who api.Caller) api.Status {
	self := n.weave.Self()
	status := api.Status{
		ID: self.ID, Name: self.Name, Version: n.options.Version, PID: os.Getpid(),
		Socket: n.socket.Path, Addrs: n.weave.Addrs(), Warnings: n.health.Warnings(who),
	}
	if !who.IsAgent() {
		status.Draining, _ = n.bridge.Draining() // the warnings tell of a store that can't be read
	}
	if relay := n.weave.Relay(); relay.Serving || relay.Uses != nil {
		status.Relay = &relay
	}
	return status
}

// Reconnect drops any connection to a peer, and dials it again now.
func (n *Node) Reconnect(peerID string) { n.weave.Reconnect(peerID) }

// Client returns a client that reaches the API inside this process, under the same rules as one on
// the socket. It speaks as the session that token belongs to or, if token is empty, as the person.
func (n *Node) Client(token string) *client.Client { return n.server.Client(token) }
