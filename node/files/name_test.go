package files

import (
	"slices"
	"strings"
	"testing"

	"dshnode/node/api"
)

func TestNamesAreHarmlessAndNeverCollide(t *testing.T) {
	long := strings.Repeat("é", 127)
	cases := [][2]string{
		{"CLAUDE.md", "2-CLAUDE.md.txt"}, {"claude.md.TXT", "claude.md.TXT"}, {"Agents.Override.MD", "Agents.Override.MD.txt"},
		{"GEMINI.md", "GEMINI.md.txt"}, {"opencode.jsonc", "opencode.jsonc.txt"}, {"ＣＬＡＵＤＥ.local.md", "ＣＬＡＵＤＥ.local.md.txt"},
		{".mcp.json", "_.mcp.json"}, {"-rf", "_-rf"}, {"\u200c.env", "_.env"}, {".env", "2-_.env"}, {"AGE\u200dNTS.md", "AGE_NTS.md"},
		{"changes.patch", "changes.patch"}, {"claude.log", "claude.log"}, {"my notes.md", "my notes.md"},
		{"." + long, "_." + long[:252]},
		{"👩\u200d💻.png", "👩\u200d💻.png"}, {"👩💻.png", "2-👩💻.png"}, {"نامه\u200cها", "نامه\u200cها"}, {"💻\u200d.png", "💻_.png"},
		{"ＡＧＥ\u200dＮＴ.md", "ＡＧＥ\u200dＮＴ.md.txt"},
		{"changes.patch", "2-changes.patch"}, // of a second message
	}
	var (
		all  []api.File
		want []string
	)
	for _, c := range cases {
		all, want = append(all, api.File{Name: c[0]}), append(want, c[1])
	}
	if got := LocalNames(all); !slices.Equal(got, want) {
		t.Fatalf("got  %q\nwant %q", got, want)
	}
}
