package lab

import (
	"fmt"
	"net/netip"
)

// Kind says how a network is joined to the others.
type Kind int

// The kinds of network. Both NATs drop whatever no host behind them has asked for.
const (
	Public    Kind = iota // public IPv4 addresses, and no firewall
	IPv6                  // public IPv6 addresses, no firewall, and no IPv4
	NAT                   // a home router, which keeps source ports where it can
	RandomNAT             // a new random port for every flow, which defeats hole punching
)

// Network is one switch and its router. Multicast reaches all its hosts, and no others.
type Network struct {
	Uplink netip.Addr // the router's address outside, which a NAT gives to all its hosts

	router  *namespace
	gateway netip.Prefix
	last    netip.Addr // no address is given out twice
}

func (l *Lab) newRouter() *namespace {
	l.t.Helper()
	router := l.newNamespace()
	router.set("ipv4/ip_forward", "1")
	router.set("ipv6/conf/all/forwarding", "1")
	return router
}

// Network adds a network.
func (l *Lab) Network(kind Kind) *Network {
	l.t.Helper()
	l.networks++
	// libp2p advertises and punches only addresses that it takes for public, which rules out
	// IPv4's documentation ranges.
	uplink, inside := "11.0.%d.1/24", "192.168.%d.1/24"
	switch kind {
	case Public:
		inside = "11.1.%d.1/24"
	case IPv6:
		uplink, inside = "3fff:0:%d::1/64", "3fff:1:%d::1/64"
	}
	provider := netip.MustParsePrefix(fmt.Sprintf(uplink, l.networks))
	n := &Network{router: l.newRouter(), gateway: netip.MustParsePrefix(fmt.Sprintf(inside, l.networks))}
	n.Uplink, n.last = provider.Addr().Next(), n.gateway.Addr()

	l.backbone.ip("address add %s dev %s", provider, l.backbone.cable(n.router, "wan"))
	n.router.join("wan", n.Uplink, provider)
	// A bridge without an address of its own takes a port's, and changes it when that host leaves.
	n.router.ip("link add name lan address 02:00:00:00:00:01 up type bridge mcast_snooping 0\naddress add %s dev lan", n.gateway)
	switch kind {
	case NAT:
		n.translate("masquerade")
	case RandomNAT:
		n.translate("masquerade fully-random")
	default:
		l.backbone.ip("route add %s via %s", n.gateway.Masked(), n.Uplink)
	}
	return n
}

// translate makes the router a NAT. If it let a stray packet in, even only to refuse it, that flow
// would take the port which the host's own packet is about to need.
func (n *Network) translate(how string) {
	n.router.nft(`table ip router {
		chain out { type nat hook postrouting priority srcnat; oifname wan %s; }
		chain in { type filter hook input priority filter; iifname wan ct state new drop; }
		chain through { type filter hook forward priority filter; iifname wan ct state new drop; }
	}`, how)
}

// join brings a device up with an address on the gateway's subnet, and routes everything there.
func (ns *namespace) join(device string, addr netip.Addr, gateway netip.Prefix) {
	ns.lab.t.Helper()
	ns.ip("link set %[1]s up\naddress add %[2]s/%[3]d dev %[1]s\nroute add default via %[4]s", device, addr, gateway.Bits(), gateway.Addr())
}
