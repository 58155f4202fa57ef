package client

import (
	"context"
	"net"
	"net/http"
	"time"
)

// newTransport returns a transport whose every connection comes from dial.
//
// http.Transport repeats a change only if no byte of it was written, as on a connection that a
// stopped node has closed. That holds only while no request has an Idempotency-Key header.
func newTransport(dial func(context.Context) (net.Conn, error)) *http.Transport {
	return &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		DisableCompression:  true,
		MaxIdleConnsPerHost: 256,         // so that many concurrent callers each find a connection
		IdleConnTimeout:     time.Minute, // the node never closes those of a client that is left open

		ExpectContinueTimeout: time.Minute,
	}
}
