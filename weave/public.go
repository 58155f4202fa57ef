package weave

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
	ma "github.com/multiformats/go-multiaddr"
	"golang.org/x/net/idna"

	"dshnode/node/api"
)

const resolveEvery = 5 * time.Minute

// publicAddr is an address that the node's person has stated.
type publicAddr struct {
	host  string
	port  uint16
	named bool // host is looked up here, since peers accept no names

	// Guarded by Weave.mu.
	ips    []netip.Addr
	failed bool
}

func parsePublic(texts []string) ([]publicAddr, error) {
	public := make([]publicAddr, len(texts))
	for i, text := range texts {
		host, portText, _ := net.SplitHostPort(strings.TrimSpace(text)) // a failure leaves no port
		port, err := strconv.ParseUint(portText, 10, 16)
		p, usable := publicAddr{host: host, port: uint16(port)}, err == nil && port != 0
		if ip, err := netip.ParseAddr(host); err == nil {
			p.ips, usable = []netip.Addr{ip}, usable && dialable(addrsAt(netip.AddrPortFrom(ip, p.port))[0])
		} else {
			p.host, err = idna.Lookup.ToASCII(host)
			p.named, usable = true, usable && err == nil && strings.Trim(p.host, "0123456789.") != ""
		}
		if !usable {
			return nil, api.Errorf(api.Invalid, "%q can't be a public address; give the HOST:PORT that others reach this node at, such as 203.0.113.7:4100",
				api.Excerpt(text, api.MaxName))
		}
		public[i] = p
	}
	return public, nil
}

// resolvePublic keeps the last good answer for each name through a failure.
func (w *Weave) resolvePublic() {
	for pause := resolveEvery; w.ctx.Err() == nil; w.resolveNow.wait(w.ctx, pause) {
		pause = resolveEvery
		for i := range w.public {
			p := &w.public[i]
			if !p.named {
				continue
			}
			ctx, cancel := context.WithTimeout(w.ctx, helloTimeout)
			ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", p.host)
			cancel()
			slices.SortFunc(ips, netip.Addr.Compare)
			w.mu.Lock()
			if p.failed = err != nil; p.failed {
				pause = maxSearchPause
			} else {
				p.ips = ips
			}
			w.mu.Unlock()
		}
	}
}

// remap drops the router's port mappings, and if on, asks the present router for new ones.
func (w *Weave) remap(on bool) {
	if !w.cfg.PortMapping || w.loopbackOnly() {
		return
	}
	w.mu.Lock()
	old := w.mapper
	w.mapper = nil
	w.mu.Unlock()
	if old != nil {
		_ = old.Close() // the old router may be out of reach
	}
	if on {
		mapper := basichost.NewNATManager(w.swarm())
		w.mu.Lock()
		defer w.mu.Unlock()
		w.mapper = mapper
	}
}

// outerAddrs returns the addresses that are on no interface: relayed, stated and mapped.
func (w *Weave) outerAddrs() (addrs []ma.Multiaddr) {
	w.mu.RLock()
	if relay := w.relayInUse(); relay != nil {
		addrs = append(addrs, circuitAddr(relay.id))
	}
	for _, p := range w.public {
		for _, ip := range p.ips {
			addrs = append(addrs, addrsAt(netip.AddrPortFrom(ip, p.port))...)
		}
	}
	mapper := w.mapper
	w.mu.RUnlock()
	if mapper == nil {
		return addrs
	}
	var mapped []ma.Multiaddr
	for _, listener := range w.swarm().ListenAddresses() {
		if ipOf(listener).Is4() {
			mapped = append(mapped, mapper.GetMapping(listener))
		}
	}
	slices.SortFunc(mapped, ma.Multiaddr.Compare)
	return merged(addrs, mapped)
}
