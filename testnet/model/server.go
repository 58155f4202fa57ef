// Package model is a scripted language model on loopback, for real agent programs to talk to.
//
//	server := model.Start(t, model.Steps(
//		model.Shell("touch made"),
//		model.Call("chat_send", map[string]any{"room": "release", "text": "made it"}),
//		model.Say("done"),
//	))
//
// It speaks chat-completions, Anthropic messages, OpenAI responses and Gemini. A script sees the
// same Request and gives the same Step in all four, so one test can run on every engine. Each
// refuses what its real service is documented to refuse.
package model

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/v1"
)

// The token use that every answer reports.
const (
	InputTokens  = 100
	OutputTokens = 10
)

// Server is a running model. Its methods are safe for concurrent use.
type Server struct {
	URL string // with no path

	t    testing.TB
	done chan struct{}

	mu           sync.Mutex
	script, side Script
	requests     []Request
	unthinking   bool
}

// protocol is one wire format.
type protocol interface {
	parse(r *Request) error
	// check refuses what the real service refuses. Its error is the message of an HTTP 400, and the
	// script is not asked.
	check(r Request) error
	// begin streams the start of an answer, and finish the rest of it.
	begin(s stream, a answer)
	finish(s stream, a answer)
	// fail ends a stream that has begun with an error.
	fail(s stream, a answer, message string)
	// limit refuses for an allowance that is back at until or, if that is zero, for want of money.
	limit(until time.Time) rejection
}

// unstreamed is a protocol whose programs sometimes ask for an answer in one piece.
type unstreamed interface{ whole(a answer) object }

// answer is a Step made concrete: text, a call of a tool that the request offered, or both.
type answer struct {
	id, model string
	text      string
	thought   string
	tool      *tool
	arguments string // JSON
	truncated bool
}

type object = map[string]any

// Start starts a server that stops with the test.
func Start(t testing.TB, script Script) *Server {
	s := &Server{t: t, done: make(chan struct{}), script: script, side: Steps(Say("{}"))}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	s.URL = server.URL
	t.Cleanup(func() {
		close(s.done)
		server.Close()
	})
	return s
}

// Use replaces the script.
func (s *Server) Use(script Script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = script
}

// UseForSide replaces the script for side requests, which by default get an empty JSON object.
func (s *Server) UseForSide(script Script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.side = script
}

// NeverThink serves DeepSeek's models as with thinking off, for a program that sends no reasoning back.
func (s *Server) NeverThink() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unthinking = true
}

// Requests returns every request so far, on any path, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Saw reports whether any request's body has held text, which must need no escaping in JSON.
func (s *Server) Saw(text string) bool {
	return slices.ContainsFunc(s.Requests(), func(r Request) bool { return strings.Contains(string(r.Body), text) })
}

func protocolOf(path string) protocol {
	switch {
	case strings.HasSuffix(path, "/chat/completions"):
		return completions{}
	case strings.HasSuffix(path, "/messages"):
		return messages{}
	case strings.HasSuffix(path, "/responses"):
		return responses{}
	case strings.HasSuffix(path, ":streamGenerateContent"), strings.HasSuffix(path, ":generateContent"):
		return gemini{}
	}
	return nil
}

func (s *Server) serve(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return // the program was stopped
	}
	r := Request{Path: req.URL.Path, Header: req.Header, Body: body}
	p := protocolOf(r.Path)
	if req.Method != http.MethodPost {
		p = nil
	}
	if p != nil {
		if err := p.parse(&r); err != nil {
			s.t.Errorf("model: a request to %s can't be read: %v", r.Path, err)
		}
	}
	s.mu.Lock()
	r.unthinking = s.unthinking
	s.requests = append(s.requests, r)
	script, id := s.script, strconv.Itoa(len(s.requests))
	if r.Side() {
		script = s.side
	}
	s.mu.Unlock()

	if p == nil {
		refuse(w, Step{status: http.StatusNotFound})
		return
	}
	if err := p.check(r); err != nil {
		s.t.Logf("model: refused a request to %s: %v", r.Path, err)
		refuse(w, Fail(http.StatusBadRequest, 0, err.Error()))
		return
	}
	step := script(r)
	a, err := step.resolve(r, id)
	if err != nil {
		s.t.Errorf("model: %v", err)
		step = Step{status: http.StatusBadRequest}
	}
	one, canBeWhole := p.(unstreamed)
	switch {
	case step.limited:
		p.limit(step.until).write(w)
	case step.status != 0:
		refuse(w, step)
	case step.hang, !r.streamed && step.ending == stalled:
		s.hang(req)
	case !r.streamed && step.ending == cut:
		panic(http.ErrAbortHandler)
	case !r.streamed && step.ending == failed:
		refuse(w, Fail(http.StatusInternalServerError, 0, step.problem))
	case !r.streamed && canBeWhole:
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, encode(one.whole(a)))
	default:
		w.Header().Set("Content-Type", "text/event-stream")
		p.begin(stream{w}, a)
		switch step.ending {
		case finished:
			p.finish(stream{w}, a)
		case failed:
			p.fail(stream{w}, a, step.problem)
		case stalled:
			s.hang(req)
		case cut:
		}
	}
}

// hang waits until the program hangs up or the test ends, and drops the connection.
func (s *Server) hang(req *http.Request) {
	select {
	case <-req.Context().Done():
	case <-s.done:
	}
	panic(http.ErrAbortHandler)
}

// refuse writes an error that all four protocols' clients can read.
func refuse(w http.ResponseWriter, step Step) {
	kind, status := "api_error", "INTERNAL"
	switch step.status {
	case http.StatusBadRequest:
		kind, status = "invalid_request_error", "INVALID_ARGUMENT"
	case http.StatusUnauthorized:
		kind, status = "authentication_error", "UNAUTHENTICATED"
	case http.StatusNotFound:
		kind, status = "not_found_error", "NOT_FOUND"
	case http.StatusTooManyRequests:
		kind, status = "rate_limit_error", "RESOURCE_EXHAUSTED"
	}
	if step.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(step.retryAfter))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(step.status)
	fmt.Fprint(w, encode(object{"type": "error", "error": object{
		"type": kind, "code": step.status, "status": status,
		"message": strings.TrimSpace(http.StatusText(step.status) + " " + step.problem),
	}}))
}

// stream writes server-sent events.
type stream struct{ w http.ResponseWriter }

func (s stream) data(text string) {
	fmt.Fprintf(s.w, "data: %s\n\n", text)
	s.w.(http.Flusher).Flush()
}

// event sends an event that has its type both as its name and in its data.
func (s stream) event(kind string, fields object) {
	fields["type"] = kind
	fmt.Fprintf(s.w, "event: %s\n", kind)
	s.data(encode(fields))
}

func encode(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}
