package model

import (
	"fmt"
	"maps"

	"github.com/go-json-experiment/json/v1"
)

// responses is OpenAI's responses API, as Codex uses it.
type responses struct{}

type responsesTool struct {
	Name       string
	Parameters schema
	Tools      []responsesTool // of a namespace
}

func (responses) parse(r *Request) error {
	var body struct {
		Model, Instructions string
		Stream              bool
		Input               []struct {
			Type            string
			Role            Role
			Content, Output content
		}
		Tools []responsesTool
	}
	err := json.Unmarshal(r.Body, &body)
	r.Model, r.streamed = body.Model, body.Stream
	r.add(System, body.Instructions)
	for _, item := range body.Input {
		if item.Type == "function_call_output" {
			r.add(Result, item.Output.String())
		} else {
			r.add(item.Role, item.Content.String())
		}
	}
	for _, t := range body.Tools {
		for _, inner := range t.Tools {
			r.tools = append(r.tools, tool{name: inner.Name, namespace: t.Name, schema: inner.Parameters})
		}
		if t.Name != "" && t.Tools == nil {
			r.tools = append(r.tools, tool{name: t.Name, schema: t.Parameters})
		}
	}
	return err
}

func (responses) items(a answer) (all []object) {
	if a.thought != "" {
		all = append(all, object{"type": "reasoning", "id": "rs_" + a.id, "summary": []object{{"type": "summary_text", "text": a.thought}}})
	}
	if a.text != "" || a.tool == nil {
		all = append(all, object{"type": "message", "id": "msg_" + a.id, "role": "assistant", "content": []object{{"type": "output_text", "text": a.text}}})
	}
	if a.tool != nil {
		call := object{"type": "function_call", "id": "fc_" + a.id, "call_id": "call_" + a.id, "name": a.tool.name, "arguments": a.arguments}
		if a.tool.namespace != "" {
			call["namespace"] = a.tool.namespace
		}
		all = append(all, call)
	}
	return all
}

// begin leaves the last item open.
func (p responses) begin(s stream, a answer) {
	s.event("response.created", object{"response": object{"id": "resp_" + a.id}})
	items := p.items(a)
	for i, item := range items {
		switch empty := maps.Clone(item); item["type"] {
		case "reasoning":
			empty["summary"] = []object{}
			s.event("response.output_item.added", object{"output_index": i, "item": empty})
			s.event("response.reasoning_summary_text.delta", object{"output_index": i, "summary_index": 0, "item_id": item["id"], "delta": a.thought})
		case "message":
			empty["content"] = []object{}
			s.event("response.output_item.added", object{"output_index": i, "item": empty})
			s.event("response.output_text.delta", object{"output_index": i, "content_index": 0, "item_id": item["id"], "delta": a.text})
		}
		if i < len(items)-1 {
			s.event("response.output_item.done", object{"output_index": i, "item": item})
		}
	}
}

func (p responses) finish(s stream, a answer) {
	items := p.items(a)
	s.event("response.output_item.done", object{"output_index": len(items) - 1, "item": items[len(items)-1]})
	response := object{
		"id": "resp_" + a.id, "status": "completed", "output": items,
		"usage": object{"input_tokens": InputTokens, "output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens},
	}
	if a.truncated {
		response["status"], response["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	}
	s.event(fmt.Sprint("response.", response["status"]), object{"response": response})
}

func (responses) fail(s stream, a answer, message string) {
	s.event("response.failed", object{"response": object{
		"id": "resp_" + a.id, "status": "failed", "error": object{"code": "server_error", "message": message},
	}})
}
