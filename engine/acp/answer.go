package acp

import (
	sdk "github.com/coder/acp-go-sdk"

	"dshnode/engine"
)

// finalWords finds a turn's answer among its updates, which must be the model's own.
type finalWords struct {
	engine.Draft
	lastOnly bool // a new message replaces the one before it
	message  sdk.MessageId
	// overtaken says that a tool has shown life since the words so far. That may be one which was left running, so
	// they stay the answer unless another message follows.
	overtaken bool
}

func (w *finalWords) see(u sdk.SessionUpdate) {
	switch chunk := u.AgentMessageChunk; {
	case u.ToolCall != nil, u.AgentThoughtChunk != nil && extension[bool](u.AgentThoughtChunk.Meta, "retry"):
		w.Reset()
	case u.ToolCallUpdate != nil, u.Plan != nil:
		w.overtaken = true
	case chunk != nil && !fromSubagent(chunk.Meta):
		var id sdk.MessageId
		if chunk.MessageId != nil {
			id = *chunk.MessageId
		}
		switch another := id != w.message; {
		case another && w.lastOnly, w.overtaken && (another || id == ""):
			w.Reset()
		case another:
			w.Add("\n\n")
		}
		w.message, w.overtaken = id, false
		w.Add(blockText(chunk.Content))
	}
}

// fromSubagent reads the mark of claude-agent-acp, whose subagents speak in their parent's conversation.
func fromSubagent(meta sdk.Meta) bool {
	return extension[struct{ ParentToolUseID string }](meta, "claudeCode").ParentToolUseID != ""
}
