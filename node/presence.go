package node

import (
	"cmp"
	"fmt"
	"net"
	"os"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/web/door"
	"dshnode/weave"
)

const (
	presenceKey   = store.Key("n/presence")
	allInterfaces = ":0"
)

// presence is the name and addresses under which the node last started.
type presence struct {
	Name   string     `json:"name"`
	Listen string     `json:"listen"` // as the user asked, so perhaps with port 0
	Port   string     `json:"port"`   // as bound
	Page   door.State `json:"page"`
}

// overlay returns p with what the user asks for now, and with the defaults for whatever is left.
func (p presence) overlay(o Options) (presence, error) {
	p.Name, p.Listen = cmp.Or(o.Name, p.Name), cmp.Or(o.Listen, p.Listen, allInterfaces)
	if p.Name != "" {
		return p, nil
	}
	host, err := os.Hostname()
	if err == nil {
		p.Name, err = api.CleanName("host's name", host)
	}
	if err != nil {
		return p, fmt.Errorf("%w; name the node with --name", err)
	}
	return p, nil
}

// openWeave binds the address for peers, and returns what to remember if the start succeeds.
func (n *Node) openWeave(cfg config, o Options) (presence, error) {
	p, err := store.Read(n.store, func(tx *store.Tx) (presence, error) {
		last, _ := store.Get[presence](tx, presenceKey)
		return last.overlay(o)
	})
	if err != nil {
		return p, err
	}
	open := func(listen string) (err error) {
		n.weave, err = weave.New(weave.Config{
			Home: n.home.dir, Name: p.Name, Version: o.Version, Listen: listen,
			Store: n.store, Log: n.logOf("weave"), Blocked: o.Blocked,
			NoMDNS: !cfg.mdns, NoDHT: !cfg.dht, PortMapping: cfg.portMapping, PublicAddresses: cfg.publicAddresses,
		})
		return err
	}
	// Peers know the node by its last port, so that is the best of the free ones.
	if host, port, _ := net.SplitHostPort(p.Listen); port == "0" && p.Port != "" {
		if err = open(net.JoinHostPort(host, p.Port)); err == nil {
			return p, nil
		}
		n.log.Warn().Str("port", p.Port).Msg("the port of the last start can't be used; taking a free one")
	}
	if err := open(p.Listen); err != nil {
		return p, err
	}
	_, p.Port, _ = net.SplitHostPort(n.weave.Listen())
	return p, nil
}

// remember stores p. A full disk is no reason not to start: the node can still serve reads.
func (n *Node) remember(p presence) error {
	err := n.store.Update(func(tx *store.Tx) error {
		if last, _ := store.Get[presence](tx, presenceKey); last != p {
			tx.Put(presenceKey, p)
		}
		return nil
	})
	if api.CodeOf(err) == api.DiskFull {
		n.log.Warn().Err(err).Msg("the node's name and address are not remembered")
		return nil
	}
	return err
}
