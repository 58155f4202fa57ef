package weave

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"dshnode/node/api"
)

const (
	maxAddrs = 16 // in a ticket or a hello
	// bindAttempts is how many free TCP ports are tried, to find one that is free for UDP too.
	bindAttempts = 16

	viaQUIC  = "quic"
	viaTCP   = "tcp"
	viaRelay = "relay"
)

func parseListen(listen string) (*net.TCPAddr, error) {
	at, err := net.ResolveTCPAddr("tcp", strings.TrimSpace(listen))
	if err != nil {
		return nil, api.Errorf(api.Invalid, "can't listen on %q (%v); give HOST:PORT, such as 0.0.0.0:4100", listen, err)
	}
	return at, nil
}

// bind listens with TCP and QUIC on one port, and returns it as HOST:PORT. With no host, or ::, that
// is every address of both families.
func (w *Weave) bind(at *net.TCPAddr) (string, error) {
	both := at.IP == nil || at.IP.Equal(net.IPv6unspecified)
	if both {
		at = &net.TCPAddr{IP: net.IPv4zero, Port: at.Port}
	}
	var (
		bound netip.AddrPort
		err   error
	)
	for range bindAttempts {
		if bound, err = bindBoth(w.swarm(), at); at.Port != 0 || !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return "", api.Errorf(api.Conflict, "the port of %s is already in use; stop what holds it, or choose another with --listen", at)
	case err != nil:
		return "", api.Errorf(api.Invalid, "can't listen on %s (%v); choose another address with --listen", at, err)
	case both:
		if _, err := bindBoth(w.swarm(), &net.TCPAddr{IP: net.IPv6unspecified, Port: int(bound.Port())}); err != nil {
			w.cfg.Log.Info().Err(err).Msg("not listening on IPv6")
		}
	}
	return bound.String(), nil
}

func bindBoth(s *swarm.Swarm, at *net.TCPAddr) (bound netip.AddrPort, err error) {
	tcpAddr, err := manet.FromNetAddr(at)
	if err != nil {
		return bound, err
	}
	before := s.ListenAddresses()
	if err := s.AddListenAddr(tcpAddr); err != nil {
		return bound, err
	}
	tcpAddr = without(s.ListenAddresses(), before)[0]
	ip, port := ma.SplitLast(tcpAddr)
	if err := s.AddListenAddr(ma.StringCast(fmt.Sprintf("%s/udp/%s/quic-v1", ip, port.Value()))); err != nil {
		s.ListenClose(tcpAddr)
		return bound, err
	}
	return netip.ParseAddrPort(hostPort(tcpAddr))
}

// addrsAt returns the QUIC and TCP addresses of one port.
func addrsAt(at netip.AddrPort) []ma.Multiaddr {
	ip, family := at.Addr().Unmap().WithZone(""), "ip6"
	if ip.Is4() {
		family = "ip4"
	}
	return []ma.Multiaddr{
		ma.StringCast(fmt.Sprintf("/%s/%s/udp/%d/quic-v1", family, ip, at.Port())),
		ma.StringCast(fmt.Sprintf("/%s/%s/tcp/%d", family, ip, at.Port())),
	}
}

// localAddrs returns the listeners' addresses on the interfaces as they are now. The host's own
// list may be a minute old.
func (w *Weave) localAddrs() (addrs []ma.Multiaddr) {
	for _, listener := range w.swarm().ListenAddresses() {
		if !manet.IsIPUnspecified(listener) {
			addrs = append(addrs, listener)
			continue
		}
		found, _ := manet.ResolveUnspecifiedAddresses([]ma.Multiaddr{listener}, nil) // fails if there is none
		// ::1 would only make tickets longer: whoever could use it can use 127.0.0.1.
		addrs = append(addrs, slices.DeleteFunc(found, func(addr ma.Multiaddr) bool { return ipOf(addr) == netip.IPv6Loopback() })...)
	}
	return slices.DeleteFunc(addrs, func(addr ma.Multiaddr) bool { return !dialable(addr) })
}

// ownAddrs puts first the addresses that work from farthest away, so that the cap spares them.
func (w *Weave) ownAddrs() []ma.Multiaddr {
	nearness := func(addr ma.Multiaddr) int {
		switch {
		case manet.IsPublicAddr(addr):
			return 0
		case manet.IsIPLoopback(addr):
			return 2
		}
		return 1
	}
	local, addrs := w.localAddrs(), w.outerAddrs()
	slices.SortFunc(local, func(a, b ma.Multiaddr) int {
		return cmp.Or(nearness(a)-nearness(b), cmp.Compare(hostPort(a), hostPort(b)), cmp.Compare(via(a), via(b)))
	})
	return merged(addrs, local)
}

// merged returns the dialable addresses of first and then of second, once each, up to the cap.
func merged(first, second []ma.Multiaddr) (addrs []ma.Multiaddr) {
	for _, addr := range slices.Concat(first, second) {
		if len(addrs) < maxAddrs && dialable(addr) && !ma.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

func without(addrs, these []ma.Multiaddr) []ma.Multiaddr {
	return slices.DeleteFunc(slices.Clone(addrs), func(addr ma.Multiaddr) bool { return ma.Contains(these, addr) })
}

// parseAddrs keeps the addresses that this node can dial, up to the cap.
func parseAddrs(texts []string) (addrs []ma.Multiaddr) {
	for _, text := range texts {
		if addr, err := ma.NewMultiaddr(text); err == nil && dialable(addr) && len(addrs) < maxAddrs {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// dialable accepts an IP address with QUIC or TCP, or a relay's id. A host name is refused: looking
// it up would contact a third party on a peer's say-so.
func dialable(addr ma.Multiaddr) bool {
	if relay := relayOf(addr); relay != "" {
		return addr.Equal(circuitAddr(relay))
	}
	return via(addr) != "" && !manet.IsIPUnspecified(addr) && !manet.IsIP6LinkLocal(addr)
}

// via names the transport of an address, or returns "" if it is none of ours.
func via(addr ma.Multiaddr) string {
	switch {
	case relayOf(addr) != "":
		return viaRelay
	case len(addr) == 0 || addr[0].Code() != ma.P_IP4 && addr[0].Code() != ma.P_IP6:
		return ""
	case len(addr) == 2 && addr[1].Code() == ma.P_TCP:
		return viaTCP
	case len(addr) == 3 && addr[1].Code() == ma.P_UDP && addr[2].Code() == ma.P_QUIC_V1:
		return viaQUIC
	}
	return ""
}

// circuitAddr names the relay by its id alone. Only the relay's own peers can use it, and they know
// where it is, even after it has moved.
func circuitAddr(relay peer.ID) ma.Multiaddr {
	return ma.StringCast("/p2p/" + relay.String() + "/p2p-circuit")
}

// relayOf returns the relay that an address goes through, or "".
func relayOf(addr ma.Multiaddr) (relay peer.ID) {
	if i := slices.IndexFunc(addr, func(c ma.Component) bool { return c.Code() == ma.P_CIRCUIT }); i > 0 {
		_, relay = peer.SplitAddr(addr[:i])
	}
	return relay
}

func isRelayed(conn network.Conn) bool { return via(conn.RemoteMultiaddr()) == viaRelay }

func ipOf(addr ma.Multiaddr) netip.Addr {
	raw, _ := manet.ToIP(addr) // none is the zero Addr
	ip, _ := netip.AddrFromSlice(raw)
	return ip.Unmap()
}

func hostPort(addr ma.Multiaddr) string {
	if _, text, err := manet.DialArgs(addr); err == nil {
		return text
	}
	return addr.String()
}

func addrStrings(addrs []ma.Multiaddr) []string {
	texts := make([]string, len(addrs))
	for i, addr := range addrs {
		texts[i] = addr.String()
	}
	return texts
}
