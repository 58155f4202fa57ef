package terminal

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/v1"
)

// opencodeServer is the HTTP server of the opencode that started this process.
type opencodeServer struct {
	address   string
	workspace string
	client    *http.Client
}

// findOpencode returns nil unless the command line names a port.
func findOpencode(commandLine []string, workspace string) *opencodeServer {
	flag := func(name string) (value string) {
		for i, arg := range commandLine {
			if rest, ok := strings.CutPrefix(arg, name+"="); ok {
				value = rest
			} else if arg == name && i+1 < len(commandLine) {
				value = commandLine[i+1]
			}
		}
		return value
	}
	host, port := flag("--hostname"), flag("--port")
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return nil
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	// A transport of its own uses no proxy.
	return &opencodeServer{net.JoinHostPort(host, port), workspace, &http.Client{Transport: &http.Transport{}, Timeout: time.Minute}}
}

// call gets a path into result or, with a body, posts that.
func (s *opencodeServer) call(ctx context.Context, path string, body, result any) error {
	method, raw := http.MethodGet, []byte(nil)
	if body != nil {
		var err error
		if raw, err = json.Marshal(body); err != nil {
			return err
		}
		method = http.MethodPost
	}
	to := url.URL{Scheme: "http", Host: s.address, RawQuery: url.Values{"directory": {s.workspace}}.Encode()}
	var query string
	if to.Path, query, _ = strings.Cut(path, "?"); query != "" {
		to.RawQuery += "&" + query
	}
	req, err := http.NewRequestWithContext(ctx, method, to.String(), bytes.NewReader(raw))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	if password := os.Getenv("OPENCODE_SERVER_PASSWORD"); password != "" {
		req.SetBasicAuth(cmp.Or(os.Getenv("OPENCODE_SERVER_USERNAME"), "opencode"), password)
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s", method, path, resp.Status)
	}
	if result == nil {
		return nil
	}
	return json.NewDecoder(resp.Body).Decode(result)
}

type opencodeConversation struct {
	ParentID string
	Agent    string
	Model    struct{ ID, ProviderID, Variant string }
}

// busy returns the conversations that are in a turn.
func (s *opencodeServer) busy(ctx context.Context) (ids []string, err error) {
	var all map[string]struct{ Type string }
	err = s.call(ctx, "/session/status", nil, &all)
	for id, status := range all {
		if status.Type != "idle" {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// caller returns the conversation that is making a tool call, or "" if that isn't certain. opencode
// doesn't say, and its list of conversations includes other terminals', but only its own are busy.
func (s *opencodeServer) caller(ctx context.Context) string {
	ids, _ := s.busy(ctx) // with an error there are none
	ids = slices.DeleteFunc(ids, func(id string) bool {
		var c opencodeConversation
		return s.call(ctx, "/session/"+id, nil, &c) == nil && c.ParentID != "" // a subagent
	})
	if len(ids) != 1 {
		return ""
	}
	return ids[0]
}

// prompt starts a turn with our own words. It names the conversation's agent, or opencode would leave
// a read-only one, such as plan, for its default.
func (s *opencodeServer) prompt(ctx context.Context, id, text string) error {
	var c opencodeConversation
	if err := s.call(ctx, "/session/"+id, nil, &c); err != nil {
		return err
	}
	body := map[string]any{
		"agent": c.Agent, "model": map[string]string{"providerID": c.Model.ProviderID, "modelID": c.Model.ID},
		"parts": []map[string]string{{"type": "text", "text": text}},
	}
	if c.Model.Variant != "" {
		body["variant"] = c.Model.Variant
	}
	return s.call(ctx, "/session/"+id+"/prompt_async", body, nil)
}
