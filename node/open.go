package node

import (
	"cmp"
	"context"
	"fmt"
	"net"

	"dshnode/node/api"
	"dshnode/node/backup"
	"dshnode/node/config"
	"dshnode/node/home"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/node/web/door"
	"dshnode/weave"
)

// open does every part of a start that can fail. Nothing answers or runs yet.
func (n *Node) open(ctx context.Context) (err error) {
	for _, step := range []func() error{n.openHome, n.openStore, n.openWeave, n.openDoor, n.wire} {
		if err := step(); err != nil {
			return err
		}
	}
	if n.socket, err = n.home.Listen(); err != nil {
		return err
	}
	n.onClose(n.socket.Remove)
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := backup.BeginEpoch(n.store, n.bridge, n.rooms, n.approvals, n.guard); err != nil {
		return fmt.Errorf("finish the restore: %w", err)
	}
	if err := cmp.Or(n.bridge.Recover(), n.workers.Recover()); err != nil {
		return fmt.Errorf("recover the sessions: %w", err)
	}
	if err := n.started.Save(n.store); api.CodeOf(err) == api.DiskFull { // the node can still serve reads
		n.options.Log.Warn().Err(err).Msg("the node's name and address are not remembered")
	} else if err != nil {
		return err
	}
	n.stamper.Renew()
	return nil
}

func (n *Node) openHome() (err error) {
	o := &n.options
	if o.Name != "" {
		if o.Name, err = naming.Clean("node name", o.Name); err != nil {
			return err
		}
	}
	if n.home, err = home.Lock(o.Home); err != nil {
		return err
	}
	n.onClose(n.home.Unlock)
	if err := backup.CheckWhole(n.home); err != nil {
		return err
	}
	if n.config, err = config.Load(n.home.File(home.ConfigFile)); err != nil {
		return err
	}
	n.engines, err = n.config.Switch(n.home, o.engines())
	return err
}

func (n *Node) openStore() (err error) {
	if n.store, err = store.Open(store.Options{Dir: n.home.File(home.StoreDir), Log: n.logOf("store"), Meter: n.metrics}); err != nil {
		return err
	}
	n.onClose(n.store.Close)
	last, err := n.home.Recall(n.store)
	if err != nil {
		return err
	}
	if n.started, err = last.With(n.options.Name, n.options.Listen); err != nil {
		return err
	}
	n.stamper = home.Stamper{Home: n.home, Store: n.store, Log: n.options.Log}
	return backup.NoticeCopy(n.stamper)
}

// openWeave binds the address for peers. They know the node by its last port, so that is the best of the free ones.
func (n *Node) openWeave() error {
	if host, port, _ := net.SplitHostPort(n.started.Listen); port == "0" && n.started.Port != "" {
		if n.listen(net.JoinHostPort(host, n.started.Port)) == nil {
			return nil
		}
		n.options.Log.Warn().Str("port", n.started.Port).Msg("the port of the last start can't be used; taking a free one")
	}
	return n.listen(n.started.Listen)
}

func (n *Node) listen(address string) (err error) {
	n.weave, err = weave.New(weave.Config{
		Home: n.home.Dir, Name: n.started.Name, Version: n.options.Version, Listen: address,
		Store: n.store, Log: n.logOf("weave"), Blocked: n.options.Blocked,
		NoMDNS: !n.config.MDNS, NoDHT: !n.config.DHT, PortMapping: n.config.PortMapping, PublicAddresses: n.config.PublicAddresses,
	})
	if err != nil {
		return err
	}
	n.onClose(n.weave.Close)
	_, n.started.Port, _ = net.SplitHostPort(n.weave.Listen())
	return nil
}

func (n *Node) openDoor() (err error) {
	n.door, err = door.Open(door.Config{
		Listen: n.options.HTTP, Last: n.started.Page, Origins: n.config.PageOrigins, Self: n.weave.Self(), Store: n.store, Log: n.logOf("page"),
	})
	if n.door == nil {
		n.started.Page = door.State{Listen: door.Off}
		return err
	}
	n.onClose(func() error { n.door.Close(); return nil })
	n.started.Page = n.door.State()
	return nil
}
