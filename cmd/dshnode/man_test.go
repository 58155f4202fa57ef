package main

import (
	"strings"
	"testing"
)

func TestTheManPageHasCommandsFlagsAndExamples(t *testing.T) {
	var page strings.Builder
	writeManual(&page, new(app).root(), build{Version: "v1.2.3", Date: "2026-03-01T14:30:00Z"})
	for _, want := range []string{
		`.TH DSHNODE 1 "2026-03-01" "dshnode v1.2.3"`,
		"\n.SS dshnode room invite ROOM [SESSION...]\n",
		"\n.B \\-\\-home DIR\n",
		"\n.B \\-f, \\-\\-follow\n",
		"\nprint up to N messages (default 50)\n",
		"\n.nf\nA grant is",
		`dshnode send release \(dqship it\(dq \-\-to shout \-\-wait`,
	} {
		if !strings.Contains(page.String(), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	for _, hidden := range []string{demoAgentCommand, childFlag} {
		if strings.Contains(page.String(), roff(hidden)) {
			t.Errorf("the page shows %s", hidden)
		}
	}
}

func TestNoTextIsARoffRequest(t *testing.T) {
	if got, want := roff(".so a\n.so \\fB\n'b"), "\\&.so a\n\\&.so \\efB\n\\(aqb"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
