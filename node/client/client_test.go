package client

import (
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"

	"dshnode/node/api"
)

// The node's own tests cover the client against a real node. These cover what a real node can't be
// made to do on cue.

// standIn serves h on the socket of a new home.
func standIn(t *testing.T, h http.HandlerFunc) (home string) {
	home = t.TempDir()
	t.Chdir(home) // a relative path is short enough for any socket
	l, err := net.Listen("unix", SocketFile)
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: h}
	go func() { _ = server.Serve(l) }()
	t.Cleanup(func() { _ = server.Close() })
	return home
}

func TestNoNode(t *testing.T) {
	_, err := New(filepath.Join(t.TempDir(), "absent"), "").Status(t.Context())
	if api.CodeOf(err) != api.NoNode || !strings.Contains(err.Error(), "dshnode up") {
		t.Errorf("got %v", err)
	}
}

func TestAnotherUsersSocketIsNotTheNode(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can make a folder that belongs to another user")
	}
	squatted, home := standIn(t, func(http.ResponseWriter, *http.Request) { t.Error("a request reached it") }), t.TempDir()
	if err := errors.Join(
		os.Chown(squatted, 1, 1),
		os.Symlink(filepath.Join(squatted, SocketFile), filepath.Join(home, SocketFile)),
	); err != nil {
		t.Fatal(err)
	}
	if _, err := New(home, "").Status(t.Context()); api.CodeOf(err) != api.NoNode {
		t.Errorf("got %v", err)
	}
}

func TestALostAnswerNamesTheKey(t *testing.T) {
	keys := make(chan string, 1)
	home := standIn(t, func(_ http.ResponseWriter, r *http.Request) {
		var p api.Post
		if err := json.UnmarshalRead(r.Body, &p); err != nil {
			t.Error(err)
		}
		keys <- p.Key
		panic(http.ErrAbortHandler)
	})
	_, err := New(home, "").Post(t.Context(), "r", api.Post{Text: "hello"})
	if api.CodeOf(err) != api.Unanswered {
		t.Fatalf("got %v", err)
	}
	if key := <-keys; key == "" || !strings.Contains(err.Error(), key) {
		t.Errorf("%q lacks the key %q", err, key)
	}
}

func TestWaitGathersPagesAcrossABreak(t *testing.T) {
	reply := func(seq uint64, state api.DeliveryState) []api.Message {
		return []api.Message{{Seq: seq, Deliveries: []api.Delivery{{State: state}}}}
	}
	script := []struct {
		query  string
		answer *api.Outcome // nil: the node dies
	}{
		{"", &api.Outcome{Replies: reply(2, api.Running), Cursor: 3}},
		{"after=2&since=3&wait=30", nil},
		{"after=2&since=3", &api.Outcome{Replies: reply(4, api.Running), Cursor: 5}},
		{"after=4&since=5&wait=30", &api.Outcome{Settled: true, Cursor: 6}},
		{"", &api.Outcome{Replies: reply(2, api.Done), More: true, Settled: true, Cursor: 6}},
		{"after=2", &api.Outcome{Replies: reply(4, api.Done), Settled: true, Cursor: 6}},
	}
	var calls atomic.Int32
	home := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		step := script[calls.Add(1)-1]
		if r.URL.RawQuery != step.query {
			t.Errorf("asked %q, want %q", r.URL.RawQuery, step.query)
		}
		if step.answer == nil {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Connection", "close") // or the transport itself repeats the call that breaks
		if err := json.MarshalWrite(w, step.answer); err != nil {
			t.Error(err)
		}
	})
	var shown []int
	o, err := New(home, "").Wait(t.Context(), "r", "m", func(o api.Outcome) { shown = append(shown, len(o.Replies)) })
	if err != nil || len(o.Replies) != 2 || o.Replies[0].Deliveries[0].State != api.Done || o.More {
		t.Errorf("got %+v, %v", o, err)
	}
	if !slices.Equal(shown, []int{1, 2, 2}) {
		t.Errorf("progress saw %v replies", shown)
	}
}
