package acp

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/v1"

	"dshnode/engine/proc"
	"dshnode/node/api"
)

const (
	openCodeUser = "dshnode"
	pollEvery    = 500 * time.Millisecond
	queryLimit   = 5 * time.Second
)

// openCodeServer is the HTTP server that `opencode acp` runs for itself. Only there does it say that it sleeps
// before a retry, which may be for days, or that an answer was cut at the limit of tokens.
type openCodeServer struct{ address, password, workspace string }

// newOpenCodeServer tells the program where to listen. It returns nil for a command that may not take the flags.
func newOpenCodeServer(p *proc.Program) (*openCodeServer, error) {
	if p.Command[len(p.Command)-1] != "acp" {
		return nil, nil
	}
	free, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	s := &openCodeServer{address: free.Addr().String(), password: rand.Text(), workspace: p.Dir}
	p.Command = slices.Concat(p.Command, []string{"--hostname", "127.0.0.1", "--port", strconv.Itoa(free.Addr().(*net.TCPAddr).Port)})
	p.Env = slices.Concat(p.Env, []string{"OPENCODE_SERVER_USERNAME=" + openCodeUser, "OPENCODE_SERVER_PASSWORD=" + s.password})
	return s, free.Close()
}

// get leaves into alone if there is no answer: the turn can do without one.
func (s *openCodeServer) get(ctx context.Context, path string, query url.Values, into any) {
	ctx, cancel := context.WithTimeout(ctx, queryLimit)
	defer cancel()
	query.Set("directory", s.workspace)
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://%s%s?%s", s.address, path, query.Encode()), nil)
	if err != nil {
		return
	}
	r.SetBasicAuth(openCodeUser, s.password)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	if err != nil {
		return
	}
	defer response.Body.Close()
	_ = json.NewDecoder(io.LimitReader(response.Body, maxLine)).Decode(into)
}

// follow tells a turn of its conversation's status, until it ends.
func (s *openCodeServer) follow(t *turn) {
	for {
		select {
		case <-t.ctx.Done():
			return
		case <-time.After(pollEvery):
		}
		var all map[string]struct {
			Type, Message string
			Next          int64
		}
		s.get(t.ctx, "/session/status", url.Values{}, &all)
		status := all[string(t.conversation)]
		t.mu.Lock()
		if !t.ended && (status.Type == "busy" || status.Type == "retry") {
			t.health.taken = true
		}
		if status.Type == "retry" {
			t.retrying(status.Message, time.UnixMilli(status.Next))
		}
		t.mu.Unlock()
	}
}

// review tells a turn, whose prompt was sent at began and has been answered, what it left in the conversation.
func (s *openCodeServer) review(t *turn, began time.Time) {
	var last []struct {
		Info struct {
			Finish string
			Time   struct{ Created int64 }
		}
	}
	s.get(context.WithoutCancel(t.ctx), "/session/"+url.PathEscape(string(t.conversation))+"/message", url.Values{"limit": {"1"}}, &last)
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(last) == 1 && last[0].Info.Time.Created >= began.UnixMilli() {
		t.health.taken, t.health.truncated = true, last[0].Info.Finish == "length"
	}
}

// tokens adds up the requests of a turn whose prompt was sent at began. Over ACP, opencode reports only the last.
func (s *openCodeServer) tokens(t *turn, began time.Time) (sum api.Tokens) {
	const few, most = 8, 2048
	for limit := few; limit <= most; limit *= 4 {
		var latest []struct {
			Info struct {
				Time   struct{ Created int64 }
				Tokens struct {
					Input, Output, Reasoning int64
					Cache                    struct{ Read, Write int64 }
				}
			}
		}
		s.get(context.WithoutCancel(t.ctx), "/session/"+url.PathEscape(string(t.conversation))+"/message", url.Values{"limit": {strconv.Itoa(limit)}}, &latest)
		if len(latest) == 0 {
			break
		}
		ours := 0
		sum = api.Tokens{}
		for _, m := range latest {
			if used := m.Info.Tokens; m.Info.Time.Created >= began.UnixMilli() {
				ours++
				sum = sum.Plus(api.Tokens{Input: used.Input + used.Cache.Read + used.Cache.Write, Output: used.Output + used.Reasoning})
			}
		}
		if ours < limit {
			break
		}
	}
	return sum
}
