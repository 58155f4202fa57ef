package client

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxIdle is how many concurrent callers each find a kept connection.
	maxIdle = 256
	// maxKept frees the connections of a client that is never closed. The node would keep them for good.
	maxKept = time.Minute
	// smallRequest is always taken whole by the node, even if it refuses it.
	smallRequest = 16 << 10
)

// transport makes each request on its caller's goroutine. http.Transport passes it through two more,
// which on a local socket takes about as long as the disk's sync.
type transport struct {
	dial func(context.Context) (net.Conn, error)

	mu     sync.Mutex
	idle   []*connection
	expiry *time.Timer // set while there may be idle ones
}

type connection struct {
	net.Conn
	in  *bufio.Reader
	out *bufio.Writer
}

// roundTrip repeats a request only where a kept connection had gone stale, and the node can't have
// acted on it.
func (t *transport) roundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	req.Close = sizeOf(req) > smallRequest
	for ctx.Err() == nil {
		c, kept, err := t.connect(ctx, !req.Close)
		if err != nil {
			return nil, err
		}
		unwatch := context.AfterFunc(ctx, func() { _ = c.Close() })
		resp, repeatable, err := c.exchange(req)
		if err == nil {
			resp.Body = &body{ReadCloser: resp.Body, release: func(drained bool) {
				if !unwatch() || !drained || req.Close || resp.Close || !t.keep(c) {
					_ = c.Close()
				}
			}}
			return resp, nil
		}
		unwatch()
		_ = c.Close()
		if !kept || !repeatable {
			return nil, err
		}
		if req.GetBody != nil {
			req.Body, _ = req.GetBody() // it is in memory
		}
	}
	return nil, ctx.Err()
}

// sizeOf counts the parts that a caller can make long.
func sizeOf(req *http.Request) int {
	size := int(req.ContentLength) + len(req.URL.Path) + len(req.URL.RawQuery)
	for _, values := range req.Header {
		size += len(values[0])
	}
	return size
}

func (c *connection) exchange(req *http.Request) (resp *http.Response, repeatable bool, err error) {
	send := func() error { return errors.Join(req.Write(c.out), c.out.Flush()) }
	if req.Close {
		// The node may refuse a large request before it has read it. If sending fails, so does the read.
		go send() //nolint:errcheck // as above
	} else if err := send(); err != nil {
		return nil, true, err
	}
	resp, err = http.ReadResponse(c.in, req)
	return resp, req.Method == http.MethodGet, err
}

func (t *transport) connect(ctx context.Context, reuse bool) (c *connection, kept bool, err error) {
	t.mu.Lock()
	if last := len(t.idle) - 1; reuse && last >= 0 {
		c, t.idle = t.idle[last], t.idle[:last]
	}
	t.mu.Unlock()
	if c != nil {
		return c, true, nil
	}
	conn, err := t.dial(ctx)
	if err != nil {
		return nil, false, err
	}
	return &connection{conn, bufio.NewReader(conn), bufio.NewWriter(conn)}, false, nil
}

func (t *transport) keep(c *connection) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.idle) == maxIdle {
		return false
	}
	t.idle = append(t.idle, c)
	if t.expiry == nil {
		t.expiry = time.AfterFunc(maxKept, t.closeIdle)
	}
	return true
}

func (t *transport) closeIdle() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.idle {
		_ = c.Close()
	}
	if t.expiry != nil {
		t.expiry.Stop()
	}
	t.idle, t.expiry = nil, nil
}

// body gives its connection back when it is closed. It never waits for the rest of a stream, and
// may be closed during a read.
type body struct {
	io.ReadCloser
	drained atomic.Bool
	once    sync.Once
	release func(drained bool)
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.drained.Store(errors.Is(err, io.EOF))
	return n, err
}

func (b *body) Close() error {
	b.once.Do(func() { b.release(b.drained.Load() || b.ReadCloser == http.NoBody) })
	return nil
}
