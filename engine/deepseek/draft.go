package deepseek

import (
	"cmp"

	"github.com/sashabaranov/go-openai"

	"dshnode/node/api"
)

// draft gathers a stream's chunks.
type draft struct {
	content, reasoning []byte
	calls              []*draftCall
	reason             openai.FinishReason
	tokens             api.Tokens
}

type draftCall struct {
	index     int
	id, name  string
	arguments []byte
}

func (d *draft) add(chunk openai.ChatCompletionStreamResponse) error {
	if u := chunk.Usage; u != nil {
		d.tokens = api.Tokens{Input: int64(u.PromptTokens), Output: int64(u.CompletionTokens)}
	}
	for _, choice := range chunk.Choices {
		d.reason = cmp.Or(choice.FinishReason, d.reason)
		d.content = append(d.content, choice.Delta.Content...)
		d.reasoning = append(d.reasoning, choice.Delta.ReasoningContent...)
		for _, part := range choice.Delta.ToolCalls {
			c := d.callOf(part)
			c.id, c.name = cmp.Or(c.id, part.ID), cmp.Or(c.name, part.Function.Name)
			c.arguments = append(c.arguments, part.Function.Arguments...)
			if len(d.calls) > maxToolCall {
				return errTooLong
			}
		}
	}
	return nil
}

// callOf finds the call that a part continues. Some servers give every call the same index, or none,
// so a name under a new id starts a call too.
func (d *draft) callOf(part toolCall) *draftCall {
	var index int
	if part.Index != nil {
		index = *part.Index
	}
	var found *draftCall
	for _, c := range d.calls {
		if c.index == index {
			found = c
		}
	}
	if found == nil || part.Function.Name != "" && part.ID != "" && part.ID != found.id {
		found = &draftCall{index: index}
		d.calls = append(d.calls, found)
	}
	return found
}

func (d *draft) finish() (answer, error) {
	a := answer{message: message{Role: roleAssistant, Content: string(d.content), Reasoning: string(d.reasoning)}, tokens: d.tokens}
	for _, c := range d.calls {
		a.ToolCalls = append(a.ToolCalls, toolCall{
			ID: c.id, Type: openai.ToolTypeFunction, Function: openai.FunctionCall{Name: c.name, Arguments: string(c.arguments)},
		})
	}
	switch {
	case d.reason == "insufficient_system_resource":
		return a, errOverloaded
	case d.reason == openai.FinishReasonContentFilter:
		a.stopped = "the server's content filter stopped the model's answer"
	case d.reason == openai.FinishReasonLength && len(d.calls) == 0: // of a cut call, the model is told
		a.stopped = "the model's answer was cut at its length limit"
	}
	return a, nil
}
