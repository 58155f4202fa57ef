package room

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/fxamacker/cbor/v2"

	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func rigWithFiles(t *testing.T, test func(t *testing.T, net *network)) {
	t.Helper()
	rig(t, func(t *testing.T, net *network) { net.withFiles = true; test(t, net) })
}

func (n *network) setOnFetch(fn func(context.Context, fileRequest) error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.onFetch = fn
}

// stall keeps a file from moving, until the function that it returns is called.
func (n *network) stall(f api.File) (goOn func()) {
	open := make(chan struct{})
	n.setOnFetch(func(ctx context.Context, req fileRequest) error {
		if req.SHA256 == f.SHA256 {
			select {
			case <-open:
			case <-ctx.Done():
			}
		}
		return ctx.Err()
	})
	return func() { close(open); settle() }
}

func (h *host) HandleFetch(method string, s peercall.Source) { h.sources[method] = s }

func (h *host) Fetch(ctx context.Context, peer, method string, req any, _ int64, into io.Writer) error {
	h.net.mu.Lock()
	to, onFetch := h.net.hosts[peer], h.net.onFetch
	var source peercall.Source
	if to.alive != nil {
		source = to.sources[method]
	}
	h.net.mu.Unlock()
	if source == nil {
		return api.Errorf(api.Unreachable, "offline")
	}
	if onFetch != nil {
		if err := onFetch(ctx, req.(fileRequest)); err != nil {
			return err
		}
	}
	from, _ := to.Peer(h.id)
	content, err := source(ctx, from, func(v any) error { return cbor.Unmarshal(must.Get(cbor.Marshal(req))(h.net.t), v) })
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(into, content)
	return err
}

// attach uploads files, each of which holds its own name.
func (h *host) attach(names ...string) (a api.Attach) {
	for _, name := range names {
		a.Uploads = append(a.Uploads, must.Get(h.cfg.Files.Upload(name, int64(len(name)), strings.NewReader(name)))(h.net.t))
	}
	return a
}

func (h *host) sendFiles(names ...string) api.Message {
	return must.Get(h.try(me, api.Post{Attach: h.attach(names...)}))(h.net.t)
}

// onDisk returns what the whole files of messages hold, in order.
func (h *host) onDisk() string {
	synctest.Wait()
	var all []string
	for _, path := range must.Get(filepath.Glob(h.filesDir + "/*/*/*"))(h.net.t) {
		if filepath.Ext(path) == "" {
			all = append(all, string(must.Get(os.ReadFile(path))(h.net.t)))
		}
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

// recorded counts the messages whose files have a record.
func (h *host) recorded() int {
	id := h.show().ID
	return len(must.Get(store.Read(h.store, func(tx *store.Tx) ([]string, error) { return h.cfg.Files.Messages(tx, id, "", 100), nil }))(h.net.t))
}
