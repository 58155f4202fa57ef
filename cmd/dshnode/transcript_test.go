package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dshnode/node/api"
)

func TestEachKindOfEntryPrintsInert(t *testing.T) {
	for want, e := range map[string]api.Entry{
		"thought\n    why":                  {Kind: api.EntryThought, Text: "why"},
		`calls sh\x1b` + "\n    {}":         {Kind: api.EntryTool, Name: "sh\x1b", Text: "{}"},
		"result: sh\n    ok":                {Kind: api.EntryResult, Name: "sh", Text: "ok"},
		"turn done  1200 tokens in, 34 out": {Kind: api.EntryEnd, Name: "done", Usage: api.Tokens{Input: 1200, Output: 34}},
	} {
		file, err := os.Create(filepath.Join(t.TempDir(), "out"))
		if err != nil {
			t.Fatal(err)
		}
		a := &app{out: newScreen(file)}
		a.printEntry(e)
		if err := errors.Join(a.out.flush(), file.Close()); err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(file.Name()); !strings.Contains(string(got), want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
