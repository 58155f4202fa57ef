package weave

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"dshnode/node/api"
)

const (
	maxAddrs = 16 // in a ticket or a hello
	// bindAttempts is how many free TCP ports are tried, to find one that is free for UDP too.
	bindAttempts = 16

	viaQUIC = "quic"
	viaTCP  = "tcp"
)

func parseListen(listen string) (*net.TCPAddr, error) {
	at, err := net.ResolveTCPAddr("tcp", strings.TrimSpace(listen))
	if err != nil {
		return nil, api.Errorf(api.Invalid, "can't listen on %q (%v); give HOST:PORT, such as 0.0.0.0:4100", listen, err)
	}
	if at.IP == nil {
		at.IP = net.IPv4zero
	}
	return at, nil
}

// bind listens with TCP and QUIC on one port, and returns it as HOST:PORT.
func bind(s *swarm.Swarm, at *net.TCPAddr) (bound string, err error) {
	for range bindAttempts {
		if bound, err = bindBoth(s, at); at.Port != 0 || !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return "", api.Errorf(api.Conflict, "the port of %s is already in use; stop what holds it, or choose another with --listen", at)
	case err != nil:
		return "", api.Errorf(api.Invalid, "can't listen on %s (%v); choose another address with --listen", at, err)
	}
	return bound, nil
}

func bindBoth(s *swarm.Swarm, at *net.TCPAddr) (string, error) {
	tcpAddr, err := manet.FromNetAddr(at)
	if err != nil {
		return "", err
	}
	if err := s.AddListenAddr(tcpAddr); err != nil {
		return "", err
	}
	tcpAddr = s.ListenAddresses()[0]
	ip, port := ma.SplitLast(tcpAddr)
	if err := s.AddListenAddr(ma.StringCast(fmt.Sprintf("%s/udp/%s/quic-v1", ip, port.Value()))); err != nil {
		s.ListenClose(tcpAddr)
		return "", err
	}
	return hostPort(tcpAddr), nil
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
	addrs := slices.DeleteFunc(w.host.Addrs(), func(addr ma.Multiaddr) bool { return !dialable(addr) })
	slices.SortFunc(addrs, func(a, b ma.Multiaddr) int {
		return cmp.Or(nearness(a)-nearness(b), cmp.Compare(hostPort(a), hostPort(b)), cmp.Compare(via(a), via(b)))
	})
	return addrs[:min(len(addrs), maxAddrs)]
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

// dialable accepts an IP address with QUIC or TCP. A host name is refused: looking it up would
// contact a third party on a peer's say-so.
func dialable(addr ma.Multiaddr) bool {
	return via(addr) != "" && !manet.IsIPUnspecified(addr) && !manet.IsIP6LinkLocal(addr)
}

// via names the transport of an address, or returns "" if it is none of ours.
func via(addr ma.Multiaddr) string {
	switch {
	case len(addr) == 0 || addr[0].Code() != ma.P_IP4 && addr[0].Code() != ma.P_IP6:
		return ""
	case len(addr) == 2 && addr[1].Code() == ma.P_TCP:
		return viaTCP
	case len(addr) == 3 && addr[1].Code() == ma.P_UDP && addr[2].Code() == ma.P_QUIC_V1:
		return viaQUIC
	}
	return ""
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
