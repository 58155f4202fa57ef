package mcp

import (
	"context"
	"io"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"dshnode/node/client"
)

// Serve answers an MCP client on in and out, until in ends or ctx does.
func Serve(ctx context.Context, c *client.Client, version string, in io.Reader, out io.Writer) error {
	server := sdk.NewServer(&sdk.Implementation{Name: "dshnode", Version: version}, nil)
	for _, tool := range Tools(c) {
		server.AddTool(&sdk.Tool{
			Name: tool.Name, Description: tool.Description, InputSchema: tool.Schema,
			Meta: sdk.Meta{"anthropic/alwaysLoad": true}, // or Claude Code hides it behind a search
		}, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			text, err := tool.Call(ctx, req.Params.Arguments)
			if err != nil {
				text = err.Error()
			}
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}, IsError: err != nil}, nil
		})
	}
	return server.Run(ctx, &sdk.IOTransport{Reader: io.NopCloser(in), Writer: keptOpen{out}})
}

// keptOpen is a writer that its owner closes.
type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }
