package engine

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"dshnode/node/api"
)

// FuzzPreset wants a refusal that blames the files, or a preset that no alias has swollen.
func FuzzPreset(f *testing.F) {
	f.Add("name: A\norder: nan\n", "- id: persona\n  config: {text: hello, suffix: bye}\n- name: dsh-engine-switch\n  config:\n    engine: Codex\n")
	f.Add("---\n", "- &g {group: true, config: [*g, !!js x, {<<: {id: persona}, config: ~}]}\n")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, about, rows string) {
		for name, text := range map[string]string{aboutFile: about, rowsFile: rows} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		p, err := readPreset("p", []string{dir})
		if err != nil && api.CodeOf(err) != api.Invalid || len(p.persona) > max(maxPresetFile, 3*len(rows)) || math.IsNaN(p.rank()) {
			t.Fatalf("got %.1000v, %v", p, err)
		}
	})
}
