package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/git"
)

// The team demo's engines, its lead's title, and what its last answer starts with.
const (
	demoEngineA = "script-a"
	demoEngineB = "script-b"
	demoLead    = "lead"
	demoReport  = "Merged "
)

// demoEngine stands in for a model. It has a real session's tools, and asks for permission as one does.
type demoEngine string

func (e demoEngine) ID() string { return string(e) }

func (demoEngine) Open(_ context.Context, s engine.Session) (engine.Agent, error) {
	return &demoMember{Session: s, open: map[string]bool{}}, nil
}

// demoMember works on any task that it is offered, and leads a team if it is asked for anything else.
type demoMember struct {
	engine.Session
	branches []string        // its workers'
	open     map[string]bool // the aliases of those that have yet to finish
}

func (*demoMember) Close() error { return nil }

func (m *demoMember) Run(ctx context.Context, t engine.Turn) (engine.Result, error) {
	t.Heard()
	act := m.startWorkers
	switch w := t.Wake; {
	case w.Room == nil:
		return engine.Result{Answer: "I am only a script. Offer me a task in a room."}, nil
	case w.Stall != nil:
		act = m.offerAgain
	case w.Task != nil && w.Task.State.Open():
		act = m.work
	case w.IsOutcome():
		act = m.collect
	}
	answer, err := act(ctx, t)
	return engine.Result{Answer: answer}, err
}

func demoTask(part string) string { return "Write the " + part + ", and commit." }

func (m *demoMember) startWorkers(ctx context.Context, t engine.Turn) (string, error) {
	for _, w := range [][2]string{{"parser", demoEngineA}, {"docs", demoEngineA}, {"tests", demoEngineB}} {
		result, err := m.call(ctx, t, "session_new", map[string]string{"title": w[0], "preset": w[1], "room": t.Wake.Room.ID, "task": demoTask(w[0])})
		if err != nil {
			return "I can't start a worker: " + err.Error(), nil //nolint:nilerr // as a model would say
		}
		var started struct {
			Alias  string `json:"alias"`
			Branch string `json:"branch"`
		}
		if err := json.Unmarshal([]byte(result), &started); err != nil {
			return "", err
		}
		m.branches, m.open[started.Alias] = append(m.branches, started.Branch), true
	}
	return api.Silence, nil
}

func (m *demoMember) offerAgain(ctx context.Context, t engine.Turn) (string, error) {
	room, stall := t.Wake.Room.ID, t.Wake.Stall
	if _, err := m.call(ctx, t, "chat_task", map[string]string{"room": room, "action": "cancel", "task": stall.Task}); err != nil {
		return "", err
	}
	_, err := m.call(ctx, t, "chat_task", map[string]string{"room": room, "action": "offer", "to": stall.To.ID, "text": demoTask(stall.To.Alias)})
	return api.Silence, err
}

func (m *demoMember) work(ctx context.Context, t engine.Turn) (string, error) {
	part := filepath.Base(m.Workspace)
	if err := os.WriteFile(filepath.Join(m.Workspace, part+".txt"), []byte(t.Wake.Text+"\n"), 0o600); err != nil {
		return "", err
	}
	step := map[string]string{"room": t.Wake.Room.ID, "task": t.Wake.Task.ID, "action": "done", "text": "Committed " + part + ".txt."}
	if err := m.git(ctx, t, "add "+part+".txt", "commit -m "+part); err != nil {
		step["action"], step["text"] = "fail", err.Error()
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	_, err := m.call(ctx, t, "chat_task", step)
	return api.Silence, err
}

func (m *demoMember) collect(ctx context.Context, t engine.Turn) (string, error) {
	if delete(m.open, t.Wake.From.Alias); len(m.open) > 0 || len(m.branches) == 0 {
		return api.Silence, nil
	}
	branches := m.branches
	m.branches = nil
	return demoReport + strings.Join(branches, ", ") + ".", m.git(ctx, t, "merge --no-edit "+strings.Join(branches, " "))
}

func (m *demoMember) call(ctx context.Context, t engine.Turn, name string, arguments map[string]string) (string, error) {
	raw, err := json.Marshal(arguments, json.Deterministic(true))
	if err != nil {
		return "", err
	}
	t.Record(api.EntryTool, name, string(raw))
	return m.Tools[slices.IndexFunc(m.Tools, func(tool engine.Tool) bool { return tool.Name == name })].Call(ctx, raw)
}

// git runs commands whose words have no spaces, once a person has allowed them.
func (m *demoMember) git(ctx context.Context, t engine.Turn, commands ...string) error {
	line := "git " + strings.Join(commands, " && git ")
	t.Record(api.EntryTool, "shell", line)
	if !t.Ask(ctx, engine.Permission{Action: engine.Execute, Detail: line, Subject: line}) {
		return fmt.Errorf("`%s` was not allowed", line)
	}
	for _, command := range commands {
		if _, err := git.New(m.Workspace, m.Env).Line(ctx, strings.Fields(command)...); err != nil {
			return err
		}
	}
	return nil
}
