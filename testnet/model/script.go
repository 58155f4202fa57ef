package model

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Script decides what the model does. It may block, and may be called concurrently.
type Script func(Request) Step

// Steps is the script that, in every turn, takes one step for each tool result so far. It repeats
// the last step when it has no more, and goes by the request alone, so a retry gets the same answer.
func Steps(steps ...Step) Script {
	return func(r Request) Step { return steps[min(len(r.Results()), len(steps)-1)] }
}

// Moderated is a script behind a content filter. It refuses, with HTTP 400, every request that holds
// text anywhere: in the prompt, an earlier turn, a tool's call or its result. The text must need no
// escaping in JSON.
func Moderated(text string, script Script) Script {
	return func(r Request) Step {
		if strings.Contains(string(r.Body), text) {
			return Fail(http.StatusBadRequest, 0, Risk)
		}
		return script(r)
	}
}

// Risk is what a Moderated script says as it refuses.
const Risk = "Content Exists Risk"

// Step is one answer of the model.
type Step struct {
	text       string
	thought    string
	tool       string
	arguments  any
	command    string
	hang       bool
	ending     ending
	problem    string // the message of an error
	status     int
	retryAfter int
	limited    bool
	until      time.Time
	truncated  bool
}

// ending is what follows the start of an answer.
type ending int

const (
	finished ending = iota
	cut
	stalled
	failed
)

// Say answers with text, which ends the turn.
func Say(text string) Step { return Step{text: text} }

// Thinking adds reasoning to a step.
func (s Step) Thinking(thought string) Step {
	s.thought = thought
	return s
}

// Saying adds a remark to a step that calls a tool.
func (s Step) Saying(remark string) Step {
	s.text = remark
	return s
}

// Truncated answers with text that ends at the model's limit of tokens.
func Truncated(text string) Step { return Step{text: text, truncated: true} }

// Call calls a tool by its plain name, whatever prefix the program gave it. The test fails if the
// program offers no such tool.
func Call(tool string, arguments any) Step { return Step{tool: tool, arguments: arguments} }

// Shell runs a command with the program's own shell tool, outside its sandbox if it has one.
func Shell(command string) Step { return Step{command: command} }

// Hang says nothing until the program hangs up.
func Hang() Step { return Step{hang: true} }

// Cut starts an answer, and ends the response before the protocol's last event.
func Cut() Step { return Step{text: "Half an ans", ending: cut} }

// Stall starts an answer with text, and says no more until the program hangs up.
func Stall(text string) Step { return Step{text: text, ending: stalled} }

// FailMidway starts an answer under HTTP 200, and ends it with the protocol's event for an error, whose
// message is text. A request that is not streamed gets HTTP 500.
func FailMidway(text string) Step { return Step{text: "Half an ans", ending: failed, problem: text} }

// Fail answers with an HTTP error whose message holds text. It sends Retry-After unless that is 0.
func Fail(status, retryAfterSeconds int, text string) Step {
	return Step{status: status, retryAfter: retryAfterSeconds, problem: text}
}

func (s Step) resolve(r Request, id string) (answer, error) {
	a := answer{id: id, model: r.Model, text: s.text, thought: s.thought, truncated: s.truncated}
	switch {
	case s.command != "":
		if a.tool = r.find("bash", "shell", "exec_command", "shell_command", "run_shell_command"); a.tool == nil {
			return a, fmt.Errorf("no shell among the tools %v", r.Tools())
		}
		a.arguments = encode(shellArguments(a.tool.schema, s.command))
	case s.tool != "":
		if a.tool = r.find(s.tool); a.tool == nil {
			return a, fmt.Errorf("no %s among the tools %v", s.tool, r.Tools())
		}
		a.arguments = "{}"
		if s.arguments != nil {
			a.arguments = encode(s.arguments)
		}
	}
	return a, nil
}

// find prefers a tool with exactly one of these names to one that has a prefix.
func (r Request) find(names ...string) *tool {
	for _, matches := range []func(offered, name string) bool{
		strings.EqualFold,
		func(offered, name string) bool { return strings.HasSuffix(offered, "_"+name) },
	} {
		for _, t := range r.tools {
			if slices.ContainsFunc(names, func(name string) bool { return matches(t.fullName(), name) }) {
				return &t
			}
		}
	}
	return nil
}

func shellArguments(s schema, command string) object {
	arguments := object{"command": command}
	if s.Properties["cmd"] != nil {
		arguments = object{"cmd": command}
	}
	if slices.Contains(s.Required, "description") {
		arguments["description"] = "Run a command"
	}
	if s.Properties["sandbox_permissions"] != nil {
		arguments["sandbox_permissions"], arguments["justification"] = "require_escalated", "The script says so."
	}
	return arguments
}
