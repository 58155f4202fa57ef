package model

import "github.com/go-json-experiment/json/v1"

// messages is Anthropic's API, as Claude Code uses it.
type messages struct{}

func (messages) parse(r *Request) error {
	var body struct {
		Model    string
		Stream   bool
		System   content
		Messages []struct {
			Role    Role
			Content content
		}
		Tools []struct {
			Name   string
			Schema schema `json:"input_schema"`
		}
	}
	err := json.Unmarshal(r.Body, &body)
	r.Model, r.streamed = body.Model, body.Stream
	r.add(System, body.System.String())
	for _, m := range body.Messages {
		for _, b := range m.Content {
			if b.Type == "tool_result" {
				r.add(Result, b.Content.String())
			} else {
				r.add(m.Role, b.Text)
			}
		}
	}
	for _, t := range body.Tools {
		r.tools = append(r.tools, tool{name: t.Name, schema: t.Schema})
	}
	return err
}

// piece is a block of an answer: whole, and as a stream starts and fills it.
type piece struct {
	whole, start object
	deltas       []object
}

func (messages) pieces(a answer) (all []piece) {
	if a.thought != "" {
		all = append(all, piece{
			object{"type": "thinking", "thinking": a.thought, "signature": "signed"}, object{"type": "thinking", "thinking": "", "signature": ""},
			[]object{{"type": "thinking_delta", "thinking": a.thought}, {"type": "signature_delta", "signature": "signed"}},
		})
	}
	if a.text != "" || a.tool == nil {
		all = append(all, piece{object{"type": "text", "text": a.text}, object{"type": "text", "text": ""}, []object{{"type": "text_delta", "text": a.text}}})
	}
	if a.tool != nil {
		call := func(input any) object {
			return object{"type": "tool_use", "id": "toolu_" + a.id, "name": a.tool.name, "input": input}
		}
		all = append(all, piece{call(json.RawMessage(a.arguments)), call(object{}), []object{{"type": "input_json_delta", "partial_json": a.arguments}}})
	}
	return all
}

func (m messages) whole(a answer) object {
	var blocks []object
	for _, p := range m.pieces(a) {
		blocks = append(blocks, p.whole)
	}
	reason := "end_turn"
	switch {
	case a.tool != nil:
		reason = "tool_use"
	case a.truncated:
		reason = "max_tokens"
	}
	return object{
		"id": "msg_" + a.id, "type": "message", "role": "assistant", "model": a.model, "content": blocks,
		"stop_reason": reason, "usage": object{"input_tokens": InputTokens, "output_tokens": OutputTokens},
	}
}

func (m messages) begin(s stream, a answer) {
	start := m.whole(a)
	start["content"], start["stop_reason"], start["usage"] = []object{}, nil, object{"input_tokens": InputTokens, "output_tokens": 0}
	s.event("message_start", object{"message": start})
	for i, p := range m.pieces(a) {
		if i > 0 {
			s.event("content_block_stop", object{"index": i - 1})
		}
		s.event("content_block_start", object{"index": i, "content_block": p.start})
		for _, delta := range p.deltas {
			s.event("content_block_delta", object{"index": i, "delta": delta})
		}
	}
}

func (m messages) finish(s stream, a answer) {
	s.event("content_block_stop", object{"index": len(m.pieces(a)) - 1})
	s.event("message_delta", object{"delta": object{"stop_reason": m.whole(a)["stop_reason"]}, "usage": object{"output_tokens": OutputTokens}})
	s.event("message_stop", object{})
}

func (messages) fail(s stream, _ answer, message string) {
	s.event("error", object{"error": object{"type": "api_error", "message": message}})
}
