package door

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"syscall"

	"github.com/rs/zerolog"
	"golang.org/x/net/netutil"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

// Off is the address to listen on if there is to be no page.
const Off = "off"

// State is what a door keeps from one start of its node to the next.
type State struct {
	Listen string `json:"listen"` // as the user asked, so perhaps Off or with port 0
	Bound  string `json:"bound"`
	Prefix string `json:"prefix"`
	Key    string `json:"key"` // from which each browser's own is derived
}

// Config is what a door is opened with.
type Config struct {
	// Listen is a loopback HOST:PORT or Off. Empty means the same as last time, or else 127.0.0.1:0.
	// Port 0 means the last port if that is free, or else any.
	Listen  string
	Last    State
	Origins []string // as ParseOrigin returns them
	Self    api.NodeRef
	Store   *store.Store
	Log     zerolog.Logger
}

// Open binds the page's address. For Off there is no door, and no error.
func Open(c Config) (*Door, error) {
	listen := cmp.Or(c.Listen, c.Last.Listen, "127.0.0.1:0")
	if usertext.Fold(listen) == Off {
		return nil, nil
	}
	at, err := parseListen(listen)
	if err != nil {
		return nil, err
	}
	listener, err := bind(at, c.Last.Bound)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, api.Errorf(api.Conflict, "the page's port %s is already in use; stop what holds it, or choose another with --http", at)
	case err != nil:
		return nil, api.Errorf(api.Invalid, "the page can't listen on %s (%v); choose another address with --http, or --http off", at, err)
	}
	d := &Door{
		state: c.Last, cookie: "dshnode-" + c.Self.ID, boot: rand.Text(), origins: c.Origins, log: c.Log,
		listener: netutil.LimitListener(listener, maxConnections),
	}
	// Open tabs go on asking the old port, whose holder could pass their questions on.
	if bound := listener.Addr().String(); bound != c.Last.Bound {
		d.state = State{Bound: bound, Prefix: strings.ToLower(rand.Text())}
	}
	d.state.Listen, d.state.Key = at.String(), cmp.Or(d.state.Key, rand.Text())
	if d.browsers, err = loadBrowsers(c, d.state.Key); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func bind(at netip.AddrPort, last string) (net.Listener, error) {
	if was, err := netip.ParseAddrPort(last); err == nil && at.Port() == 0 && was.Addr() == at.Addr() {
		if listener, err := net.Listen("tcp", last); err == nil {
			return listener, nil
		}
	}
	return net.Listen("tcp", at.String())
}

func parseListen(listen string) (netip.AddrPort, error) {
	shown := usertext.Excerpt(listen, api.MaxName)
	host, digits, _ := net.SplitHostPort(usertext.Fold(listen)) // if it fails, there are no digits
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return netip.AddrPort{}, api.Errorf(api.Invalid, "the page can't listen on %q; give --http a HOST:PORT such as 127.0.0.1:4180, or off", shown)
	}
	ip, ok := loopback(host)
	if !ok {
		return netip.AddrPort{}, api.Errorf(api.Invalid,
			"the page listens on loopback only, and %q is not; use --http 127.0.0.1:%d, and reach it from elsewhere with `ssh -L` or page.origins", shown, port)
	}
	return netip.AddrPortFrom(ip, uint16(port)), nil
}

// loopback returns the address of a host that can only mean this machine. It looks no name up,
// because whoever owns a name can point it here.
func loopback(host string) (netip.Addr, bool) {
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	ip, err := netip.ParseAddr(host)
	return ip.Unmap(), err == nil && ip.IsLoopback() && ip.Zone() == ""
}
