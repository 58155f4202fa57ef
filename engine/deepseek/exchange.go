package deepseek

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sashabaranov/go-openai"

	"dshnode/node/api"
)

const (
	maxStream   = 128 << 20 // every token comes in some 300 bytes of JSON
	maxRefusal  = 64 << 10
	maxToolCall = 256 // in one answer
)

var (
	errSilent     = errors.New("the server fell silent")
	errTooLong    = errors.New("the model's answer is too long")
	errOverloaded = errors.New("the server ran out of resources")
)

// answer is one whole message of the model's.
type answer struct {
	message
	tokens  api.Tokens
	stopped string // why the turn can't go on from it
}

// exchange is one request and its response. It stands between the library and the network, to see
// what the library hides: Retry-After, silence, and whether a stream ended with [DONE].
type exchange struct {
	server
	request []byte

	quiet      *time.Timer
	body       io.ReadCloser
	left       int // bytes that the response may still have
	status     int
	retryAfter time.Duration
	streaming  bool // a chunk has come
	broken     bool // the body has ended, and the library wanted more
}

func (x *exchange) run(ctx context.Context, alive func()) (a answer, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	x.quiet = time.AfterFunc(x.silence, func() { cancel(errSilent) })
	defer func() {
		x.quiet.Stop()
		if x.body != nil {
			x.body.Close()
		}
		if err != nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
	}()
	config := openai.DefaultConfig(x.key)
	config.BaseURL, config.HTTPClient = x.base, x
	config.EmptyMessagesLimit = math.MaxUint // a busy server sends keep-alive comments for minutes
	stream, err := openai.NewClientWithConfig(config).CreateChatCompletionStream(ctx, openai.ChatCompletionRequest{})
	if err != nil {
		return answer{}, err
	}
	var d draft
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) && !x.broken && x.streaming {
			return d.finish()
		}
		if err == nil {
			x.streaming = true
			alive()
			err = d.add(chunk)
		}
		if err != nil {
			return answer{tokens: d.tokens}, err
		}
	}
}

// Do sends our own encoding of the request; see message. It follows no redirect, so the key and the
// conversation go to the configured server alone.
func (x *exchange) Do(r *http.Request) (*http.Response, error) {
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(x.request)), nil }
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(x.request)), int64(len(x.request))
	response, err := x.transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	x.status, x.retryAfter = response.StatusCode, parseRetryAfter(response.Header.Get("Retry-After"))
	x.body, x.left = response.Body, maxStream
	if x.status >= 300 {
		x.left = maxRefusal
	}
	// The library drops a last line that has no end, even if it is [DONE].
	response.Body = io.NopCloser(io.MultiReader(readFunc(x.read), strings.NewReader("\n"), readFunc(func([]byte) (int, error) {
		x.broken = true
		return 0, io.EOF
	})))
	return response, nil
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(b []byte) (int, error) { return f(b) }

func (x *exchange) read(b []byte) (int, error) {
	if x.left <= 0 {
		return 0, errTooLong
	}
	x.quiet.Reset(x.silence)
	n, err := x.body.Read(b)
	x.left -= n
	if err != nil && !errors.Is(err, io.EOF) && n == 0 {
		x.broken = true
	} else if n > 0 {
		err = nil // the next read says it again, once these bytes have had their chance
	}
	return n, err
}

func parseRetryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return time.Until(at)
	}
	return 0
}
