package claudecode

import (
	"encoding/base64"
	"strings"

	"github.com/go-json-experiment/json/v1"

	"dshnode/engine"
	"dshnode/node/api"
)

type object = map[string]any

// prompt is a turn's message. client_composed stops Claude Code from treating the text as typed by
// its user, with @files to attach and /commands to run. It is ignored anywhere but at the top level.
func prompt(id, text string, images []engine.Image) object {
	var content any = text
	if len(images) > 0 {
		var blocks []object
		for _, i := range images {
			source := object{"type": "base64", "media_type": i.MediaType, "data": base64.StdEncoding.EncodeToString(i.Data)}
			blocks = append(blocks, object{"type": "image", "source": source})
		}
		blocks = append(blocks, object{"type": "text", "text": text})
		content = blocks
	}
	return object{"type": "user", "uuid": id, "client_composed": true, "message": object{"role": "user", "content": content}}
}

// request is sent at most once a subtype to a process, so the subtype serves as its id.
func request(subtype string) object {
	return object{"type": "control_request", "request_id": subtype, "request": object{"subtype": subtype}}
}

// greeting starts a process's work, and has it call the node's hook around the use of a tool.
func greeting() object {
	hook := func(tools string) []object { return []object{{"matcher": tools, "hookCallbackIds": []string{"node"}}} }
	return object{"type": "control_request", "request_id": "initialize", "request": object{
		"subtype": "initialize", "hooks": object{"PreToolUse": hook("*"), "PostToolUse": hook("Skill")},
	}}
}

func success(id string, answer object) object {
	return object{"type": "control_response", "response": object{"subtype": "success", "request_id": id, "response": answer}}
}

func unsupported(id string) object {
	return object{"type": "control_response", "response": object{"subtype": "error", "request_id": id, "error": "not supported"}}
}

// event is a line of Claude Code's output. The comments name the types that set each field.
type event struct {
	Type    string `json:"type"`
	Subtype string `json:"subtype"`

	// control_request, control_cancel_request, control_response
	RequestID string `json:"request_id"`
	Request   struct {
		Subtype string          `json:"subtype"`
		Tool    string          `json:"tool_name"`
		Input   json.RawMessage `json:"input"`
	} `json:"request"`
	Response struct{ Subtype, Error string } `json:"response"`

	// system
	Model       string                          `json:"model"`
	Fallback    string                          `json:"fallback_model"`
	Servers     []struct{ Name, Status string } `json:"mcp_servers"`
	Tools       []string                        `json:"tools"`
	Attempt     int                             `json:"attempt"`
	MaxRetries  int                             `json:"max_retries"`
	RetryStatus int                             `json:"error_status"`
	RetryDelay  float64                         `json:"retry_delay_ms"`

	// rate_limit_event
	Allowance allowance `json:"rate_limit_info"`

	// assistant, user
	Entry   string `json:"uuid"`               // its place in the conversation
	Parent  string `json:"parent_tool_use_id"` // set if it is a subagent's
	Message struct {
		ID      string
		Content content
		Stop    string `json:"stop_reason"`
	} `json:"message"`
	Synthetic bool   `json:"isSynthetic"` // Claude Code wrote it in the user's name
	Error     string `json:"error"`       // the kind of API error that the message, or a retry, is about

	// stream_event
	Stream struct {
		Type    string
		Message struct{ Usage usage }
		Usage   usage
		Delta   struct {
			Stop string `json:"stop_reason"`
		}
	} `json:"event"`

	// result
	IsError  bool                  `json:"is_error"`
	Result   string                `json:"result"`
	Errors   []string              `json:"errors"`
	Status   int                   `json:"api_error_status"`
	APIError string                `json:"api_error"`
	Ending   string                `json:"terminal_reason"`
	Stop     json.RawMessage       `json:"stop_reason"` // the model's, which may be null
	Origin   struct{ Kind string } `json:"origin"`
	Prompts  []string              `json:"user_message_uuids"`
	Usage    usage                 `json:"usage"`
	ByModel  map[string]struct {
		InputTokens, CacheReadInputTokens, CacheCreationInputTokens, OutputTokens int64

		CostUSD   float64
		CostBasis string
	} `json:"model_usage_since_last_result"`
}

// total is what a result's turn used. Only the count by model includes subagents.
func (e event) total() (sum api.Tokens) {
	if len(e.ByModel) == 0 {
		return e.Usage.tokens()
	}
	for _, u := range e.ByModel {
		sum.Input += u.InputTokens + u.CacheReadInputTokens + u.CacheCreationInputTokens
		sum.Output += u.OutputTokens
	}
	return sum
}

// cost is what Claude Code says that a result's models cost. Its total_cost_usd is no use, since that runs on across
// turns and resumes, and includes its guesses for the models whose price it doesn't know.
func (e event) cost() (sum api.Tokens) {
	for _, u := range e.ByModel {
		if u.CostBasis != "unknown" {
			sum = sum.Plus(api.Tokens{Cost: u.CostUSD, Currency: "USD"}.Plausible())
		}
	}
	return sum
}

type usage struct {
	Input        int64 `json:"input_tokens"`
	CacheRead    int64 `json:"cache_read_input_tokens"`
	CacheWritten int64 `json:"cache_creation_input_tokens"`
	Output       int64 `json:"output_tokens"`
}

func (u usage) tokens() api.Tokens {
	return api.Tokens{Input: u.Input + u.CacheRead + u.CacheWritten, Output: u.Output}
}

type block struct {
	Type, Text, Thinking string
	ID, Name             string          // tool_use
	Input                json.RawMessage // tool_use
	Call                 string          `json:"tool_use_id"` // tool_result
	Content              content         // tool_result
}

// content is a list of blocks, for which a plain string may stand.
type content []block

// UnmarshalJSON keeps what it understands: an error would stop the decoding of the whole event.
func (c *content) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*c = content{{Type: "text", Text: text}}
	} else {
		_ = json.Unmarshal(data, (*[]block)(c))
	}
	return nil
}

func (c content) text() string {
	parts := make([]string, len(c))
	for i, b := range c {
		if parts[i] = b.Text; b.Type != "text" {
			parts[i] = "[" + b.Type + "]"
		}
	}
	return strings.Join(parts, "\n")
}
