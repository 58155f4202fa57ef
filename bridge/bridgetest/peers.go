package bridgetest

import (
	"cmp"
	"context"
	"io"
	"math"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/fxamacker/cbor/v2"

	"dshnode/node/api"
	"dshnode/node/peercall"
)

// Peers carries calls between rigs as CBOR.
type Peers struct {
	self       string
	handlers   map[string]peercall.Handler
	sources    map[string]peercall.Source
	Offline    atomic.Bool
	Deaf       atomic.Bool  // calls arrive, and their answers are lost
	BreakAfter atomic.Int64 // so many bytes, for the next fetch
	Fetched    atomic.Int64 // bytes so far

	mu    sync.Mutex
	peers map[string]*pairing
}

type pairing struct {
	peer api.Peer
	far  *Peers
}

// Pair joins two rigs, each giving the other the same grants.
func Pair(a, b *Rig, grants ...api.Grant) {
	for near, far := range map[*Rig]*Rig{a: b, b: a} {
		self := far.Config.Self
		near.Net.mu.Lock()
		near.Net.peers[self.ID] = &pairing{api.Peer{ID: self.ID, Name: self.Name, State: api.Online, Grants: grants}, far.Net}
		near.Net.mu.Unlock()
	}
}

// UnpairAll forgets every peer.
func (f *Peers) UnpairAll() { f.mu.Lock(); defer f.mu.Unlock(); clear(f.peers) }

func (f *Peers) pairingWith(id string) *pairing { f.mu.Lock(); defer f.mu.Unlock(); return f.peers[id] }

// Handle implements direct.Peers.
func (f *Peers) Handle(method string, h peercall.Handler) { f.handlers[method] = h }

// HandleFetch implements direct.Peers.
func (f *Peers) HandleFetch(method string, s peercall.Source) { f.sources[method] = s }

// Fetch implements direct.Peers.
func (f *Peers) Fetch(ctx context.Context, peer, method string, req any, _ int64, into io.Writer) error {
	far := f.pairingWith(peer).far
	caller, _ := far.Peer(f.self)
	request, err := cbor.Marshal(req)
	if err != nil {
		return err
	}
	from, err := far.sources[method](ctx, caller, func(v any) error { return cbor.Unmarshal(request, v) })
	if err != nil {
		return err
	}
	defer from.Close()
	breaks := f.BreakAfter.Swap(0)
	n, err := io.Copy(into, io.LimitReader(from, cmp.Or(breaks, math.MaxInt64)))
	if f.Fetched.Add(n); breaks > 0 {
		return api.Errorf(api.Unanswered, "the stream broke")
	}
	return err
}

// Peer implements direct.Peers.
func (f *Peers) Peer(id string) (api.Peer, bool) {
	if p := f.pairingWith(id); p != nil {
		return p.peer, true
	}
	return api.Peer{}, false
}

// FindPeer implements direct.Peers.
func (f *Peers) FindPeer(ref string) (api.Peer, error) {
	if p, ok := f.Peer("id-" + strings.TrimPrefix(ref, "id-")); ok {
		return p, nil
	}
	return api.Peer{}, api.Errorf(api.NotFound, "no such peer")
}

// Call implements direct.Peers.
func (f *Peers) Call(ctx context.Context, peer, method string, req, resp any) error {
	if f.Offline.Load() {
		return api.Errorf(api.Unreachable, "offline")
	}
	far := f.pairingWith(peer).far
	caller, _ := far.Peer(f.self)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request, err := cbor.Marshal(req)
	if err != nil {
		return err
	}
	answer, err := far.handlers[method](ctx, caller, func(v any) error { return cbor.Unmarshal(request, v) })
	switch {
	case f.Deaf.Load():
		return api.Errorf(api.Unanswered, "the connection ended")
	case err != nil:
		return err
	}
	response, err := cbor.Marshal(answer)
	if err != nil {
		return err
	}
	return cbor.Unmarshal(response, resp)
}
