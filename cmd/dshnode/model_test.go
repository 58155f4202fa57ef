package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"dshnode/testnet/model"
)

// workerModel points the nodes that start later at a model which, given a task in the room
// "release", runs a shell command and reports its output as the result.
func workerModel(t *testing.T) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, command []string) {
		server := model.Start(t, func(r model.Request) model.Step {
			switch results := r.Results(); len(results) {
			case 0:
				return model.Shell(strings.Join(command, " "))
			case 1:
				task := regexp.MustCompile(`"task": "(m_\w+)"`).FindStringSubmatch(r.Prompt())[1]
				return model.Call("chat_task", map[string]any{"room": "release", "action": "done", "task": task, "text": results[0]})
			}
			return model.Say("Reported.")
		})
		ts.Setenv("DEEPSEEK_BASE_URL", server.URL)
		ts.Setenv("DEEPSEEK_API_KEY", "made-up")
	}
}
