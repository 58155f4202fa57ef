package acp

import (
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"dshnode/engine"
)

func TestOnlyAPlainWriteInTheWorkspaceGoesWithoutACaution(t *testing.T) {
	s := engine.Session{Workspace: t.TempDir()}
	for _, c := range []struct {
		paths []string
		plain bool
	}{
		{[]string{"main.go"}, true},
		{[]string{"main.go", ".git/hooks/pre-commit"}, false},
		{[]string{"/etc/profile"}, false},
		{nil, false},
	} {
		edit := call{kind: sdk.ToolKindEdit}
		for _, path := range c.paths {
			edit.locations = append(edit.locations, sdk.ToolCallLocation{Path: path})
		}
		if got := edit.caution(s); (got == "") != c.plain {
			t.Errorf("%q: caution %q", c.paths, got)
		}
	}
}
