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

// draft gathers a stream's chunks.
type draft struct {
	content, reasoning []byte
	calls              []*draftCall
	reason             openai.FinishReason
	tokens             api.Tokens
}

type draftCall struct {
	index     int
	id, name  string
	arguments []byte
}

func (d *draft) add(chunk openai.ChatCompletionStreamResponse) error {
	if u := chunk.Usage; u != nil {
		d.tokens = api.Tokens{Input: int64(u.PromptTokens), Output: int64(u.CompletionTokens)}
	}
	for _, choice := range chunk.Choices {
		d.reason = cmp.Or(choice.FinishReason, d.reason)
		d.content = append(d.content, choice.Delta.Content...)
		d.reasoning = append(d.reasoning, choice.Delta.ReasoningContent...)
		for _, part := range choice.Delta.ToolCalls {
			c := d.callOf(part)
			c.id, c.name = cmp.Or(c.id, part.ID), cmp.Or(c.name, part.Function.Name)
			c.arguments = append(c.arguments, part.Function.Arguments...)
			if len(d.calls) > maxToolCall {
				return errTooLong
			}
		}
	}
	return nil
}

// callOf finds the call that a part continues. Some servers give every call the same index, or none,
// so a name under a new id starts a call too.
func (d *draft) callOf(part toolCall) *draftCall {
	var index int
	if part.Index != nil {
		index = *part.Index
	}
	var found *draftCall
	for _, c := range d.calls {
		if c.index == index {
			found = c
		}
	}
	if found == nil || part.Function.Name != "" && part.ID != "" && part.ID != found.id {
		found = &draftCall{index: index}
		d.calls = append(d.calls, found)
	}
	return found
}

func (d *draft) finish() (answer, error) {
	a := answer{message: message{Role: roleAssistant, Content: string(d.content), Reasoning: string(d.reasoning)}, tokens: d.tokens}
	for _, c := range d.calls {
		a.ToolCalls = append(a.ToolCalls, toolCall{
			ID: c.id, Type: openai.ToolTypeFunction, Function: openai.FunctionCall{Name: c.name, Arguments: string(c.arguments)},
		})
	}
	switch {
	case d.reason == "insufficient_system_resource":
		return a, errOverloaded
	case d.reason == openai.FinishReasonContentFilter:
		a.stopped = "the server's content filter stopped the model's answer"
	case d.reason == openai.FinishReasonLength && len(d.calls) == 0: // of a cut call, the model is told
		a.stopped = "the model's answer was cut at its length limit"
	}
	return a, nil
}
