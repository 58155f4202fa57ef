package acp_test

import (
	"context"
	"errors"
	"log"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.yaml.in/yaml/v4"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

// The test binary is also the MCP server that programs start, and an agent that misbehaves to order.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "mcp":
		serveTools()
	case "puppet":
		servePuppet()
	default:
		rig.Isolate()
		m.Run()
	}
}

func serveTools() {
	server := mcp.NewServer(&mcp.Implementation{Name: "tools", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "whoami", Description: "Says who called."},
		func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "you are " + os.Getenv("DSHNODE_TOKEN")}}}, nil, nil
		})
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}

func configure(e engine.Engine, settings string) (engine.Engine, error) {
	return e.(engine.Configurable).Configure(func(into any) error {
		return yaml.Load([]byte(settings), into, yaml.WithKnownFields())
	})
}

func newSession(t *testing.T, env []string) engine.Session {
	self, err := os.Executable()
	must.OK(t, err)
	return engine.Session{
		ID: "s", Workspace: t.TempDir(), StateDir: t.TempDir() + "/state", Env: env,
		Tools: []engine.Tool{{Name: "whoami"}},
		MCP:   engine.Server{Name: "dshnode", Command: []string{self, "mcp"}, Env: []string{"DSHNODE_TOKEN=the-token"}},
	}
}

func open(t *testing.T, e engine.Engine, s engine.Session) engine.Agent {
	t.Helper()
	a, err := e.Open(t.Context(), s)
	must.OK(t, err)
	t.Cleanup(func() { must.OK(t, a.Close()) })
	return a
}

// outcome is all that a turn told the node.
type outcome struct {
	engine.Result
	heard   bool
	entries map[api.EntryKind][]string
	asked   []engine.Permission
	spent   api.Tokens
	err     error
}

func run(ctx context.Context, a engine.Agent, allow bool) outcome {
	var mu sync.Mutex
	o := outcome{entries: map[api.EntryKind][]string{}}
	o.Result, o.err = a.Run(ctx, engine.Turn{
		Heard:  func() { o.heard = true },
		Prompt: "A message for you:\nhello",
		Spent:  func(n api.Tokens) { o.spent = n },
		Ask: func(_ context.Context, p engine.Permission) bool {
			mu.Lock()
			defer mu.Unlock()
			o.asked = append(o.asked, p)
			return allow
		},
		Record: func(kind api.EntryKind, _, text string) {
			mu.Lock()
			defer mu.Unlock()
			if kind != "" {
				o.entries[kind] = append(o.entries[kind], text)
			}
		},
	})
	return o
}

func wantReason(t *testing.T, err error, want string) {
	t.Helper()
	failure, ok := errors.AsType[*engine.Failure](err)
	if !ok || !strings.Contains(failure.Reason, want) || strings.Contains(failure.Reason, rig.Key) || strings.Contains(failure.Reason, os.TempDir()) {
		t.Errorf("got %v, want a failure whose reason has %q and no key or path", err, want)
	}
}
