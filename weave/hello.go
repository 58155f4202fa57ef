package weave

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"dshnode/node/api"
)

const (
	protocolVersion = 1
	helloTimeout    = 5 * time.Second
	maxVersion      = 64 // bytes
)

// hello is what each side says first. Every version must be able to read protocol and version.
type hello struct {
	Protocol int      `json:"protocol"`
	Version  string   `json:"version"`
	Name     string   `json:"name"`
	Boot     string   `json:"boot"`
	Addrs    []string `json:"addrs"`
}

func (w *Weave) hello() hello {
	return hello{Protocol: w.protocol, Version: w.cfg.Version, Name: w.cfg.Name, Boot: w.boot, Addrs: w.Addrs()}
}

// vet makes a peer's hello fit to keep and to show, or says why there can be no link.
func (w *Weave) vet(h *hello) (err error) {
	h.Version = fromPeer(h.Version, maxVersion)
	if h.Protocol != w.protocol {
		older := "there"
		if h.Protocol > w.protocol {
			older = "here"
		}
		return incompatibleError{fmt.Errorf("it runs dshnode %s (protocol %d) and this node runs %s (protocol %d); upgrade dshnode %s",
			h.Version, h.Protocol, w.cfg.Version, w.protocol, older)}
	}
	if h.Name, err = api.CleanName("name", h.Name); err != nil {
		return fmt.Errorf("%w: a name that no node can have", errGarbled)
	}
	h.Addrs = addrStrings(parseAddrs(h.Addrs))
	return nil
}

// openLink greets p on conn. A connection alone proves nothing, because a dial succeeds even when
// the other side's gater is about to close it.
func (w *Weave) openLink(ctx context.Context, p *remote, conn network.Conn) error {
	var theirs hello
	s, err := exchange(ctx, conn, linkProtocol, w.hello(), &theirs)
	if err != nil {
		return explainStream(err)
	}
	l, err := w.adopt(p, s, theirs)
	if err != nil {
		_ = s.Reset()
		return err
	}
	w.tasks.Go(l.run)
	return nil
}

// answerLink goes online before it answers, so whoever hears the answer is online on both sides.
func (w *Weave) answerLink(s network.Stream) {
	p := w.remote(s.Conn().RemotePeer().String())
	var theirs hello
	if p == nil || readOpening(s, &theirs) != nil {
		return
	}
	l, err := w.adopt(p, s, theirs)
	if err != nil {
		w.failed(p.ctx, p, err)
		sayLast(s, w.hello())
		return
	}
	if err := writeOpening(s, w.hello()); err != nil {
		l.end(explainStream(err))
	}
	l.run()
}

// sayLast waits for the other side to hang up, since ending the stream first could lose the words.
func sayLast(s network.Stream, v any) {
	if writeOpening(s, v) == nil {
		_, _ = io.CopyN(io.Discard, s, maxOpening)
	}
}
