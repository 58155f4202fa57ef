package claudecode

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/v1"

	"dshnode/engine"
)

// toolUse is what Claude Code tells the node's hook.
type toolUse struct {
	Event    string                          `json:"hook_event_name"`
	ID       string                          `json:"tool_use_id"`
	Tool     string                          `json:"tool_name"`
	Input    json.RawMessage                 `json:"tool_input"`
	Mode     string                          `json:"permission_mode"` // of the agent that calls, which may be a subagent
	Response struct{ AllowedTools []string } `json:"tool_response"`
}

// hook makes Claude Code ask where it would act on a right that no person gave: a subagent's own
// permissionMode, or a skill's allowed-tools. It never allows anything.
func (t *turn) hook(input json.RawMessage) object {
	var use toolUse
	err := json.Unmarshal(input, &use)
	if use.Event == "PostToolUse" {
		// A skill that lends tools does so until the turn ends. One that ran as a subagent has ended.
		if err == nil && len(use.Response.AllowedTools) == 0 {
			delete(t.lenders, use.ID)
		}
		return object{}
	}
	ask := err != nil || t.mustAsk(use)
	if use.Tool == "Skill" {
		t.lenders[use.ID] = true
	}
	if !ask {
		return object{}
	}
	return object{"hookSpecificOutput": object{"hookEventName": "PreToolUse", "permissionDecision": "ask"}}
}

func (t *turn) mustAsk(use toolUse) bool {
	s, mode := t.agent.session, t.agent.settings.PermissionMode
	if mode == "auto" || mode == "bypassPermissions" { // the user has chosen not to be asked
		return false
	}
	// A subagent that only plans, or that gives up rather than ask, has no more rights than its parent.
	borrowed := len(t.lenders) > 0 || use.Mode != mode && use.Mode != "default" && use.Mode != "plan" && use.Mode != "dontAsk"
	var args map[string]any
	_ = json.Unmarshal(use.Input, &args) // Claude Code has checked it against the tool's schema
	switch p := t.agent.question(use.Tool, use.Input); {
	case use.Tool == "Agent":
		return args["isolation"] != nil // it makes a branch and a checkout, which runs git's hooks
	case use.Tool == "TodoWrite":
		return false
	case p.Action == engine.Write && s.InWorkspace(p.Subject):
		// Claude Code guards only its own settings, and lets a subagent write its memory.
		return p.Caution != "" || borrowed && mode != "acceptEdits"
	case p.Action == engine.Read:
		folder, _ := args["path"].(string)
		pattern, _ := args["pattern"].(string)
		leaves := use.Tool == "Glob" && (filepath.IsAbs(pattern) || strings.Contains(pattern, "..") || strings.HasPrefix(pattern, "~"))
		path := cmp.Or(p.Subject, folder, ".")
		return borrowed && (leaves || !s.InWorkspace(path) && !s.InFiles(path))
	}
	return borrowed
}
