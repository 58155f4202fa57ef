// Package address says which multiaddresses a node may dial, and reads, builds and merges them. Parse
// and Merge return only dialable addresses, so nothing that a peer says can name a third party.
package address

import (
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// Max is the most addresses in a ticket or a hello.
const Max = 16

// The transports, as Via names them.
const (
	QUIC  = "quic"
	TCP   = "tcp"
	Relay = "relay"
)

// At returns the QUIC and TCP addresses of one port.
func At(at netip.AddrPort) []ma.Multiaddr {
	return []ma.Multiaddr{with(at, "udp/%d/quic-v1"), TCPAt(at)}
}

// TCPAt returns only the second.
func TCPAt(at netip.AddrPort) ma.Multiaddr { return with(at, "tcp/%d") }

func with(at netip.AddrPort, transport string) ma.Multiaddr {
	ip, family := at.Addr().Unmap().WithZone(""), "ip6"
	if ip.Is4() {
		family = "ip4"
	}
	return ma.StringCast(fmt.Sprintf("/%s/%s/"+transport, family, ip, at.Port()))
}

// Parse keeps the addresses that this node can dial, up to Max.
func Parse(texts []string) (addrs []ma.Multiaddr) {
	for _, text := range texts {
		if addr, err := ma.NewMultiaddr(text); err == nil && Dialable(addr) && len(addrs) < Max {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// Strings returns addresses as the text that Parse reads.
func Strings(addrs []ma.Multiaddr) []string {
	texts := make([]string, len(addrs))
	for i, addr := range addrs {
		texts[i] = addr.String()
	}
	return texts
}

// Merge returns the dialable addresses of first and then of second, once each, up to Max.
func Merge(first, second []ma.Multiaddr) (addrs []ma.Multiaddr) {
	for _, addr := range slices.Concat(first, second) {
		if len(addrs) < Max && Dialable(addr) && !ma.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// Without returns the addresses that are not among these.
func Without(addrs, these []ma.Multiaddr) []ma.Multiaddr {
	return slices.DeleteFunc(slices.Clone(addrs), func(addr ma.Multiaddr) bool { return ma.Contains(these, addr) })
}

// Dialable accepts an IP address with QUIC or TCP, or a relay's id. A host name is refused: looking
// it up would contact a third party on a peer's say-so.
func Dialable(addr ma.Multiaddr) bool {
	if relay := RelayOf(addr); relay != "" {
		return addr.Equal(Circuit(relay))
	}
	return Via(addr) != "" && !manet.IsIPUnspecified(addr) && !manet.IsIP6LinkLocal(addr)
}

// Via names the transport of an address, or returns "" if it is none of ours.
func Via(addr ma.Multiaddr) string {
	switch {
	case RelayOf(addr) != "":
		return Relay
	case len(addr) == 0 || addr[0].Code() != ma.P_IP4 && addr[0].Code() != ma.P_IP6:
		return ""
	case len(addr) == 2 && addr[1].Code() == ma.P_TCP:
		return TCP
	case len(addr) == 3 && addr[1].Code() == ma.P_UDP && addr[2].Code() == ma.P_QUIC_V1:
		return QUIC
	}
	return ""
}

// Circuit is the address of a node behind a relay, which it names by id alone. Only the relay's
// own peers can use it, and they know where it is, even after it has moved.
func Circuit(relay peer.ID) ma.Multiaddr {
	return ma.StringCast("/p2p/" + relay.String() + "/p2p-circuit")
}

// RelayOf returns the relay that an address goes through, or "".
func RelayOf(addr ma.Multiaddr) (relay peer.ID) {
	if i := slices.IndexFunc(addr, func(c ma.Component) bool { return c.Code() == ma.P_CIRCUIT }); i > 0 {
		_, relay = peer.SplitAddr(addr[:i])
	}
	return relay
}

// IsRelayed reports whether a connection goes through a relay.
func IsRelayed(conn network.Conn) bool { return Via(conn.RemoteMultiaddr()) == Relay }

// IP returns the IP address in addr, or the zero Addr.
func IP(addr ma.Multiaddr) netip.Addr {
	raw, _ := manet.ToIP(addr) // none is the zero Addr
	ip, _ := netip.AddrFromSlice(raw)
	return ip.Unmap()
}

// HostPort returns addr as a person would write it.
func HostPort(addr ma.Multiaddr) string {
	if _, text, err := manet.DialArgs(addr); err == nil {
		return text
	}
	return addr.String()
}

// SourceFor returns the address that this host sends from to reach addr, or none if there is no
// route. Connecting a UDP socket sends nothing.
func SourceFor(addr ma.Multiaddr) netip.Addr {
	const discardPort = 9
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(IP(addr), discardPort)))
	if err != nil {
		return netip.Addr{}
	}
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr()
}
