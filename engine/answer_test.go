package engine_test

import (
	"strings"
	"testing"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/testnet/must"
)

func TestAnAnswerHasNoInlineThought(t *testing.T) {
	const quoted, mentioned = "Use `<think>` and\n```\n</think>\n```", "The <think> tag opens one."
	for said, want := range map[string]string{
		"<think>An odd ` here.</think>\n\nYes.":          "Yes.",
		"Opened by the template.\n</think>\n\nYes.":      "Yes.",
		"[THINK]One.[/THINK]Yes<think>Two.</think>, so.": "Yes, so.",
		"\n<think>It never ends":                         "",
		"Yes.\n<thinking>Nor does this":                  "Yes.",
		quoted:                                           quoted,
		mentioned:                                        mentioned,
	} {
		var d engine.Draft
		for _, r := range said {
			d.Add(string(r))
		}
		if got := must.Get(d.Result())(t).Answer; got != want {
			t.Errorf("%q gives %q, want %q", said, got, want)
		}
	}
}

func TestAnEndlessAnswerIsBoundedAndStillTooLong(t *testing.T) {
	flood := func(start string) (engine.Result, error) {
		var d engine.Draft
		d.Add(start)
		for range 20 {
			d.Add(strings.Repeat("长", api.MaxText))
		}
		return d.Result()
	}
	if n := len(must.Get(flood("<think>" + strings.Repeat("x", 2*api.MaxText) + "</think>"))(t).Answer); n <= api.MaxText || n > 17*api.MaxText {
		t.Errorf("the answer has %d bytes", n)
	}
	if result, err := flood("Yes.\n<think>"); err == nil {
		t.Errorf("%q passed as whole", result.Answer)
	}
}
