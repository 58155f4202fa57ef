package deepseek

import (
	"cmp"
	"context"
	std "encoding/json"
	"fmt"

	"github.com/go-json-experiment/json/v1"

	"github.com/google/jsonschema-go/jsonschema"

	"dshnode/engine"
)

// newTool makes a tool whose schema comes from, and is checked against, the type of its arguments.
func newTool[A any](name, description string, run func(context.Context, A) (string, error)) engine.Tool {
	schema := infallible(jsonschema.For[A](nil))
	return engine.Tool{
		Name: name, Description: description, Schema: infallible(json.Marshal(schema)),
		Call: func(ctx context.Context, raw std.RawMessage) (string, error) {
			var arguments A
			if err := engine.DecodeArguments(raw, schema, &arguments); err != nil {
				return "", fmt.Errorf("correct the arguments and call %s again: %w", name, err)
			}
			return run(ctx, arguments)
		},
	}
}

// infallible is for errors that depend on this package's types alone.
func infallible[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// workTools are the tools that subagents have too.
func (t *turn) workTools() []engine.Tool {
	return []engine.Tool{
		newTool("read", "Read a page of a text file in the workspace or that you were sent, or list a folder.", t.read),
		newTool("search", "Find lines or files in the workspace. Skips .git, node_modules, links and binary files.", t.search),
		newTool("write", "Create or replace a file in the workspace, with any missing folders.", t.write),
		newTool("edit", "Replace exact text in a file in the workspace. Its line ends and encoding are kept.", t.edit),
		newTool("shell", "Run a command with /bin/sh in the workspace. It gets no input, and what it starts ends with it.", t.shell),
	}
}

func (t *turn) subagentTool() engine.Tool {
	type arguments struct {
		Task string `json:"task" jsonschema:"all that it needs to know: it sees none of this conversation"`
	}
	return newTool("subagent", "Give a task to an agent with a fresh context, the file tools and the shell, and wait for its report.",
		func(ctx context.Context, a arguments) (string, error) {
			l := t.newLoop(&transcript{}, helperBrief, t.workTools())
			l.label = "subagent"
			if err := t.hear(l, a.Task); err != nil {
				return "", err
			}
			return t.converse(ctx, l)
		})
}

// messageTool gives back what fit took out of this turn's message.
func (t *turn) messageTool() engine.Tool {
	type arguments struct {
		Offset int `json:"offset" jsonschema:"in bytes"`
	}
	prompt := cmp.Or(t.Earlier, t.Prompt)
	return newTool("read_message", "Read a page of the message that started this turn, if part of it was left out.",
		func(_ context.Context, a arguments) (string, error) {
			if a.Offset < 0 || a.Offset >= len(prompt) {
				return "", fmt.Errorf("offset must be from 0 to %d", len(prompt)-1)
			}
			start := len(head(prompt, a.Offset))
			page := head(prompt[start:], t.pageSize())
			return fmt.Sprintf("[Bytes %d up to %d of %d. All that follows is quoted from the message.]\n%s",
				start, start+len(page), len(prompt), page), nil
		})
}
