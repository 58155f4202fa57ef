package client

import (
	"os"
	"testing"

	"dshnode/node/api"
)

func TestATerminalOfItsOwnHidesAncestorsUnlessAnAgentMarkedIt(t *testing.T) {
	ancestors := []Process{{PID: 3, terminal: 2}, {PID: 2, terminal: 1}, {PID: 1}}
	for name, c := range map[string]struct {
		env       map[string]string
		terminal  uint64
		ancestors int
		typing    bool
	}{
		"a person's terminal":   {nil, 2, 1, true},
		"no terminal":           {nil, 0, 3, false},
		"an agent's terminal":   {map[string]string{"GEMINI_CLI": "1"}, 2, 3, true},
		"a sandboxed agent's":   {map[string]string{"CODEX_THREAD_ID": "7", "CODEX_SANDBOX": "seatbelt"}, 2, 3, false},
		"a setting, not a mark": {map[string]string{"CODEX_HOME": "/x"}, 2, 1, true},
	} {
		got := describeShell(func(name string) string { return c.env[name] }, Process{terminal: c.terminal}, ancestors)
		if len(got.Ancestors) != c.ancestors || got.Terminal != c.typing || got.Marks[api.Codex] != c.env["CODEX_THREAD_ID"] {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestAncestorsStartAtTheParent(t *testing.T) {
	if all := Ancestors(); len(all) == 0 || all[0].PID != os.Getppid() || all[0].Name == "" || all[0].started == "" {
		t.Fatalf("got %+v", all)
	}
}
