package filespeed

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/v1"

	"dshnode/node/api"
	"dshnode/testnet/must"
	"dshnode/testnet/procs"
)

const room = "release"

// pair is the owner of a room, at far, and a link to it.
type pair struct {
	t           testing.TB
	owner, link *procs.Node
}

func newPair(t testing.TB) pair {
	t.Helper()
	options := procs.OnLoopback(t, "owner")
	options.Listen = far + ":0"
	p := pair{t: t, owner: procs.New(t, options), link: procs.Loopback(t, "link")}
	p.owner.Start()
	p.owner.Pair(p.link)
	p.owner.Run("room", "create", room)
	p.owner.Run("room", "invite", room, "--peer", p.link.Name)
	procs.Await(t, func() error {
		_, err := p.link.Try("send", room, "hello")
		return err
	})
	return p
}

// linkPort is the one on which the link listens, with QUIC and with TCP.
func (p pair) linkPort() string {
	return strings.Split(must.Get(p.link.Client.Status(p.t.Context()))(p.t).Addrs[0], "/")[4] // of /ip4/ADDRESS/udp/PORT
}

// send relies on the promise that a post is committed only after the owner has synced its files.
func (p pair) send(path string) func() io.ReadCloser {
	var m api.Message
	must.OK(p.t, json.Unmarshal([]byte(p.link.Run("send", room, "--file", path, "--json")), &m))
	if m.State != api.Committed {
		p.t.Fatalf("the post is %+v", m)
	}
	return func() io.ReadCloser {
		return withdrawn{must.Get(p.owner.Client.OpenFile(p.t.Context(), room, m.ID, filepath.Base(path)))(p.t), p, m.ID}
	}
}

// withdrawn is a copy that is gone from both nodes once it has been read, as the rivals' are.
type withdrawn struct {
	io.ReadCloser
	from    pair
	message string
}

func (w withdrawn) Close() error {
	err := w.ReadCloser.Close()
	w.from.link.Run("room", "withdraw", room, w.message)
	for _, n := range []*procs.Node{w.from.link, w.from.owner} {
		procs.Await(w.from.t, func() error {
			if warnings := must.Get(n.Client.Status(w.from.t.Context()))(w.from.t).Warnings; len(warnings) > 0 {
				return fmt.Errorf("still erasing: %v", warnings)
			}
			return nil
		})
	}
	return err
}
