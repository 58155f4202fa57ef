package overview

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"dshnode/node/api"
	"dshnode/testnet/must"
)

var birch = api.Peer{ID: "id-birch", Name: "birch", State: api.Online, Granted: []api.Grant{api.GrantManage}}

type onePeer struct{}

func (onePeer) Self() api.NodeRef            { return api.NodeRef{ID: "id-alder", Name: "alder"} }
func (onePeer) Peers() []api.Peer            { return []api.Peer{birch} }
func (onePeer) Peer(string) (api.Peer, bool) { return birch, true }

// boardOf returns a board whose peer has these lines once it is let through, and the count of its calls.
func boardOf(t *testing.T, through <-chan struct{}, lines ...api.LiveSession) (*Board, *atomic.Int64) {
	var calls atomic.Int64
	b := New(t.Context(), Config{Peers: onePeer{}, Ask: func(ctx context.Context, _ api.NodeRef, known uint64) (api.Overview, error) {
		calls.Add(1)
		select {
		case <-through:
			return Edit(append([]api.LiveSession{}, lines...), known)
		case <-ctx.Done():
			return api.Overview{}, ctx.Err()
		}
	}})
	t.Cleanup(b.Wait)
	return b, &calls
}

func line() api.LiveSession {
	return api.LiveSession{ID: api.SessionID.New(), Title: "shout", State: api.LiveIdle}
}

func TestAnAbsentPeerDelaysAtMostTheFirstCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		through := make(chan struct{})
		b, calls := boardOf(t, through, line())
		offline, began := birch, time.Now()
		offline.State = api.Offline
		want := func(peer api.Peer, state api.LiveState, after time.Duration) {
			t.Helper()
			got := must.Get(b.Of(t.Context(), peer, 0))(t)
			if len(got) != 1 || got[0].State != state || got[0].Absent == (state == api.LiveIdle) || time.Since(began) != after {
				t.Errorf("got %+v after %v", got, time.Since(began))
			}
		}
		want(offline, api.LiveOffline, 0)
		want(birch, api.LiveUnknown, patience)
		want(birch, api.LiveUnknown, patience)
		if calls.Load() != 1 {
			t.Errorf("it was called %d times", calls.Load())
		}
		close(through)
		synctest.Wait()
		want(birch, api.LiveIdle, patience)
	})
}

func TestWatchersShareAPeersAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		through := make(chan struct{})
		close(through)
		b, calls := boardOf(t, through, line())
		for range 30 {
			if got := must.Get(b.Of(t.Context(), birch, time.Second))(t); len(got) != 1 || got[0].Title != "shout" {
				t.Fatalf("got %+v", got)
			}
			time.Sleep(100 * time.Millisecond)
		}
		if calls.Load() != 3 {
			t.Errorf("it was called %d times in three seconds", calls.Load())
		}
	})
}

func TestAPeersWordsAreCheckedAndBounded(t *testing.T) {
	wild := line()
	wild.Node, wild.LastDid, wild.SharesWith = "alder", "\x1b[2J"+strings.Repeat("x", 1<<20), make([]string, 1000)
	wild.Usage = api.Tokens{Input: -5, Output: 1 << 62, Cost: 3, Currency: "\n"}
	got := must.Get(vet(birch, api.Overview{Sessions: []api.LiveSession{wild}}))(t).Sessions[0]
	if got.Node != "birch" || len(got.LastDid) > maxWords || strings.Contains(got.LastDid, "\x1b") || len(got.SharesWith) > api.MaxSharers ||
		got.Usage != (api.Tokens{Output: api.MaxCount}) {
		t.Errorf("got %+v", got)
	}
	for name, spoil := range map[string]func(*api.LiveSession){
		"id":       func(s *api.LiveSession) { s.ID = "s_" },
		"state":    func(s *api.LiveSession) { s.State = "fine" },
		"approval": func(s *api.LiveSession) { s.Approval = "a; b" },
		"absent":   func(s *api.LiveSession) { s.Absent = true },
	} {
		bad := line()
		spoil(&bad)
		if _, err := vet(birch, api.Overview{Sessions: []api.LiveSession{bad}}); api.CodeOf(err) != api.Corrupt {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
