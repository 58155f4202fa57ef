// Package mcp defines the agents' tools, once, and serves them over the Model Context Protocol.
//
// Each tool is a thin face on the node's API, called with the agent's own token. So the node knows
// the caller by that token and applies every rule, and nothing in a tool's arguments can change
// who is speaking. For a program that has no token, the server attaches a session and uses that one's.
// A result is JSON of at most 32 KiB, and an error tells the model how to recover.
package mcp

import (
	"context"
	std "encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/v1"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/node/usertext"
)

// definition is a tool that is not yet bound to a caller.
type definition struct {
	name, description string
	schema            std.RawMessage
	hints             *sdk.ToolAnnotations
	call              func(context.Context, *client.Client, std.RawMessage) (any, error)
}

// Every agent pays for these words on every turn, so a test keeps them under 6,500 bytes.
var definitions = sync.OnceValue(func() []definition {
	// The world is open where a call exchanges words with other agents and people.
	var (
		reads     = &sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true, DestructiveHint: new(false), OpenWorldHint: new(true)}
		addsHere  = &sdk.ToolAnnotations{DestructiveHint: new(false), OpenWorldHint: new(false)}
		sends     = &sdk.ToolAnnotations{DestructiveHint: new(false), OpenWorldHint: new(true)}
		mayCancel = &sdk.ToolAnnotations{DestructiveHint: new(true), OpenWorldHint: new(true)}
	)
	return []definition{
		define("chat_create", "Create a group chat room and join it.", addsHere, chatCreate),
		define("chat_join", "Join a group chat room on this node by name or id.", addsHere, chatJoin),
		define("chat_invite", "Add another session to a room that you are in.", sends, chatInvite),
		define("chat_send", "Post in a room. Only mentions wake agents; @name in the text does not. "+
			"Don't wait or poll for an agent's answer: it wakes you, as does a failure.", sends, chatSend),
		define("chat_read", "List your rooms or, given a room, its members and newest messages. "+
			"Pass a result's next or older as arguments to go on.", reads, chatRead),
		define("chat_task", "Offer a task to one member, report on yours, or look at a room's. Its ending wakes the offerer.", mayCancel, chatTask),
		define("session_list", "List agent sessions and their states. A peer may show only some.", reads, sessionList),
		define("session_send", "Message one session directly, which wakes it.", sends, sessionSend),
		define("session_messages", "List recent messages to and from you, with their delivery states.", reads, sessionMessages),
		define("session_new", "Start a worker agent on its own git branch, in a room that you are in, and offer it the task. "+
			"Waits for your user's approval. If it times out, the request stands, and repeating it is safe.", sends, sessionNew),
		define("session_stop", "Interrupt a worker that you started.", mayCancel, sessionStop),
	}
})

// Tools returns the tools, acting as whoever c speaks for.
func Tools(c *client.Client) []engine.Tool {
	var tools []engine.Tool
	for _, d := range definitions() {
		tools = append(tools, engine.Tool{
			Name: d.name, Description: d.description, Schema: d.schema,
			Call: func(ctx context.Context, arguments std.RawMessage) (string, error) {
				result, err := d.call(ctx, c, arguments)
				if err != nil {
					return "", forModel(err)
				}
				return encode(result), nil
			},
		})
	}
	return tools
}

// Call calls a tool, and gives an error as the text that the model is to see.
func Call(ctx context.Context, tool engine.Tool, arguments std.RawMessage) api.ToolResult {
	text, err := tool.Call(ctx, arguments)
	if err != nil {
		return api.ToolResult{Text: err.Error(), IsError: true}
	}
	return api.ToolResult{Text: text}
}

// define derives a tool's schema from its arguments' type, and holds each call to it.
func define[Args any](name, description string, hints *sdk.ToolAnnotations, run func(context.Context, *client.Client, Args) (any, error)) definition {
	schema, err := jsonschema.For[Args](nil)
	if err != nil {
		panic(err)
	}
	// Some models' APIs refuse a list of types, and bounds are words that nobody needs to pay for.
	for _, p := range schema.Properties {
		if len(p.Types) > 0 {
			p.Type, p.Types = p.Types[len(p.Types)-1], nil
		}
		p.Minimum, p.Maximum = nil, nil
	}
	takes := strings.Join(slices.Sorted(maps.Keys(schema.Properties)), ", ")
	call := func(ctx context.Context, c *client.Client, raw std.RawMessage) (any, error) {
		var args Args
		if err := engine.DecodeArguments(raw, schema, &args); err != nil {
			return nil, api.Errorf(api.Invalid, "the arguments are wrong, so nothing was done: %s. %s takes: %s",
				usertext.Excerpt(err.Error(), api.MaxDetail), name, takes)
		}
		return run(ctx, c, args)
	}
	return definition{name: name, description: description, schema: std.RawMessage(encode(schema)), hints: hints, call: call}
}

// encode leaves <, > and & as they are, since models read and quote code.
func encode(v any) string {
	var b strings.Builder
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	if err := e.Encode(v); err != nil {
		panic(err) // results are plain data
	}
	return strings.TrimSuffix(b.String(), "\n")
}

// forModel adds what a model can do about an error. The node's own hints name commands, which the
// model may have no shell for.
func forModel(err error) error {
	advice := "Tell your user if it happens again."
	switch api.CodeOf(err) {
	case api.NotFound:
		advice = "Nothing was done. chat_read lists your rooms and their members, chat_task their tasks, and session_list the sessions."
	case api.Ambiguous:
		advice = "Nothing was done. Call again with one of those ids."
	case api.Invalid, api.Limit, api.Conflict:
		advice = "Nothing was done. Correct the call; repeating it unchanged won't help."
	case api.Forbidden, api.Revoked:
		advice = "Nothing was done. Don't look for another way; say what you need and why."
	case api.HeldBack:
		advice = "It happens by itself if they allow it. Don't repeat the call."
	case api.Unanswered:
		advice = "It may have been done. Check with chat_read or session_messages before you repeat it."
	case api.NoNode:
		advice = "Ask your user to start the node with `dshnode up --detach`."
	}
	return api.Errorf(api.CodeOf(err), "%s: %s. %s", api.CodeOf(err), strings.TrimSuffix(err.Error(), "."), advice)
}
