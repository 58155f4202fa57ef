// Package door is the page's listener, and decides which requests reach the page.
//
// It listens on loopback only, where the user's own proxy may present it at the HTTPS origins that they have
// listed. So anyone may be calling, and nothing is stored, logged or kept for a request with no credential.
//
// A browser gets in by opening a single-use address, which it exchanges for a
// credential in two parts: a path prefix and a cookie. Both are needed. Browsers send a host's
// cookies to all of its ports, so the cookie is confined to the prefix, which no other local server
// knows; and an address shows in history and screenshots, where the cookie does not.
//
// Whoever takes the port while the node is down may be sent both, so the cookie ends with the node. To
// get the next one, a browser keeps a key that it never sends: see key.go. Cookie and key are that browser's
// alone, and work at one origin, until it is shut out.
package door

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

const (
	headerTimeout = 30 * time.Second
	idleTimeout   = 2 * time.Minute
	maxHeaders    = 64 << 10 // loopback's cookies include those of every other local server
	// maxConnections keeps a flood from taking the file descriptors that the store and the peers need.
	maxConnections = 512
)

// Door is a bound listener and its guards.
type Door struct {
	state       State
	cookie      string // the name of this node's cookie
	boot        string // tells this start of the node from every other
	listener    net.Listener
	codes       codes
	origins     []string
	browsers    *browsers
	crossOrigin http.CrossOriginProtection
	log         zerolog.Logger
}

// State returns what to pass to the next Open, so that open tabs go on working. It is secret.
func (d *Door) State() State { return d.state }

// Serve lets requests through to page, without their prefix, until ctx ends. It returns once every
// request has ended.
func (d *Door) Serve(ctx context.Context, page http.Handler) {
	var conns sync.WaitGroup
	server := &http.Server{
		Handler:                      d.guard(page),
		ReadHeaderTimeout:            headerTimeout,
		MaxHeaderBytes:               maxHeaders,
		IdleTimeout:                  idleTimeout,
		DisableGeneralOptionsHandler: true, // it would answer without the guards
		BaseContext:                  func(net.Listener) context.Context { return ctx },
		ErrorLog:                     slog.NewLogLogger(zerolog.NewSlogHandler(d.log), slog.LevelError),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				conns.Add(1)
			case http.StateClosed, http.StateHijacked:
				conns.Done()
			default:
			}
		},
	}
	defer context.AfterFunc(ctx, d.Close)()
	if err := server.Serve(d.listener); ctx.Err() == nil {
		d.log.Error().Err(err).Msg("the page no longer takes connections; restart the node")
	}
	_ = server.Close() // its error would be the listener's, which is closed
	conns.Wait()
}

// Close frees the port. It may be called more than once.
func (d *Door) Close() { _ = d.listener.Close() }
