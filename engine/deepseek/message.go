package deepseek

import (
	"github.com/sashabaranov/go-openai"

	"dshnode/engine"
)

const (
	roleSystem    = openai.ChatMessageRoleSystem
	roleUser      = openai.ChatMessageRoleUser
	roleAssistant = openai.ChatMessageRoleAssistant
	roleTool      = openai.ChatMessageRoleTool
)

type toolCall = openai.ToolCall

// message is the same on the wire and on disk. Unlike the library's, it keeps an empty content:
// servers read a missing one as null, and refuse that.
type message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	Reasoning  string     `json:"reasoning_content,omitempty"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

type request struct {
	Model         string               `json:"model"`
	Messages      []message            `json:"messages"`
	Tools         []openai.Tool        `json:"tools"`
	Stream        bool                 `json:"stream"`
	StreamOptions openai.StreamOptions `json:"stream_options"`
}

func newRequest(model string, messages []message, tools []engine.Tool) request {
	r := request{Model: model, Messages: messages, Stream: true, StreamOptions: openai.StreamOptions{IncludeUsage: true}}
	for _, t := range tools {
		r.Tools = append(r.Tools, openai.Tool{
			Type:     openai.ToolTypeFunction,
			Function: &openai.FunctionDefinition{Name: t.Name, Description: t.Description, Parameters: t.Schema},
		})
	}
	return r
}
