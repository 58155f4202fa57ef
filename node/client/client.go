// Package client calls a node's HTTP API, through the socket in its home or inside its process.
//
// It holds no rules: the node decides everything. Its errors have codes. With api.NoNode the
// request never left, with api.Unanswered it may have been done, and with api.HeldBack it waits for
// a person. When a call's context ends, the error is the context's.
package client

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

// Client speaks to one node as one caller. It is safe for concurrent use, and outlives the node's
// restarts.
type Client struct {
	transport *http.Transport
	header    http.Header // shared by all requests, and never written
	on        string      // the peer that is to run the calls, if any

	shell      bool                        // the node is to say who is calling
	identified atomic.Pointer[http.Header] // what it said
}

// New returns a client of the node that runs in home. It speaks as the session that token belongs
// to or, if token is empty, as the node's person. It connects when it is first used.
func New(home, token string) *Client {
	return Over(func(ctx context.Context) (net.Conn, error) { return dialHome(ctx, home) }, token)
}

// Over is New for a node that dial reaches. dial's errors must have codes.
func Over(dial func(context.Context) (net.Conn, error), token string) *Client {
	return &Client{header: headerFor(token), transport: newTransport(dial)}
}

func headerFor(token string) http.Header {
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {""}}
	if token != "" {
		// Escaping leaves a real token as it is, and lets the node refuse any other.
		header.Set("Authorization", "Bearer "+strings.ToValidUTF8(usertext.Inert(strings.TrimSpace(token)), "?"))
	}
	return header
}

// Close drops the kept connections. The client can still be used.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// request is one call. Each {name} in path is filled from refs, in order.
type request struct {
	method, path string
	refs         []string
	query        url.Values
	body         any
	bytes        io.Reader // a body that is sent as it is
	ofProgram    bool      // it connects a program to the node, and is no command of that program's agent
}

func get(path string, refs ...string) request {
	return request{method: http.MethodGet, path: path, refs: refs}
}

func post(path string, refs ...string) request {
	return request{method: http.MethodPost, path: path, refs: refs}
}

func remove(path string, refs ...string) request {
	return request{method: http.MethodDelete, path: path, refs: refs}
}

func (r request) with(body any) request { r.body = body; return r }

func (r request) where(query url.Values) request { r.query = query; return r }

func (r request) url() (string, error) {
	built, rest := "http://dshnode", r.path
	for _, ref := range r.refs {
		before, name, _ := strings.Cut(rest, "{")
		name, rest, _ = strings.Cut(name, "}")
		if ref == "" {
			return "", api.Errorf(api.Invalid, "no %s was named; give its id or its name", name)
		}
		// Dots are escaped too, or the names "." and ".." would be steps in the path.
		built += before + strings.ReplaceAll(url.PathEscape(ref), ".", "%2E")
	}
	if len(r.query) > 0 {
		rest += "?" + r.query.Encode()
	}
	return built + rest, nil
}

// call makes the request and decodes its answer.
func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	var answer, none T
	resp, err := c.open(ctx, r)
	if err == nil {
		err = decode(ctx, resp, &answer)
	}
	if err != nil {
		return none, err
	}
	return answer, nil
}

// do makes a request whose answer is empty.
func (c *Client) do(ctx context.Context, r request) error {
	_, err := call[struct{}](ctx, c, r)
	return err
}

// open returns the response if it reports success. The caller closes its body.
func (c *Client) open(ctx context.Context, r request) (*http.Response, error) {
	target, err := r.url()
	if err != nil {
		return nil, err
	}
	content := r.bytes
	if r.body != nil {
		raw, err := json.Marshal(r.body) // refuses invalid UTF-8 instead of replacing it
		if err != nil {
			return nil, api.Errorf(api.Invalid, "nothing was sent, because the input is not valid UTF-8; convert it first (%v)", err)
		}
		content = bytes.NewReader(raw)
	}
	req, err := http.NewRequestWithContext(ctx, r.method, target, content)
	if err != nil {
		return nil, err
	}
	if req.Header, err = c.headerOf(ctx, r); err != nil {
		return nil, err
	}
	if c.on != "" && !r.ofProgram {
		req.Header = req.Header.Clone()
		req.Header.Set(api.OnHeader, url.PathEscape(c.on))
	}
	if r.bytes != nil {
		req.Header = req.Header.Clone()
		req.Header.Set("Content-Type", "application/octet-stream")
		req.Header.Set("Expect", "100-continue") // so that a refusal comes before the bytes move
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, broken(ctx, err)
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		return resp, nil
	}
	var refusal api.ErrorBody
	err = decode(ctx, resp, &refusal)
	switch {
	case refusal.Error != nil:
		return nil, refusal.Error
	case api.CodeOf(err) == api.Unanswered:
		return nil, err
	}
	return nil, api.Errorf(api.Invalid, "the node refused the request: %s", resp.Status)
}

// decode reads the whole body, which frees the connection for the next call.
func decode(ctx context.Context, resp *http.Response, into any) error {
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNoContent {
		return nil
	}
	if resp.ContentLength < 0 && resp.StatusCode == http.StatusOK { // a long answer is decoded as it comes
		malformed := json.UnmarshalRead(bufio.NewReaderSize(resp.Body, 64<<10), into, jsontext.AllowDuplicateNames(true))
		if _, err := io.Copy(io.Discard, resp.Body); err != nil {
			return broken(ctx, err)
		}
		return unreadable(malformed)
	}
	raw := bytes.NewBuffer(make([]byte, 0, max(0, resp.ContentLength)+bytes.MinRead))
	if _, err := raw.ReadFrom(resp.Body); err != nil {
		return broken(ctx, err)
	}
	var held api.ErrorBody // the one error that is not a refusal
	if resp.StatusCode == http.StatusAccepted && json.Unmarshal(raw.Bytes(), &held) == nil && held.Error != nil {
		return held.Error
	}
	return unreadable(json.Unmarshal(raw.Bytes(), into))
}

func unreadable(err error) error {
	if err == nil {
		return nil
	}
	return api.Errorf(api.Incompatible, "the node's answer can't be read (%v); if dshnode was upgraded, restart the node", err)
}

// broken explains a call that ended without an answer.
func broken(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if coded, ok := errors.AsType[*api.Error](err); ok {
		return coded
	}
	return api.Errorf(api.Unanswered, "the node went away before it answered, so the request may or may not have been done (%v)", err)
}
