package weave

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/libp2p/go-libp2p/core/network"

	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/testnet/must"
	"dshnode/weave/address"
)

// offer has n answer the fetch "bytes" with the rest of content, from the offset that is asked for.
func (n *testNode) offer(content []byte) {
	n.HandleFetch("bytes", peercall.Offer(func(_ context.Context, _ api.Peer, offset int) (io.ReadCloser, error) {
		if offset > len(content) {
			return nil, api.Errorf(api.NotFound, "there is no such byte")
		}
		return io.NopCloser(bytes.NewReader(content[offset:])), nil
	}))
}

// offerEndless has n answer the fetch "endless" with a word and then silence. It returns the count of open ones.
func (n *testNode) offerEndless() *atomic.Int64 {
	open := new(atomic.Int64)
	n.HandleFetch("endless", func(ctx context.Context, _ api.Peer, _ func(any) error) (io.ReadCloser, error) {
		open.Add(1)
		r, w := io.Pipe()
		context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()); open.Add(-1) })
		return io.NopCloser(io.MultiReader(strings.NewReader("start"), r)), nil
	})
	return open
}

func TestFetchBringsEveryByte(t *testing.T) {
	t.Parallel()
	a, b := pairedNodes(t)
	content := append(make([]byte, 3<<20), strings.Repeat("a line of a log\n", 200_000)...)
	_, _ = rand.Read(content[:3<<20])
	a.offer(content)
	for _, offset := range []int{0, 4 << 20, len(content) - 1, len(content)} {
		var got bytes.Buffer
		must.OK(t, b.Fetch(bounded(t), a.id(), "bytes", offset, 0, &got))
		if !bytes.Equal(got.Bytes(), content[offset:]) {
			t.Errorf("from %d came %d bytes that are not the rest", offset, got.Len())
		}
	}
	if p, _ := b.Peer(a.id()); !p.Moved.IsZero() {
		t.Error("a fetch counts as the progress of calls")
	}
}

func TestFetchSaysWhyItFailed(t *testing.T) {
	t.Parallel()
	a, b := pairedNodes(t)
	a.offer([]byte("text"))
	a.HandleFetch("panic", func(context.Context, api.Peer, func(any) error) (io.ReadCloser, error) { panic("oops") })
	wantError(t, b.Fetch(bounded(t), a.id(), "bytes", 5, 0, io.Discard), api.NotFound, "no such byte")
	wantError(t, b.Fetch(bounded(t), a.id(), "bytes", "five", 0, io.Discard), api.Invalid, "malformed")
	wantError(t, b.Fetch(bounded(t), a.id(), "bytes", make([]byte, 5000), 0, io.Discard), api.Invalid, "too long")
	wantError(t, b.Fetch(bounded(t), a.id(), "other", 0, 0, io.Discard), api.Incompatible, "upgrade")
	wantError(t, b.Fetch(bounded(t), a.id(), "panic", 0, 0, io.Discard), api.Unanswered, "broke off")
	wantError(t, b.Fetch(bounded(t), "nobody", "bytes", 0, 0, io.Discard), api.NotFound, "not a peer")

	r, w := io.Pipe()
	full := errors.New("full")
	r.CloseWithError(full)
	if err := b.Fetch(bounded(t), a.id(), "bytes", 0, 0, w); !errors.Is(err, full) {
		t.Errorf("the writer's error came back as %v", err)
	}
	a.stop()
	b.sees(a, api.Offline)
	wantError(t, b.Fetch(bounded(t), a.id(), "bytes", 0, 0, io.Discard), api.Unreachable, "offline")
}

func TestFetchEndsAtBothEnds(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(source, fetcher *testNode, giveUp func()){
		"given up":        func(_, _ *testNode, giveUp func()) { giveUp() },
		"source stopped":  func(source, _ *testNode, _ func()) { source.stop() },
		"fetcher stopped": func(_, fetcher *testNode, _ func()) { fetcher.stop() },
		"blocked":         func(source, _ *testNode, _ func()) { source.cutOff.Store(true) },
		"unpaired": func(source, fetcher *testNode, _ func()) {
			must.Get(source.Remove(bounded(source.t), fetcher.id()))(source.t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, b := pairedNodes(t)
			open := a.offerEndless()
			ctx, giveUp := context.WithCancel(bounded(t))
			defer giveUp()
			r, w := io.Pipe()
			result := make(chan error)
			go func() { result <- b.Fetch(ctx, a.id(), "endless", nil, 0, w) }()
			must.Get(io.ReadFull(r, make([]byte, len("start"))))(t)
			end(a, b, giveUp)
			if err := <-result; err == nil || api.Final(err) {
				t.Errorf("it ended with %v, which is no error that may pass", err)
			}
			eventually(t, "the source's context ends", func() bool { return open.Load() == 0 })
		})
	}
}

func TestFetchesOverTheLimitWaitTheirTurn(t *testing.T) {
	t.Parallel()
	a, b := pairedNodes(t)
	a.offer([]byte("text"))
	open := a.offerEndless()
	ctx, giveUp := context.WithCancel(bounded(t))
	defer giveUp()
	for range maxFetches {
		go func() { _ = b.Fetch(ctx, a.id(), "endless", nil, 0, io.Discard) }()
	}
	eventually(t, "every turn is taken", func() bool { return open.Load() == maxFetches })
	result, patient := make(chan error, 1), bounded(t)
	go func() { result <- b.Fetch(patient, a.id(), "bytes", 0, 0, io.Discard) }()
	b.echo(a, "calls go on")
	if len(result) > 0 {
		t.Fatalf("one more fetch did not wait, and ended with %v", <-result)
	}
	giveUp()
	must.OK(t, <-result)
}

func TestALargeFetchFromNearbyHasItsOwnConnectionWhileThatWorks(t *testing.T) {
	a, b := pairedNodes(t)
	overTCP := func() (found []network.Conn) {
		return slices.DeleteFunc(a.host.Swarm.Conns(), func(c network.Conn) bool { return address.Via(c.RemoteMultiaddr()) != address.TCP })
	}
	var (
		during atomic.Int64
		cut    atomic.Bool
	)
	a.HandleFetch("word", peercall.Offer(func(context.Context, api.Peer, int) (io.ReadCloser, error) {
		during.Store(int64(len(overTCP())))
		for _, conn := range overTCP() {
			if cut.Load() {
				_ = conn.Close()
			}
		}
		return io.NopCloser(strings.NewReader("word")), nil
	}))
	fetch := func(size, connections int64) {
		t.Helper()
		var got strings.Builder
		must.OK(t, b.Fetch(bounded(t), a.id(), "word", 0, size, &got))
		if got.String() != "word" || during.Load() != connections {
			t.Fatalf("got %q, beside %d TCP connections", &got, during.Load())
		}
		eventually(t, "the connection's end", func() bool { return len(overTCP()) == 0 })
	}
	fetch(largeFetch-1, 0)
	fetch(largeFetch, 1)
	cut.Store(true)
	wantError(t, b.Fetch(bounded(t), a.id(), "word", 0, largeFetch, io.Discard), api.Unanswered, "broke off")
	fetch(largeFetch, 0)
	b.echo(a, "calls go on")
}
