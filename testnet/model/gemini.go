package model

import (
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/go-json-experiment/json/v1"
)

// gemini is Google's generateContent API, as Gemini CLI uses it.
type gemini struct{}

type geminiContent struct {
	Role  Role
	Parts []struct {
		Text             string
		FunctionResponse *struct {
			Response struct{ Output, Error string }
		}
	}
}

func (gemini) parse(r *Request) error {
	var body struct {
		SystemInstruction geminiContent
		Contents          []geminiContent
		Tools             []struct {
			FunctionDeclarations []struct {
				Name                 string
				ParametersJSONSchema schema
			}
		}
	}
	err := json.Unmarshal(r.Body, &body)
	model, method, _ := strings.Cut(path.Base(r.Path), ":")
	r.Model, r.streamed = model, method == "streamGenerateContent"
	for _, part := range body.SystemInstruction.Parts {
		r.add(System, part.Text)
	}
	for _, c := range body.Contents {
		if c.Role == "model" {
			c.Role = Assistant
		}
		for _, part := range c.Parts {
			if f := part.FunctionResponse; f != nil {
				r.add(Result, f.Response.Output+f.Response.Error)
			} else {
				r.add(c.Role, part.Text)
			}
		}
	}
	for _, t := range body.Tools {
		for _, f := range t.FunctionDeclarations {
			r.tools = append(r.tools, tool{name: f.Name, schema: f.ParametersJSONSchema})
		}
	}
	return err
}

func (gemini) candidate(a answer) object {
	var parts []object
	if a.thought != "" {
		parts = append(parts, object{"text": a.thought, "thought": true})
	}
	if a.text != "" || a.tool == nil {
		parts = append(parts, object{"text": a.text})
	}
	if a.tool != nil {
		parts = append(parts, object{"functionCall": object{"id": "call_" + a.id, "name": a.tool.name, "args": json.RawMessage(a.arguments)}})
	}
	return object{"index": 0, "content": object{"role": "model", "parts": parts}}
}

func (g gemini) whole(a answer) object {
	candidate := g.candidate(a)
	candidate["finishReason"] = "STOP"
	if a.truncated {
		candidate["finishReason"] = "MAX_TOKENS"
	}
	return object{
		"candidates": []object{candidate}, "modelVersion": a.model, "responseId": a.id,
		"usageMetadata": object{"promptTokenCount": InputTokens, "candidatesTokenCount": OutputTokens, "totalTokenCount": InputTokens + OutputTokens},
	}
}

func (g gemini) begin(s stream, a answer) {
	s.data(encode(object{"candidates": []object{g.candidate(a)}}))
}

func (g gemini) finish(s stream, a answer) {
	s.data(encode(g.whole(answer{id: a.id, model: a.model, truncated: a.truncated})))
}

// fail writes bare JSON and no event, which is where Google's client looks for an error.
func (gemini) fail(s stream, _ answer, message string) {
	fmt.Fprint(s.w, encode(object{"error": object{"code": http.StatusInternalServerError, "status": "INTERNAL", "message": message}}))
}
