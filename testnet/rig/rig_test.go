package rig_test

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"dshnode/testnet/rig"
)

func TestMain(m *testing.M) {
	rig.Isolate()
	m.Run()
}

func TestProgramsGetOnlyLoopbackAndNothingOfTheUsers(t *testing.T) {
	t.Setenv("ANTHROPIC_AUTH_TOKEN", "the user's own")
	env := rig.Env(t, "http://127.0.0.1:1", rig.ClaudeCode)
	if got := rig.Lookup(env, "ANTHROPIC_AUTH_TOKEN"); got != "" {
		t.Errorf("the user's token is passed on: %q", got)
	}
	if home := rig.Lookup(env, "HOME"); home == "" || home == os.Getenv("HOME") {
		t.Errorf("HOME is %q", home)
	}
	for program, want := range map[string]bool{"claude": true, "node": true, "sh": true, "codex": false} {
		if _, err := os.Stat(filepath.Join(rig.Lookup(env, "PATH"), program)); (err == nil) != want {
			t.Errorf("%s on the PATH: %v, want %v", program, err == nil, want)
		}
	}
	addrs, err := net.InterfaceAddrs()
	if err != nil || len(addrs) == 0 {
		t.Fatalf("addresses: %v, %v", addrs, err)
	}
	for _, addr := range addrs {
		if !addr.(*net.IPNet).IP.IsLoopback() {
			t.Errorf("the namespace has the address %s", addr)
		}
	}
}
