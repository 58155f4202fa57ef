package mcp

import (
	"context"
	"io"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/node/work"
)

// Serve answers an MCP client on in and out, as c's session, until in ends or ctx does.
func Serve(ctx context.Context, c *client.Client, version string, in io.Reader, out io.Writer) error {
	tools := Tools(c)
	server := newServer(version, func(ctx context.Context, tool int, req *sdk.CallToolRequest) *sdk.CallToolResult {
		return result(Call(ctx, tools[tool], req.Params.Arguments))
	})
	return run(ctx, server, in, out)
}

// newServer offers the tools. call is told which one is meant by its place in Tools.
func newServer(version string, call func(context.Context, int, *sdk.CallToolRequest) *sdk.CallToolResult) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "dshnode", Version: version}, nil)
	for i, d := range definitions() {
		server.AddTool(&sdk.Tool{
			Name: d.name, Description: d.description, InputSchema: d.schema, Annotations: d.hints,
			Meta: sdk.Meta{"anthropic/alwaysLoad": true}, // or Claude Code hides it behind a search
		}, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			defer keepAlive(ctx, req)()
			return call(ctx, i, req), nil
		})
	}
	return server
}

// progressEvery is well within the minute after which opencode gives up on a silent call.
const progressEvery = 20 * time.Second

// keepAlive reports progress on a call until stop, if the client has asked for that. A call may wait hours for a person.
func keepAlive(ctx context.Context, req *sdk.CallToolRequest) (stop func()) {
	token := req.Params.GetProgressToken()
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		for n := 1; token != nil && work.Sleep(ctx, progressEvery); n++ {
			_ = req.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: float64(n)}) // the result will fail too
		}
	})
	return func() { cancel(); wg.Wait() }
}

func result(r api.ToolResult) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: r.Text}}, IsError: r.IsError}
}

func run(ctx context.Context, server *sdk.Server, in io.Reader, out io.Writer) error {
	return server.Run(ctx, &sdk.IOTransport{Reader: io.NopCloser(in), Writer: keptOpen{out}})
}

// keptOpen is a writer that its owner closes.
type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }
