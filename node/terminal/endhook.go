package terminal

import (
	"context"
	"io"

	"github.com/go-json-experiment/json/v1"

	"dshnode/node/api"
	"dshnode/node/client"
)

// The events, besides eventStop, on which a program tells of the end of a turn.
const (
	eventInterrupt  = "Interrupt"  // Codex
	eventAfterAgent = "AfterAgent" // Gemini CLI
)

// geminiSaidNothing stands for the answer of a turn that failed, as for that of a silent one.
const geminiSaidNothing = "[no response text]"

// HookOutput is what a hook that its program waits for prints, if anything.
type HookOutput struct {
	SystemMessage string `json:"systemMessage,omitempty"` // for the user alone
	Decision      string `json:"decision,omitempty"`
	Reason        string `json:"reason,omitempty"` // with which the turn goes on
}

// TurnEnded is the hook with which Codex and Gemini CLI end a turn. Its output has the turn go on with a reminder, if
// one is due. The node gives that once, so the turn can't go on for ever.
func TurnEnded(ctx context.Context, node *client.Client, program api.Program, stdin io.Reader) (HookOutput, error) {
	var event struct {
		Name         string `json:"hook_event_name"`
		Conversation string `json:"session_id"`
		Answer       string `json:"prompt_response"`
	}
	if err := json.NewDecoder(stdin).Decode(&event); err != nil || event.Conversation == "" {
		return HookOutput{}, api.Errorf(api.Invalid, "stdin holds no hook event with a session_id; only Codex and Gemini CLI run this command")
	}
	end := api.TurnEnd{Program: program, State: api.Done, Continues: true}
	switch {
	case program == api.Codex && event.Name == eventStop:
		end.Conversation = event.Conversation
	case program == api.Codex && event.Name == eventInterrupt:
		end = api.TurnEnd{
			Program: program, Conversation: event.Conversation, State: api.Interrupted, ByUser: true,
			Detail:    "its user stopped the turn in Codex",
			WhyNoWake: "its user has stopped a turn, after which Codex takes no wake; it gets the message after its user's next prompt",
		}
	case program == api.Gemini && event.Name == eventAfterAgent && event.Answer != geminiSaidNothing:
		end.Process = client.Program().ID()
	default:
		return HookOutput{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, nodePatience)
	defer cancel()
	answer, err := node.EndTurn(ctx, end)
	if client.Passing(err) {
		err = nil // its messages stay handed until the end of the next turn
	}
	if answer.Reminder == "" {
		return HookOutput{}, err
	}
	return HookOutput{Decision: "block", Reason: answer.Reminder}, nil
}
