package engine_test

import (
	"os"
	"path/filepath"
	"testing"

	"dshnode/engine"
)

func TestAWriteToTheNodesHomeHasACautionEvenInsideTheWorkspace(t *testing.T) {
	s := engine.Session{Workspace: t.TempDir(), Home: filepath.Join(t.TempDir(), "link")}
	home := filepath.Join(s.Workspace, "node")
	if err := os.Mkdir(home, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(home, s.Home); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{
		"node/config.yaml":                   true,
		"node/presets/new/preset.yml":        true,
		filepath.Join(s.Home, "config.yaml"): true,
		"nodes/config.yaml":                  false,
		"config.yaml":                        false,
	} {
		if got := s.WriteCaution(path); (got != "") != want {
			t.Errorf("%s: caution %q", path, got)
		}
	}
}
