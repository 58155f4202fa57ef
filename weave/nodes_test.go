package weave

import (
	"context"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/node/work"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

func TestMain(m *testing.M) {
	rig.Isolate()
	goleak.VerifyTestMain(m)
}

// patience only stops a broken test from hanging.
const patience = time.Minute

// testNode is a real Weave and store on loopback, with the methods echo and park.
type testNode struct {
	*Weave
	t        testing.TB
	config   Config
	cutOff   atomic.Bool
	parked   atomic.Int64 // calls of park that have not returned
	finished chan struct{}
}

func testConfig(t testing.TB, name string) Config {
	t.Helper()
	home := t.TempDir()
	s := must.Get(store.Open(store.Options{Dir: filepath.Join(home, "store"), Log: zerolog.Nop()}))(t)
	t.Cleanup(func() { must.OK(t, s.Close()) })
	return Config{Home: home, Name: name, Version: "1.0", Listen: "127.0.0.1:0", Store: s, Log: zerolog.Nop()}
}

var portsTaken atomic.Int32

// steadyAddress returns a free port below those that the system hands out, so that no dialer gets it while its node restarts.
func steadyAddress() string {
	for {
		address := "127.0.0.1:" + strconv.Itoa(20000+int(portsTaken.Add(1))%10000)
		if l, err := net.Listen("tcp", address); err == nil && l.Close() == nil {
			return address
		}
	}
}

// newNode makes a node that answers nobody until run.
func newNode(t testing.TB, name string) *testNode {
	t.Helper()
	n := &testNode{t: t, config: testConfig(t, name)}
	n.config.Listen = steadyAddress()
	n.config.Blocked = func(string) bool { return n.cutOff.Load() }
	n.create()
	t.Cleanup(n.stop)
	return n
}

func (n *testNode) create() *testNode {
	n.t.Helper()
	n.Weave = must.Get(New(n.config))(n.t)
	n.config.Listen = n.Listen()
	n.Handle("echo", peercall.Serve(func(_ context.Context, _ api.Peer, text string) (string, error) { return text, nil }))
	n.Handle("park", func(ctx context.Context, _ api.Peer, _ func(any) error) (any, error) {
		n.parked.Add(1)
		defer n.parked.Add(-1)
		<-ctx.Done()
		return nil, ctx.Err()
	})
	return n
}

func (n *testNode) run() *testNode {
	w, finished := n.Weave, make(chan struct{})
	n.finished = finished
	go func() { defer close(finished); w.Run(context.Background()) }()
	return n
}

func (n *testNode) stop() {
	must.OK(n.t, n.Close())
	if n.finished != nil {
		<-n.finished
	}
}

func (n *testNode) restart() { n.stop(); n.create().run() }

func (n *testNode) id() string { return n.Self().ID }

func (n *testNode) ticket(grants ...api.Grant) string {
	return must.Get(n.NewTicket(grants, 0))(n.t).Ticket
}

// sees waits, on notifications alone, until n shows other in this state.
func (n *testNode) sees(other *testNode, state api.Reach) api.Peer {
	n.t.Helper()
	changes := n.config.Store.Watch(api.Change{Topic: api.TopicPeer, ID: other.id()})
	defer changes.Close()
	for ctx := bounded(n.t); ; {
		p, _ := n.Peer(other.id())
		if p.State == state {
			return p
		}
		if changes.Wait(ctx) != nil {
			n.t.Fatalf("%s never saw %s as %q: %+v", n.config.Name, other.config.Name, state, p)
		}
	}
}

func (n *testNode) echo(other *testNode, text string) {
	n.t.Helper()
	var got string
	if err := n.Call(bounded(n.t), other.id(), "echo", text, &got); err != nil || got != text {
		n.t.Errorf("an echo of %d bytes came back as %d, with error %v", len(text), len(got), err)
	}
}

// park returns once other is running the call.
func (n *testNode) park(ctx context.Context, other *testNode) <-chan error {
	result, before := make(chan error, 1), other.parked.Load()
	w, id := n.Weave, other.id()
	go func() { result <- w.Call(ctx, id, "park", nil, nil) }()
	eventually(n.t, "the call is parked", func() bool { return other.parked.Load() > before })
	return result
}

func (n *testNode) connect(other *testNode) network.Conn {
	n.t.Helper()
	return must.Get(n.dialer.dial(bounded(n.t), other.host.ID(), other.greeter.ownAddrs()))(n.t)
}

// rawStream is a stream of n's that the test reads and writes itself.
func (n *testNode) rawStream(other *testNode) network.Stream {
	n.t.Helper()
	s := must.Get(exchange(bounded(n.t), n.connect(other), callsProtocol, n.greeter.helloTo(n.peers.get(other.id()), "raw"), new(hello)))(n.t)
	must.OK(n.t, s.SetDeadline(time.Now().Add(patience)))
	return s
}

func (n *testNode) warns(words string) {
	n.t.Helper()
	eventually(n.t, "a warning with "+words, func() bool { return strings.Contains(strings.Join(n.Warnings(), "\n"), words) })
}

// pairWith pairs n with each of the others.
func (n *testNode) pairWith(others ...*testNode) {
	n.t.Helper()
	for _, other := range others {
		must.Get(other.Redeem(bounded(n.t), n.ticket(), nil))(n.t)
	}
}

func pairedNodes(t testing.TB) (a, b *testNode) {
	t.Helper()
	a, b = newNode(t, "alder").run(), newNode(t, "birch").run()
	must.Get(b.Redeem(bounded(t), a.ticket(), nil))(t)
	return a, b
}

func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for ctx := bounded(t); !holds(); {
		if !work.Sleep(ctx, 2*time.Millisecond) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func errOf[T any](_ T, err error) error { return err }

func wantError(t testing.TB, err error, code api.Code, words string) {
	t.Helper()
	if api.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
		t.Errorf("got %q: %v; want %q with %q", api.CodeOf(err), err, code, words)
	}
}
