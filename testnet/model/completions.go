package model

import "github.com/go-json-experiment/json/v1"

// completions is the chat-completions API, as deepseek and opencode use it.
type completions struct{}

func (completions) parse(r *Request) error {
	var body struct {
		Model    string
		Stream   bool
		Messages []struct {
			Role    Role
			Content content
		}
		Tools []struct {
			Function struct {
				Name       string
				Parameters schema
			}
		}
	}
	err := json.Unmarshal(r.Body, &body)
	r.Model, r.streamed = body.Model, body.Stream
	for _, m := range body.Messages {
		r.add(m.Role, m.Content.String())
	}
	for _, t := range body.Tools {
		r.tools = append(r.tools, tool{name: t.Function.Name, schema: t.Function.Parameters})
	}
	return err
}

func (completions) chunk(a answer, choices ...object) object {
	return object{"id": "chatcmpl-" + a.id, "object": "chat.completion.chunk", "created": 1, "model": a.model, "choices": append([]object{}, choices...)}
}

func (c completions) begin(s stream, a answer) {
	delta := object{"role": "assistant", "content": a.text}
	if a.thought != "" {
		delta["reasoning_content"] = a.thought
	}
	if a.tool != nil {
		delta["tool_calls"] = []object{{
			"index": 0, "id": "call_" + a.id, "type": "function", "function": object{"name": a.tool.name, "arguments": ""},
		}}
	}
	s.data(encode(c.chunk(a, object{"index": 0, "delta": delta})))
}

func (c completions) finish(s stream, a answer) {
	delta, reason := object{}, "stop"
	if a.truncated {
		reason = "length"
	}
	if a.tool != nil {
		delta["tool_calls"], reason = []object{{"index": 0, "function": object{"arguments": a.arguments}}}, "tool_calls"
	}
	s.data(encode(c.chunk(a, object{"index": 0, "delta": delta, "finish_reason": reason})))
	last := c.chunk(a)
	last["usage"] = object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}
	s.data(encode(last))
	s.data("[DONE]")
}

// fail is OpenRouter's form, which looks most like success: a last chunk, and then [DONE].
func (c completions) fail(s stream, a answer, message string) {
	last := c.chunk(a, object{"index": 0, "delta": object{"content": ""}, "finish_reason": "error"})
	last["error"] = object{"code": "server_error", "message": message}
	s.data(encode(last))
	s.data("[DONE]")
}
